//! A connection string: where to start, and how to get in.

mod options;

use std::fmt;
use std::path::PathBuf;

use mongodb::options::{
    AuthMechanism, ClientOptions, Compressor, ConnectionString, Credential, HostInfo, ServerAddress, Tls,
    TlsOptions,
};

use super::Error;
use crate::model::APP_NAME;
use crate::model::server::ServerName;
use options::Options;

const ENCODE_HINT: &str = "its user name or password has a character that must be percent-encoded (@ as %40, / as %2F, \
    ? as %3F, # as %23, : as %3A, % as %25). Or leave the password out of the URI, and give it with --password-file \
    or LEAFWATCH_PASSWORD";

/// One server's host and port, or its socket file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address(pub(super) ServerAddress);

impl Address {
    /// An address that a server advertises. It may not point at a file on this machine.
    pub fn advertised(host: &str) -> Option<Self> {
        ServerAddress::parse(host)
            .ok()
            .filter(|address| matches!(address, ServerAddress::Tcp { .. }))
            .map(Self)
    }

    pub fn name(&self) -> ServerName {
        self.0.to_string().into()
    }
}

/// A password that was given beside a URI.
#[derive(Clone)]
pub struct Password {
    pub value: String,
    /// Where it came from, if from a file.
    pub file: Option<PathBuf>,
}

/// How to get into every server that one URI leads to.
#[derive(Clone, Default)]
pub struct Access {
    pub(super) credential: Option<Credential>,
    pub(super) tls: Option<TlsOptions>,
    pub(super) compressors: Option<Vec<Compressor>>,
    pub(super) load_balanced: bool,
    application: Option<String>,
    password_file: Option<PathBuf>,
}

impl Access {
    pub(super) fn without_login(&self) -> Self {
        Self { credential: None, ..self.clone() }
    }

    /// A password that is rotated in its file is used from the next connection on.
    pub(super) fn with_current_password(&self) -> Self {
        let mut access = self.clone();
        let current = self
            .password_file
            .as_deref()
            .and_then(|file| crate::system::settings_file::read_secret(file).ok());
        if let Some((credential, current)) = access.credential.as_mut().zip(current) {
            credential.password = Some(current);
        }
        access
    }

    /// For workloads: commands under our own name are left out of slow and running operations.
    pub fn for_application(self, name: &str) -> Self {
        Self { application: Some(name.to_owned()), ..self }
    }

    pub(super) fn application(&self) -> &str {
        self.application.as_deref().unwrap_or(APP_NAME)
    }

    /// The user's name and the database that holds it.
    pub fn user(&self) -> Option<(&str, &str)> {
        let credential = self.credential.as_ref()?;
        Some((credential.username.as_deref()?, credential.source.as_deref()?))
    }

    pub fn has_login(&self) -> bool {
        self.credential.is_some()
    }
}

#[derive(Clone, PartialEq)]
pub struct Target {
    uri: Box<ConnectionString>,
    password_file: Option<PathBuf>,
}

impl fmt::Debug for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name())
    }
}

impl Target {
    /// `password` serves a URI that names a user without one. No error repeats any part of the URI.
    pub fn parse(uri: &str, password: Option<&Password>) -> Result<Self, String> {
        let uri = uri.trim();
        if !uri.contains(':') && uri != "localhost" {
            return Err(
                "it is not an address such as mongodb://host or host:27017. If it is a command (analyze, stat or doctor), it must come before every flag".to_owned()
            );
        }
        let uri = if uri.contains("://") { uri.to_owned() } else { format!("mongodb://{uri}") };
        let (start, options) = uri.split_once('?').unwrap_or((&uri, ""));
        let options = Options::split(options);
        let mut parsed =
            ConnectionString::parse(format!("{start}?{}", options.for_driver())).map_err(|error| {
                // The driver's messages give positions, never the text.
                let reason = || options.unknown().unwrap_or_else(|| error.kind.to_string());
                if has_raw_password(&uri) { ENCODE_HINT.to_owned() } else { reason() }
            })?;
        options.check(start.rsplit('@').next().unwrap_or_default(), &parsed)?;
        options.idle(&parsed).iter().for_each(|reason| tracing::warn!("{reason}"));

        let mut password_file = None;
        if let Some(credential) = &mut parsed.credential {
            if options.wants_challenge_response() {
                credential.mechanism = Some(AuthMechanism::MongoDbCr);
            }
            let takes_password = !matches!(credential.mechanism, Some(AuthMechanism::MongoDbX509));
            if takes_password && credential.password.is_none() {
                let missing =
                    "it names a user but no password: give one with --password-file or LEAFWATCH_PASSWORD";
                let Password { value, file } = password.ok_or(missing)?.clone();
                (credential.password, password_file) = (Some(value), file);
            }
        }
        if let Some(Tls::Enabled(options)) = &parsed.tls {
            super::tls::connector(options)?;
        }
        Ok(Self { uri: Box::new(parsed), password_file })
    }

    /// What to call it until it is resolved.
    pub fn name(&self) -> ServerName {
        match &self.uri.host_info {
            HostInfo::DnsRecord(name) => name.as_str().into(),
            HostInfo::HostIdentifiers(hosts) => {
                hosts.first().map(ToString::to_string).unwrap_or_default().into()
            }
            _ => ServerName::default(),
        }
    }

