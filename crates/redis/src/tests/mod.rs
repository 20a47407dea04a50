//! The scripts on a real server, at a given time. `TEST_REDIS_SERVER` names its binary.

mod bans;
mod books;
mod client;
mod differential;
mod pace;
mod server;
mod spare;
mod vectors;

use limit_traffic_core::Nanos;

/// 2024-01-01T00:00:00Z, a Monday.
const START: Nanos = Nanos::from_secs(1_704_067_200);
