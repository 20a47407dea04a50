//! How long rounds last, and when dips begin. Both follow the back end's latency.

use crate::time::{Clock, Nanos};

/// Shorter rounds would measure the scheduler's hiccups.
const SHORTEST_ROUND: Nanos = Nanos::from_millis(250);
const LATENCIES_PER_ROUND: u64 = 2;
const SHORTEST_PERIOD_SECS: u64 = 8;
const LATENCIES_PER_PERIOD: u64 = 36;
const DIPS_PER_PERIOD: u64 = 12;

/// The least time for which a round admits requests.
pub(super) fn round_length(latency: Nanos) -> Nanos {
    Nanos(latency.0.saturating_mul(LATENCIES_PER_ROUND)).max(SHORTEST_ROUND)
}

/// The least time for which a dip admits requests.
pub(super) fn dip_length(latency: Nanos) -> Nanos {
    Nanos(dip_period(latency).0 / DIPS_PER_PERIOD)
}

/// The next multiple of the period in Unix time, on the steady clock. Proxies before one back end must dip
/// together, or each would take the load of the others for the back end's own latency.
pub(super) fn next_dip(latency: Nanos, clock: &dyn Clock) -> Nanos {
    let period = dip_period(latency).0;
    clock.now() + Nanos(period - clock.unix().0 % period)
}

/// A power of two in seconds, so that proxies which see slightly different latencies still share dips.
fn dip_period(latency: Nanos) -> Nanos {
    let secs = Nanos(latency.0.saturating_mul(LATENCIES_PER_PERIOD)).ceil_secs();
    Nanos::from_secs(secs.max(SHORTEST_PERIOD_SECS).next_power_of_two())
}