    /// Whether its hosts come from DNS records, and so can change.
    pub fn is_srv(&self) -> bool {
        matches!(self.uri.host_info, HostInfo::DnsRecord(_))
    }

    pub fn host_count(&self) -> Option<usize> {
        match &self.uri.host_info {
            HostInfo::HostIdentifiers(hosts) => Some(hosts.len()),
            _ => None,
        }
    }

    /// Whether the servers that its hosts know of should be watched too.
    pub fn discovers(&self) -> bool {
        self.uri.direct_connection != Some(true) && self.uri.load_balanced != Some(true)
    }

    pub async fn resolve(&self) -> Result<(Vec<Address>, Access), Error> {
        let options = ClientOptions::parse((*self.uri).clone()).await?;
        let access = Access {
            credential: options.credential,
            tls: match options.tls {
                Some(Tls::Enabled(tls)) => Some(tls),
                _ => None,
            },
            compressors: options.compressors,
            load_balanced: options.load_balanced == Some(true),
            application: None,
            password_file: self.password_file.clone(),
        };
        Ok((options.hosts.into_iter().map(Address).collect(), access))
    }
}

/// A raw `?` or `/` in a password moves the rest of it to where a host or an option should be.
fn has_raw_password(uri: &str) -> bool {
    let login = uri.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@'));
    login.is_some_and(|(login, _)| {
        login.contains('?') || ConnectionString::parse(format!("mongodb://{login}@host")).is_err()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_applications_uri_works_as_it_is() {
        let uri = "mongodb://mon@a,B:27018/shop?replicaSet=rs0&socketTimeoutMS=5&retryWrites=true&w=majority&appName=a@b";
        let (hosts, access) = Target::parse(uri, Some(&Password { value: "p@ss".into(), file: None }))
            .unwrap()
            .resolve()
            .await
            .unwrap();
        assert_eq!(hosts.iter().map(Address::name).collect::<Vec<_>>(), ["a:27017".into(), "b:27018".into()]);
        assert_eq!(access.user(), Some(("mon", "shop")));
        assert_eq!(access.credential.unwrap().password.as_deref(), Some("p@ss"));
        assert_eq!(&*Target::parse("db1:27018", None).unwrap().name(), "db1:27018");
    }

    #[test]
    fn a_bad_uri_gets_a_hint_and_none_of_its_secret() {
        for password in [
            "CANARY%zz",
            "CAN/ARY?#",
            "CANARY@x",
            "CAN:ARY",
            "12?CANARY",
            "CAN?ARY&x",
            "CAN?ARY=x",
            "12?CANARY&z=1",
        ] {
            let message = Target::parse(&format!("mongodb://mon:{password}@127.0.0.1:1/"), None).unwrap_err();
            let shown = message.to_uppercase();
            assert!(message.contains("percent-encoded"), "{password}: {message}");
            assert!(!shown.contains("CAN") && !shown.contains("ARY"), "{message}");
        }
        let message =
            Target::parse("mongodb://h/?tlsCertificateKeyFilePassword=CANARY&tls=no", None).unwrap_err();
        assert!(!message.contains("CANARY"), "{message}");
    }

    #[tokio::test]
    async fn a_semicolon_parts_options() {
        for options in ["replicaSet=rs0;tls=true;authSource=x", "w=1;SSL=true&appName=a;b;AUTHSOURCE=x;"] {
            let target = Target::parse(&format!("mongodb://u:p@h/?{options}"), None).unwrap();
            let (_, access) = target.resolve().await.unwrap();
            assert_eq!((access.tls.is_some(), access.user()), (true, Some(("u", "x"))), "{options}");
        }
    }

    #[test]
    fn no_option_about_security_is_dropped() {
        for (rest, words) in [
            ("h/?replicaSet=rs0?tls=true", "`tls` would be ignored"),
            ("h/?replicaSet=rs0,ssl=true", "`ssl` would be ignored"),
            ("h/?authSource=admin%26tls%3Dtrue", "`tls` would be ignored"),
            ("h/shop;tls=true", "`tls` would be ignored"),
            ("h/&authSource=x", "`authsource` would be ignored"),
            ("h/?w=1;tls", "key=value"),
            ("h/?w=1;tsl=true", "`tsl`"),
            ("h/?w=1&amp;tls=true", "`amp`"),
            ("h/?tls=true;TLS=false", "repeated"),
            ("h/?ssl=true&tls=false", "cannot set"),
            ("h/?authMechanism=SCRAM-SHA-256&authMechanism=MONGODB-CR", "twice"),
            ("h/?tls=true&tlsDisableOCSPEndpointCheck=false", "no revocation"),
            ("h/?tlsDisableCertificateRevocationCheck=true", "needs tls=true"),
            #[cfg(unix)]
            ("%2Ftmp%2Fm.sock/?tls=true", "socket file"),
            ("h/?tlsCertificateKeyFilePassword=a&secret=b", "at offset"),
        ] {
            let message = Target::parse(&format!("mongodb://u:p@{rest}"), None).unwrap_err();
            assert!(message.contains(words), "{rest}: {message}");
        }
        assert!(Target::parse("mongodb://h/?authMechanism=MONGODB-CR", None).is_err());
    }

    #[test]
    fn a_mistyped_option_is_named() {
        assert!(Target::parse("mongodb://u:p@h/?authSorce=x", None).unwrap_err().contains("`authsorce`"));
        assert!(Target::parse("mongodb://u@h", None).unwrap_err().contains("--password-file"));
    }
}
