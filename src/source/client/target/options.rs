//! The options of a connection string. One about security is followed, refused or remarked on, never dropped.

use mongodb::options::{AuthMechanism, ConnectionString, HostInfo, ServerAddress, Tls};
use percent_encoding::percent_decode_str;

/// Options that say how to reach a server and log in, in lower case.
#[rustfmt::skip]
const NEEDED_OPTIONS: &[&str] = &[
    "authmechanism", "authmechanismproperties", "authsource", "compressors", "directconnection", "loadbalanced",
    "srvservicename", "ssl", "tls", "tlsallowinvalidcertificates", "tlscafile", "tlscertificatekeyfile",
    "tlscertificatekeyfilepassword", "tlsinsecure",
];
/// Options that tune an application's own driver, and so come along in a copied URI. A monitor has no use for them.
#[rustfmt::skip]
const IGNORED_OPTIONS: &[&str] = &[
    "appname", "autoreconnect", "connect", "connecttimeoutms", "fsync", "heartbeatfrequencyms", "j", "journal",
    "localthresholdms", "maxconnecting", "maxidletimems", "maxlifetimems", "maxpoolsize", "maxstalenessseconds",
    "minpoolsize", "poolsize", "readconcernlevel", "readpreference", "readpreferencetags", "replicaset", "retryreads",
    "retrywrites", "safe", "servermonitoringmode", "serverselectiontimeoutms", "serverselectiontryonce", "slaveok",
    "sockettimeoutms", "srvmaxhosts", "timeoutms",
    "usenewurlparser", "useunifiedtopology", "uuidrepresentation", "w", "waitqueuemultiple", "waitqueuetimeoutms",
    "wtimeout", "wtimeoutms", "zlibcompressionlevel",
];
/// leafwatch never checks for revocation, so these can only be true.
const REVOCATION_OPTIONS: &[&str] = &["tlsdisablecertificaterevocationcheck", "tlsdisableocspendpointcheck"];
/// Its value can be any text, and so must not be searched or repeated.
const KEY_PASSWORD: &str = "tlscertificatekeyfilepassword";

pub struct Options<'a>(Vec<&'a str>);

fn key(option: &str) -> String {
    option.split('=').next().unwrap_or_default().to_lowercase()
}

fn is_known(key: &str) -> bool {
    [NEEDED_OPTIONS, IGNORED_OPTIONS, REVOCATION_OPTIONS].iter().any(|keys| keys.contains(&key))
}

/// The driver rejects MONGODB-CR. Our own client has it, for the servers that need it.
fn is_challenge_response(option: &str) -> bool {
    option.eq_ignore_ascii_case("authMechanism=MONGODB-CR")
}

impl<'a> Options<'a> {
    /// Older drivers take `;` for `&`. One that no option follows is part of a value.
    pub fn split(text: &'a str) -> Self {
        let (mut options, mut start) = (Vec::new(), 0);
        for (at, separator) in text.match_indices(['&', ';']) {
            let next = text[at + 1..].split(['&', ';']).next().unwrap_or_default();
            let ends_text = next.is_empty() && key(&text[start..at]) != KEY_PASSWORD;
            if separator == "&" || ends_text || next.contains('=') || is_known(&key(next)) {
                options.push(&text[start..at]);
                start = at + 1;
            }
        }
        options.push(&text[start..]);
        options.retain(|option| !option.is_empty());
        Self(options)
    }

    /// Those that the driver is to read.
    pub fn for_driver(&self) -> String {
        let is_ours = |key: &str| IGNORED_OPTIONS.contains(&key) || REVOCATION_OPTIONS.contains(&key);
        let kept = self.0.iter().filter(|option| !is_ours(&key(option)) && !is_challenge_response(option));
        kept.copied().collect::<Vec<_>>().join("&")
    }

    pub fn wants_challenge_response(&self) -> bool {
        self.0.iter().any(|option| is_challenge_response(option))
    }

