//! The last moment that a clock may show, and what happens after it.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;

use crate::support::*;

fn limits_of_one() -> impl Iterator<Item = Limit> {
    let quotas = ALGORITHMS.map(|algorithm| quota(1, "1h", algorithm));
    [rate("1r/h", 0, 0), concurrency(1, 0, Nanos::ZERO)].into_iter().chain(quotas)
}

#[test]
fn limits_hold_at_the_end_of_the_range() {
    for limit in limits_of_one() {
        let client = Client { now: Nanos::CLOCK_RANGE, ..Client::new() };
        assert!(limit.commit(client.handle(), 1).ruling.admits());
        assert!(!limit.commit(client.handle(), 1).ruling.admits());
    }
}

#[test]
fn a_clock_past_its_range_admits_nothing() {
    for now in [Nanos::CLOCK_RANGE + Nanos::SECOND, secs(1_800_000_000)] {
        for limit in limits_of_one() {
            let client = Client { now, ..Client::new() };
            assert!(!limit.commit(client.handle(), 1).ruling.admits());
            assert_eq!(client.table.overflows(), 1);
        }
    }
}
