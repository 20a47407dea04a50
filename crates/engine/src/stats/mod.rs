//! What is counted for the API. Without `limit_traffic_api` in the configuration, nothing is.

mod histogram;
mod zone;

pub use histogram::{Buckets, Distribution, Histogram};
pub use zone::{Figures, RESULTS, Stats};
