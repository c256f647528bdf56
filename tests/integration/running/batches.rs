//! A bulk upsert whose statements are each too quick to log.

use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Scene;
use crate::support::*;

const PRODUCTS: i32 = 4000;
const UPSERTS: i32 = 400;

async fn fill(client: &Client) {
    let products: RawArrayBuf = (0..PRODUCTS).map(|sku| rawdoc! { "sku": sku, "tenant": "a" }).collect();
    client.run("shop", rawdoc! { "insert": "products", "documents": products }).await;
}

/// None of them matches.
fn upserts(round: i32) -> impl Iterator<Item = RawDocumentBuf> {
    let upsert = |sku| rawdoc! { "q": { "sku": sku, "tenant": "CANARY" }, "u": { "$set": { "n": 1 } }, "upsert": true };
    (round * UPSERTS..).take(UPSERTS as usize).map(upsert)
}

/// Sends batches until samples have caught one: a batch can fall between two of them.
async fn expect_scan(monitor: &Leafwatch, send: impl AsyncFn(i32)) {
    let mut rounds = 0;
    let another = async || {
        send(rounds).await;
        rounds += 1;
        let all = monitor.api("slow-operations?limit=5000").await;
        // Only the command's line stands for many scans.
        let is_batch = |slow: &&Value| slow["docs_examined"].as_i64() > Some(20 * i64::from(PRODUCTS));
        items(&all).iter().find(is_batch).cloned()
    };
    let batch = eventually("a batch with a plan", another, Option::is_some).await.unwrap();
    assert_eq!(
        (batch["shape"].as_str(), batch["plan"].as_str()),
        (Some("{ sku: ?, tenant: ? }"), Some("COLLSCAN"))
    );
    let most = f64::from(UPSERTS) * f64::from(PRODUCTS + rounds * UPSERTS);
    assert!(batch["docs_examined"].as_f64().unwrap() < 3.0 * most, "{batch}");

    let shapes = monitor.api("shapes").await;
    let shape = items(&shapes).iter().find(|shape| shape["id"] == batch["shape_id"]).unwrap();
    assert_eq!((&shape["partial"], &shape["cause"]), (&false.into(), &"collection_scan".into()), "{shape:#}");
    let mut key: Vec<_> =
        items(&shape["advice"][0]["key"]).iter().map(|field| field[0].as_str().unwrap()).collect();
    key.sort_unstable();
    assert_eq!(key, ["sku", "tenant"]);
}

/// As some drivers send it. The log then cuts the command.
pub async fn inside_the_command(scene: &Scene) {
    fill(&scene.root).await;
    let command =
        |round| rawdoc! { "update": "products", "updates": upserts(round).collect::<RawArrayBuf>() };
    expect_scan(&scene.monitor, async |round| _ = scene.root.run("shop", command(round)).await).await;
}

/// As most drivers send it: the statements follow the command in a section of their own, which is never logged.
#[tokio::test]
async fn beside_the_command() {
    let server = Mongod::start("8.0", &["--slowms", "30"]).await;
    fill(&server.client().await).await;
    let monitor = Leafwatch::start(&[&server.uri(), "--interval", "200ms"]).await;
    monitor.watching(&server.name()).await;
    expect_scan(&monitor, async |round| send_in_sections(&server, round).await).await;
}

async fn send_in_sections(server: &Mongod, round: i32) {
    let statements: Vec<u8> =
        b"updates\0".iter().copied().chain(upserts(round).flat_map(RawDocumentBuf::into_bytes)).collect();
    let command = rawdoc! { "update": "products", "$db": "shop" };
    let body =
        [&[0][..], command.as_bytes(), &[1], &(statements.len() as i32 + 4).to_le_bytes(), &statements]
            .concat();
    let header = [body.len() as i32 + 20, 1, 0, 2013, 0].map(i32::to_le_bytes).concat();
    let mut stream = tokio::net::TcpStream::connect(server.name()).await.unwrap();
    stream.write_all(&[header, body].concat()).await.unwrap();
    stream.read_i32_le().await.unwrap();
}
