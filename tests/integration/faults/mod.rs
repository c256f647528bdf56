//! Things go wrong, and leafwatch keeps answering, says what is true, and recovers by itself.

mod burden;
mod reload;
mod server;
