use super::*;
use crate::model::clients::{Arrival, Client, ClientsBy, Login};

const LIMIT: f64 = 320.0;

fn row(application: &str, address: &str, connections: u64) -> Client {
    let [application, address] =
        [application, address].map(|text| Some(text.to_owned()).filter(|text| !text.is_empty()));
    let logins = vec![Login { connections, ..Login::default() }];
    Client { application, address, connections, logins, ..Client::default() }
}

fn leak(connections: u64) -> Vec<Client> {
    vec![row("mailer", "10.0.0.7", connections), row("cart", "10.0.0.2", 30)]
}

impl World {
    fn count(&self, rows: Vec<Client>) {
        self.send("a:1", Observation::Clients(Some(rows)));
    }

    /// Gives the summaries of what is sent meanwhile.
    async fn hold(&mut self, open: f64, seconds: usize) -> Vec<String> {
        let mut summaries = Vec::new();
        for _ in 0..seconds {
            self.now += 1000;
            let sample =
                Sample::of(&[("connections_current", open), ("connections_available", LIMIT - open)]);
            let poll = Poll { description: standalone(), sample, ..Poll::default() };
            self.send("a:1", Observation::Sample(Some(Box::new(poll))));
            let notices = self.ingest.tick(Moment::at(self.now)).0.notices;
            summaries.extend(notices.into_iter().map(|notice| notice.alert.summary));
        }
        self.save().await;
        summaries
    }
}

fn watched() -> World {
    let mut world = World::new();
    world.watch("a:1", None);
    world
}

async fn alert_for(rows: Vec<Client>) -> String {
    let mut world = watched();
    world.count(rows);
    let [summary] = world.hold(300.0, 30).await.try_into().unwrap();
    summary
}

#[tokio::test]
async fn the_alert_names_who_holds_the_connections_unless_the_count_is_stale() {
    assert_eq!(
        alert_for(leak(270)).await,
        "a:1: 94% of the connection limit is in use, most of it by mailer. 300 of 320 are open. At the limit, new \
         clients are refused. mailer at 10.0.0.7 holds 270 connections. Check that it shares one MongoClient and \
         closes any other, or lower its maxPoolSize."
    );
    assert!(
        alert_for(leak(240)).await.contains("At the last count, 270 were open. mailer at 10.0.0.7 holds 240")
    );
    assert!(!alert_for(leak(2)).await.contains("cart"));
}

#[tokio::test]
async fn an_application_is_blamed_for_all_its_addresses_and_nobody_for_an_even_spread() {
    let pods = (1..=10).map(|pod| row("cart", &format!("pod{pod}"), 20));
    let summary = alert_for([row("", "10.0.0.9", 100)].into_iter().chain(pods).collect()).await;
    assert!(
        summary.contains("cart holds 200 connections: 20 at pod1, 20 at pod2, 20 at pod3 and 140 elsewhere.")
    );
    let summary = alert_for(["a", "b", ""].map(|name| row(name, "10.0.0.9", 100)).into()).await;
    assert!(
        !summary.contains("most of it") && summary.contains("A client with no appName at 10.0.0.9 holds 100")
    );
}

#[tokio::test]
async fn the_past_survives_a_restart_and_is_unknown_while_nothing_watched() {
    let mut world = watched();
    world.count(vec![row("cart", "10.0.0.2", 30)]);
    world.hold(30.0, 60).await;
    let began = world.now;
    world.count(leak(100));
    world.hold(130.0, 60).await;
    let mut world = world.restart(HOUR).await;
    world.watch("a:1", None);
    world.count(leak(200));
    world.hold(230.0, 60).await;

    let (stored, _folder) = world.stored().await;
    for query in [&world.query, &stored] {
        let largest = |at| {
            query.clients(&ServerFilter::default(), at).unwrap().first().map(|view| view.client.connections)
        };
        let times = [Some(began - 1), Some(began), Some(began + HOUR / 2), None];
        assert_eq!(times.map(largest), [Some(30), Some(100), None, Some(200)]);

        let (name, range) = ("a:1".into(), (START, world.now));
        let mut series = query.client_series(&name, ClientsBy::Application, range, 1000).unwrap();
        series.groups[0].connections.dedup();
        assert_eq!(series.groups[0].key.as_deref(), Some("mailer"));
        assert_eq!(series.groups[0].connections, [Some(0), Some(100), None, Some(200)]);
        let arrival = Arrival { application: "mailer".to_owned(), time: began, connections: 200 };
        assert_eq!(query.arrivals(&name, range).unwrap(), [arrival]);
        assert_eq!(query.arrivals(&name, (began + 1, world.now)).unwrap(), []);
    }
}

#[tokio::test]
async fn a_day_of_churn_takes_under_two_megabytes_and_thins_out_after_a_week() {
    let (mut world, mut random) = (watched(), fastrand::Rng::with_seed(1));
    world.hold(1.0, 1).await;
    let ask = |world: &World, sql| {
        world.store.read_blocking(|db| db.query_row(sql, [], |row| row.get::<_, i64>(0))).unwrap()
    };
    let bytes = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
    let before = ask(&world, bytes);
    for minute in 0..24 * 60 {
        world.now += 60_000;
        let pod = |pod| {
            row(
                &format!("job-{}", minute + pod % 9),
                &format!("10.{}.{}.{pod}", random.u8(..), random.u8(..)),
                random.u64(1..99),
            )
        };
        world.count((0..200).map(pod).collect());
        world.save().await;
    }
    assert!((500_000..2_000_000).contains(&(ask(&world, bytes) - before)), "{}", ask(&world, bytes) - before);
    world.history.expire(world.now + 8 * 24 * HOUR).await.unwrap();
    assert!((24..=26).contains(&ask(&world, "SELECT count(*) FROM metadata WHERE subject = 'clients'")));
}
