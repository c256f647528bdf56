//! Causes and index advice, on real servers.

mod harm;
mod indexes;
mod trial;
mod workloads;

use trial::{Court, Query, ask_leafwatch};

/// These need a sparse and a geospatial index, which leafwatch describes in words and gives no command for.
const WITHOUT_A_COMMAND: [&str; 2] = ["rare field that exists: no advice", "$geoWithin: no advice"];

async fn faults(version: &str) -> Vec<String> {
    let court = Court::open(version).await;
    let mut faults = Vec::new();
    for query in Query::all() {
        let proposals = ask_leafwatch(court.hear(&query).await.path());
        faults.extend(
            court.judge(&query, &proposals).await.err().map(|fault| format!("{}: {fault}", query.name)),
        );
    }
    faults
}

#[tokio::test]
async fn advice_from_a_json_log_passes_explain() {
    assert_eq!(faults("8.0").await, WITHOUT_A_COMMAND);
}

#[tokio::test]
async fn advice_from_a_text_log_passes_explain() {
    // This log does not escape names, count what a `$lookup` reads, or say what a view stands for.
    let unsaid = [
        "awkward field name: no advice",
        "$lookup: no advice",
        "view: Namespace shop.open_orders is a view, not a collection",
    ];
    assert_eq!(faults("4.2").await, [&WITHOUT_A_COMMAND[..], &unsaid].concat());
}
