//! Estimates all of a server's load from samples of its active operations, however quick each one is.

mod estimator;
mod evidence;
mod pace;
mod summary;
#[cfg(test)]
pub(crate) mod tests;

pub use estimator::{Estimator, LoadSample, SampledLoad};
pub use evidence::{SampledShape, sampled_shapes};
pub use pace::{Demand, Pacer};
pub use summary::join;