    fn count(&self, name: &str) -> usize {
        self.0.iter().filter(|option| key(option) == name).count()
    }

    /// Why the driver refused them, if an unknown one is the reason.
    pub fn unknown(&self) -> Option<String> {
        let keys = self.0.iter().map(|option| key(option));
        // What follows a password may be the rest of it.
        let unknown = keys.take_while(|key| key != KEY_PASSWORD).find(|key| !is_known(key))?;
        if unknown == "tlsallowinvalidhostnames" {
            let advice = "Use a name that the certificate lists, or tlsAllowInvalidCertificates=true";
            return Some(format!("tlsAllowInvalidHostnames is not supported. {advice}"));
        }
        let is_name = unknown.chars().all(|letter| letter.is_ascii_alphabetic());
        is_name.then(|| format!("`{unknown}` is not an option that leafwatch knows"))
    }

    /// Refuses whatever would leave the connection less safe than the URI asks. `place` is its hosts and database.
    pub fn check(&self, place: &str, uri: &ConnectionString) -> Result<(), String> {
        let values = self.0.iter().filter(|option| key(option) != KEY_PASSWORD);
        for text in values.filter_map(|option| Some(option.split_once('=')?.1)).chain([place]) {
            let text = percent_decode_str(text).decode_utf8_lossy().to_lowercase();
            let is_inside = |name: &&&str| text.contains(&format!("{name}="));
            if let Some(name) = NEEDED_OPTIONS.iter().find(is_inside) {
                return Err(format!(
                    "`{name}` would be ignored where it stands. Options follow one `?`, with `&` between them"
                ));
            }
        }
        let has_tls = matches!(uri.tls, Some(Tls::Enabled(_)));
        for option in self.0.iter().filter(|option| REVOCATION_OPTIONS.contains(&key(option).as_str())) {
            if !option.to_lowercase().ends_with("=true") {
                return Err(format!("`{}` can only be true: leafwatch checks no revocation", key(option)));
            } else if uri.tls.is_none() {
                return Err(format!("`{}` needs tls=true", key(option)));
            }
        }
        let is_file = |host: &ServerAddress| !matches!(host, ServerAddress::Tcp { .. });
        if has_tls && matches!(&uri.host_info, HostInfo::HostIdentifiers(hosts) if hosts.iter().any(is_file))
        {
            Err("TLS cannot be used over a socket file".to_owned())
        } else if self.count("authmechanism") > 1 {
            Err("it gives authMechanism twice".to_owned())
        } else if self.wants_challenge_response() && uri.credential.is_none() {
            Err("MONGODB-CR needs a user name".to_owned())
        } else {
            Ok(())
        }
    }

    /// Options that the rest of the URI leaves without effect.
    pub fn idle(&self, uri: &ConnectionString) -> Vec<&'static str> {
        let tls = if let Some(Tls::Enabled(tls)) = &uri.tls { Some(tls) } else { None };
        let mechanism = uri.credential.as_ref().and_then(|credential| credential.mechanism.as_ref());
        let reasons = [
            ("authsource", uri.credential.is_none(), "authSource has no effect, since the URI names no user"),
            (
                "authmechanismproperties",
                mechanism != Some(&AuthMechanism::MongoDbOidc),
                "authMechanismProperties has no effect on this kind of login",
            ),
            (
                "tlscafile",
                tls.is_some_and(|tls| tls.allow_invalid_certificates == Some(true)),
                "tlsCAFile has no effect, since the URI allows any certificate",
            ),
            (
                KEY_PASSWORD,
                tls.is_some_and(|tls| tls.cert_key_file_path.is_none()),
                "tlsCertificateKeyFilePassword has no effect without tlsCertificateKeyFile",
            ),
        ];
        let holding = reasons.into_iter().filter(|(name, is_idle, _)| *is_idle && self.count(name) > 0);
        holding.map(|(.., reason)| reason).collect()
    }
}
