//! Things go wrong, and leafwatch keeps answering, says what is true, and recovers by itself.

mod burden;
mod damage;
mod limits;
mod log;
mod pressure;
mod reload;
mod server;
mod sources;
