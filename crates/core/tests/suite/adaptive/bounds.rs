//! An estimate at its floor and its ceiling.

use limit_traffic_core::internal::{Bounds, Estimates, Sample};
use limit_traffic_core::{Key, Nanos};

use crate::support::{START, millis};

const KEY: Key = Key::from_bits(1);

struct Proxy {
    estimates: Estimates,
    bounds: Bounds,
    now: Nanos,
}

impl Proxy {
    fn new(floor: u64, ceiling: u64) -> Self {
        Self { estimates: Estimates::new(1).unwrap(), bounds: Bounds { floor, ceiling }, now: START }
    }

    /// Serves as many requests as there are slots, with all slots busy, and gives the `max` after that.
    fn serve(&mut self, latency: Nanos, sample: Sample, turns_one_away: bool) -> u64 {
        let Self { estimates, bounds, now } = self;
        let max = estimates.max(KEY, *bounds);
        if turns_one_away {
            estimates.note_full(KEY, now);
        }
        let probes: Vec<_> = (0..max).map(|_| estimates.begin(KEY, *bounds, max, now)).collect();
        *now = *now + latency;
        probes.into_iter().for_each(|probe| estimates.end(KEY, *bounds, probe, sample, now));
        estimates.max(KEY, *bounds)
    }

    fn serve_many(&mut self, latency: Nanos, sample: Sample, turns_one_away: bool) -> Vec<u64> {
        (0..200).map(|_| self.serve(latency, sample, turns_one_away)).collect()
    }
}

#[test]
fn the_first_slow_round_at_the_ceiling_cuts_by_a_quarter_at_most() {
    let mut proxy = Proxy::new(1, 40);
    proxy.serve_many(millis(100), Sample::Answered, false);
    assert_eq!(proxy.serve_many(millis(100), Sample::Answered, true), [40; 200]);
    let first_cut = proxy.serve_many(millis(140), Sample::Answered, true).into_iter().find(|&max| max < 40);
    assert!(matches!(first_cut, Some(30..)), "{first_cut:?}");
}

#[test]
fn an_outage_takes_max_to_the_floor_and_it_comes_back_even_if_the_back_end_is_then_slower() {
    for latency in [100, 1_000].map(millis) {
        let mut proxy = Proxy::new(2, 40);
        proxy.serve_many(millis(100), Sample::Answered, true);
        assert_eq!(proxy.serve_many(millis(100), Sample::Overloaded, true).last(), Some(&2));
        let maxes = proxy.serve_many(latency, Sample::Answered, true);
        assert!(maxes.contains(&40), "{latency:?}: {maxes:?}");
    }
}
