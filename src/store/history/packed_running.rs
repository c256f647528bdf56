//! A sample of running operations, as it is stored.

use serde_bytes::ByteBuf;

use crate::model::Millis;
use crate::model::running::{CurrentOperations, Waiters};
use crate::store::codec::{compress, pack_named};

/// A time, and that sample, packed. In a slice each is compressed by itself, and in a row all are together.
pub(super) type Packed = (Millis, ByteBuf);

/// Without its commands to kill operations: by the time that anyone reads it, an id may be another's.
pub(super) fn to_packed(sample: &CurrentOperations) -> Option<Packed> {
    fn disarm(groups: &mut [Waiters]) {
        for group in groups {
            group.longest.kill_command = None;
            disarm(&mut group.waiters);
        }
    }
    let (time, mut sample) = (sample.time?, sample.clone());
    sample.operations.iter_mut().for_each(|operation| operation.kill_command = None);
    for blockage in &mut sample.blockages {
        blockage.root.iter_mut().for_each(|root| root.operation.kill_command = None);
        blockage.remedy = None;
        disarm(&mut blockage.victims);
    }
    Some((time, compress(&pack_named(&sample)).into()))
}
