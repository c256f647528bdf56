//! Opens logs, and reads them.

mod blocks;
mod decode;
pub mod follow;

pub use blocks::{Outcome, Split, read_log};
pub use decode::decode;
