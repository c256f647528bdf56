//! `inprog` of 2.0 to 3.0, replayed.

use serde_json::json;

use crate::support::*;

const INPROG: &str = "$cmd.sys.inprog";

#[tokio::test]
async fn each_old_format_is_read() {
    for version in ["2.0", "2.2", "2.6", "3.0"] {
        let server = Replay::start(version).await;
        server.always(INPROG, Replay::capture(version, "inprog"));
        let monitor = Leafwatch::start(&[&server.uri(), "--interval", "100ms"]).await;
        let answer = monitor.api_until("current-operations", |answer| answer[0]["time"].is_number()).await;
        let [update] = items(&answer[0]["operations"]) else { panic!("{answer:#}") };
        let described =
            ["namespace", "operation", "shape", "state"].map(|field| update[field].as_str().unwrap());
        assert_eq!(described, ["shop.orders", "update", "{ status: { $ne: ? } }", "running"], "{version}");
        assert_eq!(answer[0]["counts"]["running"], 1);
        assert_eq!(answer[0]["counts"]["ticket"].is_null(), version == "3.0");
    }
}

#[tokio::test]
async fn a_refusal_is_not_repeated_and_sampling_goes_on() {
    for version in ["2.0", "2.2"] {
        let server = Replay::start(version).await;
        server.always(INPROG, Replay::capture(version, "unauthorized.inprog"));
        let monitor = Leafwatch::start(&[&server.uri(), "--interval", "100ms"]).await;
        let is_off = |state: &serde_json::Value| {
            items(&state["features_off"]).iter().any(|off| off["feature"] == "running_operations")
        };
        monitor.server_until(&server.name, is_off).await;
        let polls = |command| server.received().iter().filter(|received| *received == command).count();
        eventually("more samples", async || polls("serverstatus"), |polls| *polls >= 5).await;
        // Load and the count of clients each ask once, and the two passes over the databases check first.
        assert!(polls(INPROG) <= 5);
        assert_eq!(monitor.api("current-operations").await[0]["counts"], json!(null));
        let state = monitor.server_until(&server.name, |state| state["up"] == true).await;
        assert_eq!(state["latest"]["operations_running"], json!(null));
        assert_eq!(monitor.metrics().await.sum("leafwatch_active_operations", &[]), None);
    }
}
