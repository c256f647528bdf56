//! URIs as users have them: TLS, x509, authSource, mechanisms, and passwords kept elsewhere.

use bson::rawdoc;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::*;

/// Doctor's exit code and everything that it printed.
async fn doctor(arguments: &[&str]) -> (i32, String) {
    let mut process = Process::spawn(&mut leafwatch(&[&["doctor"], arguments].concat()));
    (process.exit().await.code().unwrap(), process.stdout() + &process.stderr())
}

async fn logs_in_every_way(version: &str, user: &str) {
    let certificates = Certificates::new();
    let arguments = certificates.server_arguments();
    let arguments: Vec<_> = arguments.split(' ').collect();
    let mut server = Mongod::spawn(version, "mongod", &arguments);
    server.uri_options = certificates.uri_options();
    let root = server.create_users().await;
    let role = rawdoc! { "role": "clusterMonitor", "db": "admin" };
    root.run("$external", rawdoc! { "createUser": Certificates::CLIENT_SUBJECT, "roles": [role.clone()] })
        .await;
    root.run(
        "ops",
        rawdoc! { "createUser": user, "pwd": "p@ss/CANARY", "roles": [role], "mechanisms": ["SCRAM-SHA-1"] },
    )
    .await;
    root.admin(rawdoc! { "createUser": "reader", "pwd": "CANARY", "roles": ["read"] }).await;
    let password_file = server.folder.path().join("password");
    std::fs::write(&password_file, "\u{feff}p@ss/CANARY\r\n").unwrap();

    let x509 = |file| {
        format!(
            "{}&authMechanism=MONGODB-X509&tlsCertificateKeyFile={}",
            server.uri(),
            certificates.path(file)
        )
    };
    let by_name = format!("mongodb://mon:secret@{}/?", server.name());
    let cases = [
        (server.uri_as("mon:secret@") + "&socketTimeoutMS=100&compressors=zstd", 0, "standalone"),
        (
            server.uri_as(&format!("{}@", utf8_percent_encode(user, NON_ALPHANUMERIC))) + "&authSource=ops",
            0,
            "standalone",
        ),
        (x509("client.pem"), 0, "standalone"),
        (x509("locked.pem") + "&tlsCertificateKeyFilePassword=keypass", 0, "standalone"),
        (format!("{by_name}tls=true&tlsAllowInvalidCertificates=true"), 0, "standalone"),
        (format!("{by_name}tls=true"), 1, "TLS failed"),
        (by_name.clone(), 1, "add tls=true"),
        (server.uri_as("mon:CANARY@"), 1, "login as mon on admin failed"),
        (server.uri_as("reader:CANARY@"), 1, r#"grantRolesToUser("reader""#),
        (server.uri(), 1, "wants a login"),
        (x509("locked.pem") + "&tlsCertificateKeyFilePassword=CANARY", 2, "password is wrong"),
    ];
    let check = async |(uri, code, words): &(String, i32, &str)| {
        let (actual, output) = doctor(&[uri, "--password-file", password_file.to_str().unwrap()]).await;
        assert!(
            actual == *code && output.contains(words) && !output.contains("CANARY"),
            "{uri}: {actual}\n{output}"
        );
    };
    for few in cases.chunks(4) {
        futures_util::future::join_all(few.iter().map(&check)).await;
    }
}

#[tokio::test]
async fn our_own_client_logs_in_every_way() {
    logs_in_every_way("4.2", "a,b=c").await;
}

#[tokio::test]
async fn the_driver_logs_in_every_way() {
    // The driver does not escape a comma or an equals sign in a SCRAM user name.
    logs_in_every_way("8.0", "a@b:c").await;
}
