//! Asks who holds a server's connections, and turns the answer into a bounded list.

mod read;
mod request;
#[cfg(test)]
mod tests;

pub use read::{read_connections, read_groups};
pub use request::{current_op_command, group_command};
