//! Opens logs, and reads them.

mod blocks;
mod decode;
pub mod follow;
mod settings;

pub use blocks::{Outcome, Split, read_log};
pub use decode::decode;
pub use settings::{read_secret, read_settings};
