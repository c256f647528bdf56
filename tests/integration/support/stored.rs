//! Everything in a data folder, for searching.

use std::path::Path;

use leafwatch::store::{Connection, FILE_NAME};

/// Every file, and every value in every table, unpacked where it is compressed.
pub fn stored_bytes(data: &Path) -> Vec<u8> {
    let files = std::fs::read_dir(data).unwrap().flatten().filter_map(|file| std::fs::read(file.path()).ok());
    let mut bytes: Vec<u8> = files.flatten().collect();
    let db = Connection::open(data.join(FILE_NAME)).unwrap();
    let mut tables = db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap() {
        let mut query = db.prepare(&format!("SELECT * FROM {}", table.unwrap())).unwrap();
        let (columns, mut rows) = (query.column_count(), query.query([]).unwrap());
        while let Some(row) = rows.next().unwrap() {
            for blob in (0..columns).filter_map(|column| row.get::<_, Vec<u8>>(column).ok()) {
                bytes.extend(zstd::decode_all(&blob[..]).unwrap_or(blob));
            }
        }
    }
    bytes
}
