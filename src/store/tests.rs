use super::*;

fn add(name: &'static str) -> impl FnOnce(&Connection) -> rusqlite::Result<usize> {
    move |db| db.execute("INSERT INTO servers (name) VALUES (?)", [name])
}

fn names(db: &Connection) -> rusqlite::Result<Vec<String>> {
    db.prepare("SELECT name FROM servers ORDER BY id")?.query_map([], |row| row.get(0))?.collect()
}

/// The message, once it is clear that the refusal left the file as it was.
fn refusal(folder: &Path) -> String {
    let before = std::fs::read(folder.join(FILE_NAME)).unwrap();
    let message = Store::open(folder).err().unwrap().to_string();
    assert!(before == std::fs::read(folder.join(FILE_NAME)).unwrap());
    message
}

#[tokio::test]
async fn a_failed_write_is_undone_and_spares_its_group() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let twice = |db: &Connection| add("b")(db).and_then(|_| add("b")(db));
    let (first, second, third) =
        tokio::join!(store.write(add("a")), store.write(twice), store.write(add("c")));
    assert!(first.is_ok() && second.is_err() && third.is_ok());
    assert_eq!(store.problem(), None);
    store.close().await;
    assert_eq!(store.write(add("d")).await, Err(Error::Closed));
    assert_eq!(Store::open(folder.path()).unwrap().read(names).await.unwrap(), ["a", "c"]);
}

#[tokio::test]
async fn no_room_is_a_state_that_ends() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let large = |db: &Connection| db.execute("INSERT INTO servers (name) VALUES (hex(zeroblob(99999)))", []);
    store.write(|db| db.pragma_update(None, "max_page_count", 1)).await.unwrap();
    assert_eq!(store.write(large).await, Err(Error::Full));
    store.write(|db| db.pragma_update(None, "max_page_count", 10_000)).await.unwrap();
    assert_eq!(store.problem(), Some(Error::Full));
    assert_eq!(store.write(large).await, Ok(1));
    assert_eq!(store.problem(), None);
}

#[tokio::test]
async fn refuses_what_it_must_not_write_to() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join(FILE_NAME));
    let store = Store::open(folder).unwrap();
    assert!(refusal(folder).contains("in use by another leafwatch"));
    store.close().await;
    let whole = std::fs::read(&path).unwrap();

    Connection::open(&path).unwrap().pragma_update(None, "user_version", FORMAT + 1).unwrap();
    assert!(refusal(folder).contains("newer leafwatch"));
    Connection::open(&path).unwrap().pragma_update(None, "application_id", 0).unwrap();
    assert!(refusal(folder).contains("another program's"));

    let scribbled = [&whole[..whole.len() - 4096], &[0x55; 4096]].concat();
    for damaged in [&scribbled, &whole[..whole.len() - 4096], b"not a database"] {
        std::fs::write(&path, damaged).unwrap();
        assert!(refusal(folder).contains("is damaged"));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_its_files() {
    use std::os::unix::fs::PermissionsExt;
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("data");
    let store = Store::open(&folder).unwrap();
    store.write(add("a")).await.unwrap();
    let files = std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let modes: Vec<_> =
        files.chain([folder]).map(|path| path.metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o600, 0o600, 0o600, 0o600, 0o700]);
}
