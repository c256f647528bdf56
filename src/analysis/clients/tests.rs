use bson::{RawArrayBuf, RawDocumentBuf, rawdoc};

use super::request::{MAX_APPLICATIONS, MAX_LOGINS, MAX_ROWS};
use super::*;
use crate::model::clients::{Client, ClientKey, Clients, ClientsBy};

fn connection(application: &str, client: &str, user: &str, driver: &str) -> RawDocumentBuf {
    rawdoc! {
        "connectionId": 1, "appName": application, "client": client, "effectiveUsers": [{ "user": user }],
        "clientMetadata": { "driver": { "name": driver, "version": "1.0" } },
    }
}

fn read(connections: impl IntoIterator<Item = RawDocumentBuf>) -> Vec<Client> {
    read_connections(&rawdoc! { "inprog": RawArrayBuf::from_iter(connections) })
}

#[test]
fn an_application_at_one_address_is_one_row_whatever_its_ports_users_and_drivers() {
    let rows = read([
        connection("cart", "[fd00::7]:50001", "", "nodejs"),
        connection("cart", "[fd00::7]:50002", "", "nodejs"),
        connection("cart", "[fd00::7]:50003", "ann@example.com", "PyMongo"),
        rawdoc! { "desc": "TTLMonitor" },
    ]);
    let [row] = &rows[..] else { panic!("{rows:?}") };
    assert_eq!(
        (row.address.as_deref(), row.connections, row.driver()),
        (Some("fd00::7"), 3, Some("nodejs 1.0"))
    );
    assert!(row.user().is_some_and(|user| !user.contains("ann")), "{row:?}");
}

#[test]
fn servers_and_leafwatch_are_internal_and_the_old_shell_is_not() {
    let is_internal = |application, driver| read([connection(application, "a:1", "", driver)])[0].internal;
    assert!(
        is_internal("", "NetworkInterfaceTL-ReplNetwork") && is_internal("leafwatch", "mongo-rust-driver")
    );
    assert!(is_internal("OplogFetcher", "MongoDB Internal Client"));
    assert!(!is_internal("MongoDB Shell", "MongoDB Internal Client") && !is_internal("", "nodejs"));
    let routed = rawdoc! { "connectionId": 1, "appName": "cart", "clientMetadata": { "mongos": { "version": "3.6.1" } } };
    let [row] = &read([routed])[..] else { panic!() };
    assert_eq!((&row.application, row.internal, row.driver()), (&None, true, Some("mongos 3.6.1")));
}

#[test]
fn past_the_limits_every_connection_still_counts_and_the_largest_application_is_exact() {
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (spread, others) = (random.u64(300..600), random.u64(0..900));
        let pods = (0..spread).map(|pod| connection("spread", &format!("pod{pod}:1"), "", "go"));
        let rest = (0..others).map(|_| match random.bool() {
            true => connection(&format!("job{}", random.u16(..300)), "a:1", "", "go"),
            false => connection("", "b:1", "", &format!("driver{}", random.u8(..30))),
        });
        let clients = Clients { time: 0, rows: read(pods.chain(rest)) };
        assert!(clients.rows.len() <= MAX_ROWS + MAX_APPLICATIONS + 1);
        assert!(clients.rows.iter().all(|row| row.logins.len() <= MAX_LOGINS + 1));
        assert_eq!(clients.connections(), spread + others);
        assert!(clients.sums(ClientsBy::Application).contains(&(ClientKey::Named("spread".into()), spread)));
        assert_eq!(
            clients.sums(ClientsBy::Driver).iter().map(|(_, count)| count).sum::<u64>(),
            spread + others
        );
    }
}
