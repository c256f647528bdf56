//! Links pairs of users by their shortest chain of friends, before and after taking leafwatch's advice.
//!
//! It replaces the database `leafwatch_friends`, which at full size holds 2 GB.

#[path = "../advisor/mod.rs"]
mod advisor;
mod graph;
mod search;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;

use graph::Graph;
use search::{Search, User};

const DATABASE: &str = "leafwatch_friends";
/// With every so many chains, someone also asks how far their network reaches.
const CHAINS_PER_REACH: usize = 10;

#[derive(Parser)]
struct Arguments {
    uri: String,
    /// Such as http://127.0.0.1:9216. Without it, no index is built.
    monitor: Option<String>,
    #[arg(long, default_value_t = 300_000)]
    users: i32,
    /// How many friends a user has, on average.
    #[arg(long, default_value_t = 8)]
    friends: i32,
    /// How many chains to find with no index.
    #[arg(long, default_value_t = 3)]
    before: usize,
    /// How many chains to find with it.
    #[arg(long, default_value_t = 300)]
    after: usize,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { uri, monitor, users, friends, before, after } = Arguments::parse();
    ensure!(users > 0 && before > 0 && after > 0, "--users, --before and --after must be at least 1");
    let mut random = fastrand::Rng::with_seed(5);
    let graph = Graph::random(users, friends, &mut random);
    let mut pairs =
        |count| (0..count).map(|_| (random.i32(0..users), random.i32(0..users))).collect::<Vec<_>>();

    let database = advisor::connect(&uri, DATABASE, "friend-chains").await?;
    database.drop().await?;
    let search = Search(database.collection("users"));
    println!("storing the circles of {users} users");
    for first in (0..users).step_by(1000) {
        let user = |user_id| {
            let [friends, ffriends, fffriends] = graph.circles(user_id);
            User { user_id, friends, ffriends, fffriends }
        };
        search.0.insert_many((first..users.min(first + 1000)).map(user)).await?;
    }

    let unindexed = measure("before", &search, &graph, pairs(before));
    let Some(monitor) = monitor else { return unindexed.await };
    let namespace = search.0.namespace().to_string();
    let (advice, ()) = tokio::try_join!(advisor::await_advice(&monitor, &namespace, &["find"]), unindexed)?;
    advisor::build(&database, advice).await?;
    measure("after", &search, &graph, pairs(after)).await
}

async fn measure(when: &str, search: &Search, graph: &Graph, pairs: Vec<(i32, i32)>) -> Result<()> {
    let (mut seconds, mut longest, mut widest) = (Vec::new(), 0, 0);
    for (number, (from, to)) in pairs.into_iter().enumerate() {
        let started = Instant::now();
        let chain = search.chain(from, to).await?;
        seconds.push(started.elapsed().as_secs_f64());
        ensure!(
            graph.is_shortest(from, to, chain.as_deref()),
            "{chain:?} is no shortest chain from {from} to {to}"
        );
        longest = longest.max(chain.map_or(0, |chain| chain.len() - 1));
        if number % CHAINS_PER_REACH == 0 {
            widest = widest.max(search.reach(from).await?);
        }
    }
    seconds.sort_by(f64::total_cmp);
    let (count, mean) = (seconds.len(), seconds.iter().sum::<f64>() / seconds.len() as f64);
    println!(
        "{when}: {mean:.4} s a chain, slowest {:.4} s. All {count} agree with a breadth-first search; \
         the longest has {longest} steps, and the widest network reaches {widest} people",
        seconds[count - 1]
    );
    Ok(())
}
