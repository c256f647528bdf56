//! A bulk upsert whose statements are each too quick to log.

use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Scene;
use crate::support::*;

const PRODUCTS: i32 = 4000;
const UPSERTS: i32 = 2000;

async fn fill(client: &Client) {
    let products: RawArrayBuf = (0..PRODUCTS).map(|sku| rawdoc! { "sku": sku, "tenant": "a" }).collect();
    client.run("shop", rawdoc! { "insert": "products", "documents": products }).await;
}

fn upserts() -> impl Iterator<Item = RawDocumentBuf> {
    (0..UPSERTS).map(|sku| rawdoc! { "q": { "sku": sku, "tenant": "CANARY" }, "u": { "$set": { "n": 1 } }, "upsert": true })
}

/// The command's line is the one that stands for far more than one scan.
async fn expect_scan(monitor: &Leafwatch) {
    let is_batch =
        |slow: &&Value| slow["operation"] == "update" && slow["docs_examined"].as_u64() > Some(100_000);
    let all = monitor
        .api_until("slow-operations?limit=5000", |all| items(all).iter().any(|slow| is_batch(&slow)))
        .await;
    let batch = items(&all).iter().find(is_batch).unwrap();
    assert_eq!(
        (batch["shape"].as_str(), batch["plan"].as_str()),
        (Some("{ sku: ?, tenant: ? }"), Some("COLLSCAN"))
    );
    let truth = f64::from(UPSERTS) * f64::from(PRODUCTS + UPSERTS / 2);
    let error = batch["docs_examined"].as_f64().unwrap() / truth;
    assert!((0.2..3.0).contains(&error), "{batch}");
    let shapes = monitor.api("shapes").await;
    let of_products =
        |shape: &&Value| shape["namespace"] == "shop.products" && shape["operation"] == "update";
    let [shape] = items(&shapes).iter().filter(of_products).collect::<Vec<_>>()[..] else {
        panic!("{shapes:#}")
    };
    assert_eq!(shape["partial"], false);
}

/// As some drivers send it. The log then cuts the command.
pub async fn inside_the_command(scene: &Scene) {
    fill(&scene.root).await;
    scene
        .root
        .run("shop", rawdoc! { "update": "products", "updates": upserts().collect::<RawArrayBuf>() })
        .await;
    expect_scan(&scene.monitor).await;
}

/// As most drivers send it: the statements follow the command in a section of their own, which is never logged.
#[tokio::test]
async fn beside_the_command() {
    let server = Mongod::start("8.0", &["--slowms", "30"]).await;
    fill(&server.client().await).await;
    let monitor = Leafwatch::start(&[&server.uri(), "--interval", "200ms"]).await;
    monitor.watching(&server.name()).await;

    let statements: Vec<u8> =
        b"updates\0".iter().copied().chain(upserts().flat_map(RawDocumentBuf::into_bytes)).collect();
    let command = rawdoc! { "update": "products", "$db": "shop" };
    let body =
        [&[0][..], command.as_bytes(), &[1], &(statements.len() as i32 + 4).to_le_bytes(), &statements]
            .concat();
    let header = [body.len() as i32 + 20, 1, 0, 2013, 0].map(i32::to_le_bytes).concat();
    let mut stream = tokio::net::TcpStream::connect(server.name()).await.unwrap();
    stream.write_all(&[header, body].concat()).await.unwrap();
    stream.read_i32_le().await.unwrap();
    expect_scan(&monitor).await;
}
