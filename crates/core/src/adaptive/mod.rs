//! `max=auto`: finds the concurrency that a back end can serve, from the latency of its answers.
//!
//! Time is divided into rounds, each with one `max`. A `Tally` measures the requests that begin in a round, and
//! the `Controller` turns that `Reading` into the next round's `max`. `docs/adaptive.md` describes the method.

mod baseline;
mod bounds;
mod controller;
mod estimate;
mod estimates;
mod histogram;
mod places;
mod reading;
mod round;
mod schedule;
mod search;
mod tally;

pub use bounds::Bounds;
pub use estimate::{Probe, Sample};
pub use estimates::Estimates;
