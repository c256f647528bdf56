//! A throwaway certificate authority, with a certificate for servers and one for a client.

use std::process::Command;

use tempfile::TempDir;

const SCRIPT: &str = r#"
set -e
key="-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
openssl req -x509 $key -subj /CN=ca -keyout ca.key -out ca.pem
issue() {
  openssl req -x509 $key -CA ca.pem -CAkey ca.key -subj "$2" -keyout $1.key -out $1.crt \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost
  cat $1.crt $1.key > $1.pem
}
issue server /O=servers/CN=localhost
issue client /O=clients/CN=mon
openssl pkcs8 -topk8 -in client.key -passout pass:keypass | cat client.crt - > locked.pem
echo sharedsecret > keyfile && chmod 600 keyfile
"#;

pub struct Certificates(TempDir);

impl Certificates {
    pub const CLIENT_SUBJECT: &str = "CN=mon,O=clients";

    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made = Command::new("sh").args(["-c", SCRIPT]).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        Self(folder)
    }

    /// `ca.pem`, `server.pem`, `client.pem`, `locked.pem` (the client's, under the password `keypass`) or `keyfile`.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    /// For a server that requires TLS and a login.
    pub fn server_arguments(&self) -> String {
        let [ca, own, keyfile] = ["ca.pem", "server.pem", "keyfile"].map(|name| self.path(name));
        format!(
            "--tlsMode requireTLS --tlsCAFile {ca} --tlsCertificateKeyFile {own} --tlsAllowConnectionsWithoutCertificates --keyFile {keyfile}"
        )
    }

    pub fn uri_options(&self) -> String {
        format!("tls=true&tlsCAFile={}", self.path("ca.pem"))
    }
}
