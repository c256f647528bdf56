//! Opens logs, and reads them.

mod decode;
pub mod follow;

pub use decode::decode;
