//! TLS for the probe and for our own client, from the same URI options that the driver takes.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use mongodb::options::TlsOptions;
use pkcs8::der::asn1::OctetString;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{
    CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime,
};
use tokio_rustls::rustls::{self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// Reads the files afresh, so a renewed certificate is used from the next connection on.
pub(super) fn connector(options: &TlsOptions) -> Result<TlsConnector, String> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?;
    let builder = if options.allow_invalid_certificates == Some(true) {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
    } else {
        let mut roots = RootCertStore::empty();
        match &options.ca_file_path {
            Some(path) => _ = roots.add_parsable_certificates(certificates(path)?),
            None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
        }
        builder.with_root_certificates(roots)
    };
    let config = match &options.cert_key_file_path {
        Some(path) => {
            let key = private_key(path, options.tls_certificate_key_file_password.as_deref())?;
            builder.with_client_auth_cert(certificates(path)?, key).map_err(unusable(path))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> String {
    move |error| format!("cannot use {}: {error}", path.display())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(unusable(path))?;
    if found.is_empty() { Err(unusable(path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn private_key(path: &Path, password: Option<&[u8]>) -> Result<PrivateKeyDer<'static>, String> {
    let Some(password) = password else {
        let hint = |error| format!("{error}. An encrypted key needs tlsCertificateKeyFilePassword");
        return PrivateKeyDer::from_pem_file(path).map_err(hint).map_err(unusable(path));
    };
    let blocks = pem::parse_many(std::fs::read(path).map_err(unusable(path))?).map_err(unusable(path))?;
    let block = blocks.iter().find(|block| block.tag() == "ENCRYPTED PRIVATE KEY");
    let block = block.ok_or("it holds no encrypted PKCS #8 key").map_err(unusable(path))?;
    let key =
        pkcs8::EncryptedPrivateKeyInfo::<OctetString>::try_from(block.contents()).map_err(unusable(path))?;
    let key = key.decrypt(password).map_err(|_| unusable(path)("the key's password is wrong"))?;
    Ok(PrivatePkcs8KeyDer::from(key.as_bytes().to_vec()).into())
}

/// `tlsAllowInvalidCertificates`: the server must hold its certificate's key, whoever signed it.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

type TlsResult<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        signed: &[u8],
        holder: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(signed, holder, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        signed: &[u8],
        holder: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(signed, holder, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
