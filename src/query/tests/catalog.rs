use super::*;
use crate::model::collections::{CollectionStats, Sizes};

const DAY: Millis = 24 * HOUR;

fn indexes(counted_since: Millis) -> [Index; 2] {
    [index("_id_", "_id", counted_since, 0), index("sku_1", "sku", counted_since, 0)]
}

/// One scan, at a time when the collection has only `_id`.
fn after_a_scan() -> World {
    let mut world = World::new();
    world.watch("a:1", Some(standalone()));
    world.pass(5);
    world.scan("a:1");
    world.pass(5);
    world
}

#[tokio::test]
async fn a_fix_is_still_a_fix_after_the_server_and_then_leafwatch_restart() {
    let mut world = after_a_scan();
    let [id, _] = indexes(START - HOUR);
    world.list_indexes("a:1", std::slice::from_ref(&id));
    world.pass(5);
    world.list_indexes("a:1", &[id, index("sku_1", "sku", world.now, 0)]);
    let fix = world.only_shape().findings.fixed_by.unwrap();

    let mut world = world.restart(HOUR).await;
    world.watch("a:1", Some(standalone()));
    world.list_indexes("a:1", &indexes(world.now - 1000));
    assert_eq!(world.only_shape().findings.fixed_by, Some(fix));
}

#[tokio::test]
async fn no_plan_is_blamed_for_a_time_of_which_the_indexes_are_unknown() {
    let remedy = |counted_since| {
        let world = after_a_scan();
        world.list_indexes("a:1", &indexes(counted_since));
        serde_json::json!(world.only_shape())["instead"].to_string()
    };
    assert!(remedy(START + 9000).contains("may have been built since"));
    assert!(remedy(START - HOUR).contains("the server chose another plan"));
}

#[tokio::test]
async fn a_unique_index_that_was_dropped_while_leafwatch_was_stopped_is_restored_as_it_was() {
    let mut world = World::new();
    world.watch("a:1", Some(standalone()));
    world.pass(1);
    let [id, mut unique] = indexes(START - HOUR);
    unique.options = Some(IndexOptions { unique: true, ..IndexOptions::default() });
    world.list_indexes("a:1", &[id.clone(), unique]);
    for _ in 0..2 {
        world = world.restart(HOUR).await;
        world.watch("a:1", Some(standalone()));
        world.scan("a:1");
        world.pass(5);
        world.list_indexes("a:1", std::slice::from_ref(&id));
        assert_eq!(world.only_shape().advice[0].options["unique"], true);
    }
}

#[tokio::test]
async fn an_earlier_runs_counts_of_uses_call_no_index_unused() {
    let world = after_a_scan();
    world.list_indexes("a:1", &indexes(START - 2 * DAY));
    let unused = |world: &World| world.query.unused_indexes(&ServerFilter::default()).unwrap().indexes.len();
    assert_eq!(unused(&world), 1);
    let mut world = world.restart(30 * DAY).await;
    world.watch("a:1", Some(standalone()));
    assert_eq!(unused(&world), 0);
}

#[tokio::test]
async fn sizes_are_kept_by_the_hour_then_by_the_day_until_the_collection_is_gone() {
    let midnight = START - START % DAY + DAY;
    let mut world = World::new();
    world.watch("a:1", Some(standalone()));
    for half_hour in 0..96 {
        world.now = midnight + half_hour * HOUR / 2;
        let sizes = Sizes { documents: Some(half_hour as f64), data_bytes: Some(0.0), ..Sizes::default() };
        let (namespace, measured) = ("shop.orders".to_owned(), world.now);
        let stats = CollectionStats { namespace, measured, sizes, capped: None, indexes: Vec::new() };
        world.send("a:1", Observation::Catalog(CatalogChange::Collection(stats)));
        world.pass(1);
        world.save().await;
    }
    world.now = midnight + 3 * DAY;
    let none = CatalogChange::Collections {
        namespaces: Vec::new(),
        unlisted_databases: Vec::new(),
        asked: world.now,
    };
    world.send("a:1", Observation::Catalog(none));
    world.save().await;

    let documents = |hours: Millis| {
        let views =
            world.query.collections(&ServerFilter::default(), Some(midnight + hours * HOUR), 10).unwrap();
        views[0].collections.first().map(|stats| stats.sizes.documents.unwrap() as u32)
    };
    assert_eq!([-1, 5, 30, 60, 80].map(documents), [None, Some(11), Some(61), Some(95), None]);
    world.history.expire(midnight + 11 * DAY).await.unwrap();
    assert_eq!([30, 60, 80].map(documents), [Some(47), Some(95), None]);
    world.history.expire(midnight + 400 * DAY).await.unwrap();
    let rows =
        world.store.read_blocking(|db| db.query_row("SELECT count(*) FROM metadata", [], |row| row.get(0)));
    assert_eq!(rows, Ok(0));
}
