//! What the listener refuses, and how.

use reqwest::header::{HOST, LOCATION, ORIGIN, SET_COOKIE};
use serde_json::Value;

use crate::support::*;

fn nobody() -> String {
    format!("127.0.0.1:{}", free_port())
}

async fn status(request: reqwest::RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_bad_request_gets_a_json_error() {
    let monitor = Leafwatch::start(&[&nobody()]).await;
    for (path, expected) in [
        ("/api/v1/series?names=nonsense", 400),
        ("/api/v1/series?from=yesterday", 400),
        ("/api/v1/shapes?from=5&to=4", 400),
        ("/api/v1/shapes?server=unwatched:1", 404),
        ("/api/v1/slow-operations?limit=-1", 400),
        ("/api/v1/slow-operations?limit=99999999", 400),
        ("/scrape?target=unwatched:1", 404),
        ("/scrape", 400),
        ("/ws", 400),
        ("/nothing", 404),
    ] {
        let response = monitor.get(path).send().await.unwrap();
        assert_eq!(response.status(), expected, "{path}");
        assert!(response.json::<Value>().await.unwrap()["error"].is_string(), "{path}");
    }
    assert_eq!(monitor.api("slow-operations?server=&from=&to=&limit=").await, serde_json::json!([]));
}

#[tokio::test]
async fn a_foreign_host_or_origin_is_refused() {
    let monitor = Leafwatch::start(&[&nobody()]).await;
    let own = format!("http://{}", monitor.address);
    for path in ["/api/v1/servers", "/metrics", "/ws"] {
        for (header, value) in [
            (HOST, "evil.example"),
            (HOST, "localhost.evil.example"),
            (ORIGIN, "http://evil.example"),
            (ORIGIN, "null"),
            (ORIGIN, "http://127.0.0.1:1"),
        ] {
            assert_eq!(status(monitor.get(path).header(header, value)).await, 403, "{path} {value}");
        }
    }
    for (header, value) in [(HOST, "localhost:8080"), (HOST, "[::1]:9216"), (ORIGIN, &own)] {
        assert_eq!(status(monitor.get("/metrics").header(header, value)).await, 200, "{value}");
    }
}

#[tokio::test]
async fn a_public_url_brings_a_token_a_login_and_a_prefix() {
    let monitor = Leafwatch::start(&[&nobody(), "--public-url", "https://ops.example/mongo"]).await;
    let file = monitor.data_dir.join("token");
    let token = std::fs::read_to_string(&file).unwrap().trim().to_owned();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);
    let link = format!("https://ops.example/mongo/login?token={token}");
    eventually("the login link", async || monitor.process.stderr(), |text| text.contains(&link)).await;

    for path in ["/", "/metrics", "/ws", "/mongo/api/v1/servers", "/login?token=wrong"] {
        assert_eq!(status(monitor.get(path)).await, 401, "{path}");
    }
    assert_eq!(status(monitor.get("/healthz")).await, 200);
    assert_eq!(status(monitor.get("/metrics").bearer_auth("wrong")).await, 401);
    assert_eq!(
        status(monitor.get("/metrics").bearer_auth(&token).header(HOST, "internal-name:9216")).await,
        200
    );

    let login =
        monitor.get(&format!("/mongo/login?token={token}")).header(HOST, "ops.example").send().await.unwrap();
    let cookie = login.headers()[SET_COOKIE].to_str().unwrap();
    assert!(
        ["HttpOnly", "SameSite", "Secure"].iter().all(|word| cookie.contains(word))
            && !cookie.contains(&token)
    );
    assert!(login.headers()[LOCATION].to_str().unwrap().starts_with("./"));
    let as_viewer = |host| {
        monitor
            .get("/mongo/api/v1/servers")
            .header("cookie", cookie.split(';').next().unwrap())
            .header(HOST, host)
    };
    assert_eq!(status(as_viewer("ops.example").header(ORIGIN, "https://ops.example")).await, 200);
    assert_eq!(status(as_viewer("evil.example")).await, 403);
}
