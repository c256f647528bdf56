//! Turns commands into shapes, and keeps statistics for each shape.

mod command;
mod filter;
mod fold;
mod heaviest;
mod index_name;
mod outline;
mod path;
mod pipeline;
mod random;
mod rename;
mod render;
mod table;
#[cfg(test)]
mod tests;

use xxhash_rust::xxh3::xxh3_64;

pub use command::{Described, Origin, Role, describe};
pub use fold::Folder;
pub use heaviest::{Challengers, Heaviest};
pub use index_name::{mask_index_field, mask_index_name};
pub use outline::Outline;
pub use path::{mask, mask_plan};
pub use table::{DEFAULT_MAX_SHAPES, ShapeTable, is_other, other_shape, other_shapes, summary};

use crate::model::query::Query;
use crate::model::shape::{Shape, ShapeId, Tier};
use crate::model::text::shortened;

/// The longest text of a shape. The id covers all of it.
const MAX_TEXT_BYTES: usize = 4096;
/// The longest namespace or command name. MongoDB's own limit is 255 bytes.
const MAX_NAME_BYTES: usize = 512;

/// Gives a query its text and its id.
pub fn build(
    namespace: &str,
    operation: &str,
    query: Query,
    tier: Tier,
    internal: bool,
    partial: bool,
) -> Shape {
    let text = render::query(operation, &query);
    let flags = [tier as u8, internal.into(), partial.into()];
    let identity = [namespace.as_bytes(), operation.as_bytes(), text.as_bytes(), &flags].join(&0);
    Shape {
        id: ShapeId(xxh3_64(&identity)),
        namespace: shortened(namespace, MAX_NAME_BYTES).into_owned(),
        operation: shortened(operation, MAX_NAME_BYTES).into_owned(),
        text: shortened(&text, MAX_TEXT_BYTES).into_owned(),
        tier,
        internal,
        partial,
        query,
    }
}
