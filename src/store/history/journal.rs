//! The slices that have not settled, as they are kept on disk against a crash.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rusqlite::{Connection, Result};

use super::History;
use super::chunk::{Layout, own_layout};
use super::recorder::{ServerCheckpoint, Slice};
use crate::model::server::ServerName;
use crate::store::codec::{blob, compress, decompress, pack_named, unpack};

pub(super) fn append(db: &Connection, number: u64, slices: &[(ServerName, Arc<Slice>)]) -> Result<()> {
    if !slices.is_empty() {
        let row = (number as i64, own_layout(db)?, compress(&pack_named(&slices)));
        db.prepare_cached("INSERT INTO journal VALUES (?, ?, ?)")?.execute(row)?;
    }
    Ok(())
}

pub(super) fn forget_before(db: &Connection, number: u64) -> Result<()> {
    db.prepare_cached("DELETE FROM journal WHERE number < ?")?.execute([number as i64]).map(drop)
}

#[derive(Default)]
struct Recovered {
    settled: u64,
    checkpoint: Option<ServerCheckpoint>,
    slices: Vec<Slice>,
}

impl History {
    /// Gives the recorders what the last run left.
    pub(super) fn recover(&self, db: &Connection) -> Result<()> {
        let mut recovered = BTreeMap::<ServerName, Recovered>::new();
        let mut servers = db.prepare("SELECT name, settled, memo FROM servers")?;
        for server in servers.query_map([], |row| row.try_into())? {
            let (name, settled, checkpoint): (ServerName, i64, Option<Vec<u8>>) = server?;
            self.backlog.last_number.fetch_max(settled as u64, Relaxed);
            let checkpoint = checkpoint.as_deref().map(unpack).transpose()?;
            recovered.insert(name, Recovered { settled: settled as u64, checkpoint, slices: Vec::new() });
        }
        let mut journal = db.prepare("SELECT number, layout, slices FROM journal ORDER BY number")?;
        let (mut rows, mut journaled) = (journal.query([])?, 0);
        while let Some(row) = rows.next()? {
            journaled = row.get::<_, i64>(0)? as u64;
            let layout = Layout::read(db, row.get(1)?)?;
            for (name, mut slice) in unpack::<Vec<(ServerName, Slice)>>(&decompress(blob(row, 2)?)?)? {
                let server = recovered.entry(name).or_default();
                if slice.number <= server.settled {
                    continue;
                }
                for (_, values) in &mut slice.samples {
                    let value = |position: &Option<usize>| position.and_then(|at| values.get(at).copied());
                    *values =
                        layout.positions.iter().map(|position| value(position).unwrap_or(f32::NAN)).collect();
                }
                slice.journaled = true.into();
                server.slices.push(slice);
            }
        }
        self.backlog.last_number.fetch_max(journaled, Relaxed);
        recovered
            .into_iter()
            .for_each(|(name, server)| self.recorder(&name).restore(server.checkpoint, server.slices));
        self.backlog.recovered.store(true, Relaxed);
        Ok(())
    }
}
