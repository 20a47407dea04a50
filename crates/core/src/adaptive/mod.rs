//! `max=auto`: finds the concurrency that a back end can serve, from the latency of its answers.

mod bounds;
mod estimates;
mod places;

pub use bounds::Bounds;
pub use estimates::{Estimates, Probe, Sample};
