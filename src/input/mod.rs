//! Opens logs, and reads them.

mod decode;

pub use decode::decode;
