//! What each quota algorithm admits, against models that keep every request.

use std::collections::BTreeMap;

use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

/// Counts by window number. Windows follow each other from `origin`.
struct Windows {
    length: Nanos,
    origin: Nanos,
    counts: BTreeMap<u64, u64>,
}

impl Windows {
    fn new(length: Nanos, origin: Nanos) -> Self {
        Self { length, origin, counts: BTreeMap::new() }
    }

    fn opening_at(length: Nanos, now: Nanos) -> Self {
        Self::new(length, millis(now.millis()))
    }

    fn number(&self, now: Nanos) -> u64 {
        (now - self.origin).0 / self.length.0
    }

    fn count(&self, now: Nanos) -> u64 {
        self.counts.get(&self.number(now)).copied().unwrap_or(0)
    }

    fn previous(&self, now: Nanos) -> u64 {
        if self.number(now) == 0 { 0 } else { self.count(now - self.length) }
    }

    fn elapsed_millis(&self, now: Nanos) -> u64 {
        (now - self.origin).millis() % self.length.millis()
    }

    /// Charges the window of `now` if the client is admitted, as it must be if and only if `cost` fits.
    fn expect(&mut self, admission: Admission, now: Nanos, cost: u64, room: u64) {
        assert_eq!(admission.admits(), cost.max(1) <= room, "cost {cost} with room for {room}");
        if admission.admits() {
            *self.counts.entry(self.number(now)).or_default() += cost;
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_fixed_window_opens_at_the_first_charge_and_admits_exactly_the_limit(
        limit in 0..30u64, window in window_millis(), steps in traffic(),
    ) {
        let (quota, mut client) = (quota(limit, &format!("{window}ms"), Algorithm::Fixed), Client::new());
        let mut model = Windows::opening_at(millis(window), client.now);
        for Step { pause, cost } in steps {
            client.wait(pause);
            if model.count(client.now) == 0 {
                model = Windows::opening_at(millis(window), client.now);
            }
            model.expect(client.spend(&quota, cost).ruling, client.now, cost, limit - model.count(client.now));
        }
    }

    #[test]
    fn an_aligned_window_is_a_multiple_from_the_epoch_and_admits_exactly_the_limit(
        limit in 0..30u64, window in window_millis(), boot in 0..4_000_000_000_000u64, steps in traffic(),
    ) {
        let quota = quota(limit, &format!("{window}ms"), Algorithm::Aligned);
        let mut client = Client { boot: millis(boot), ..Client::new() };
        let mut model = Windows::new(millis(window), Nanos::ZERO);
        for Step { pause, cost } in steps {
            client.wait(pause);
            model.expect(client.spend(&quota, cost).ruling, client.unix(), cost, limit - model.count(client.unix()));
        }
    }

    /// The algorithm takes the previous window's requests to have been spread evenly. At worst they
    /// all came at its end, so a span of one window holds at most the limit plus the share of them
    /// that no longer counts: the previous count times the elapsed part of the current window.
    #[test]
    fn a_sliding_window_counts_the_overlap_and_keeps_its_error_bound(
        limit in 1..30u64, window in window_millis(), steps in traffic(),
    ) {
        let (quota, mut client) = (quota(limit, &format!("{window}ms"), Algorithm::Sliding), Client::new());
        let (mut model, mut admissions) = (Windows::opening_at(millis(window), client.now), Vec::new());
        for Step { pause, cost } in steps {
            client.wait(pause);
            let now = client.now;
            if model.count(now) + model.previous(now) == 0 {
                model = Windows::opening_at(millis(window), now);
            }
            let (previous, elapsed) = (model.previous(now), model.elapsed_millis(now));
            let overlap = (previous * (window - elapsed)).div_ceil(window);
            let admission = client.spend(&quota, cost).ruling;
            model.expect(admission, now, cost, limit - model.count(now) - overlap);

            admissions.extend(admission.admits().then_some(Admitted { at: now, units: cost }));
            let in_span = admitted_in(&admissions, millis(window), now);
            prop_assert!(in_span <= limit + previous * elapsed / window);
            prop_assert!(in_span < 2 * limit);
        }
    }

    #[test]
    fn a_log_never_holds_more_than_the_limit_in_any_span_and_refuses_only_then(
        limit in 0..30u64, window in window_millis(), steps in traffic(),
    ) {
        let (quota, mut client) = (quota(limit, &format!("{window}ms"), Algorithm::Log), Client::new());
        let (window, mut admissions) = (millis(window), Vec::new());
        for step in steps {
            client.wait(step.pause);
            if client.request(&quota).admits() {
                admissions.push(Admitted { at: client.now, units: 1 });
                prop_assert!(admitted_in(&admissions, window, client.now) <= limit);
            } else {
                // Moments are rounded up to a microsecond.
                prop_assert!(admitted_in(&admissions, window + Nanos(999), client.now) >= limit);
            }
        }
    }
}

#[test]
fn a_sliding_window_reaches_its_error_bound() {
    let (quota, mut client) = (quota(100, "100s", Algorithm::Sliding), Client::new());
    client.request(&quota);
    client.wait(secs(100) - NANOSECOND);
    assert_eq!(client.drain(&quota), 99);
    client.wait(secs(99) + NANOSECOND);
    assert_eq!(client.drain(&quota), 99);
}

#[test]
fn the_longest_log_stays_exact_over_many_laps_of_its_ring() {
    let (quota, mut client) = (quota(1000, "1s", Algorithm::Log), Client::new());
    for tick in 0..20_000 {
        assert_eq!(client.request(&quota).admits(), tick % 2000 < 1000, "tick {tick}");
        client.wait(Nanos(500_000));
    }
}

#[test]
fn changing_the_limit_keeps_what_was_used() {
    for algorithm in ALGORITHMS {
        let client = Client::new();
        let admitted = [5, 3, 8].map(|limit| client.drain(&quota(limit, "1h", algorithm)));
        assert_eq!(admitted, [5, 0, 3], "{algorithm:?}");
    }
}

#[test]
fn another_key_window_or_algorithm_counts_apart() {
    let table = table();
    for client in [Client::of(&table, 1), Client::of(&table, 2)] {
        for algorithm in ALGORITHMS {
            assert_eq!(["1m", "1h", "60m"].map(|window| client.drain(&quota(5, window, algorithm))), [5, 5, 0]);
        }
    }
}

#[test]
fn limits_end_at_fifty_billion_and_a_thousand_for_a_log() {
    let window = Period::parse("1y").unwrap();
    for (algorithm, most) in ALGORITHMS.into_iter().zip([50_000_000_000, 50_000_000_000, 50_000_000_000, 1000]) {
        assert!(Quota::new(most, window, algorithm).is_some());
        assert!(Quota::new(most + 1, window, algorithm).is_none());
    }
}

#[test]
fn the_highest_limit_is_counted_to_the_unit() {
    for algorithm in [Algorithm::Fixed, Algorithm::Aligned, Algorithm::Sliding] {
        let (quota, client) = (quota(50_000_000_000, "1y", algorithm), Client::new());
        assert_eq!(client.spend(&quota, 49_999_999_997).ruling, Admission::PASS);
        assert_eq!(client.drain(&quota), 3, "{algorithm:?}");
    }
}

#[test]
fn a_fixed_window_never_resets_later_than_its_length() {
    let by_a_lagging_clock = Usage { count: 1, ends_in: secs(60) + millis(3), earlier: 0 };
    assert_eq!(quota(5, "1m", Algorithm::Fixed).allowance(by_a_lagging_clock, 1).unwrap().reset, Some(secs(60)));
}
