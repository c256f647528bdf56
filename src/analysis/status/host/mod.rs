//! What a server says of the machine that it runs on.

mod limits;

pub use limits::Limits;
