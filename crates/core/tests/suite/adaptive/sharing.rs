//! One estimate under races, lost reports and more requests than a round can count.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use limit_traffic_core::internal::{Bounds, Estimates, Sample};
use limit_traffic_core::{Key, Nanos};

use super::random::Random;
use crate::support::{START, millis};

const KEY: Key = Key::from_bits(1);
const WIDE: Bounds = Bounds { floor: 1, ceiling: 1_000_000 };

/// Fills every slot and turns one more request away, `times` times over.
fn serve(estimates: &Estimates, mut now: Nanos, latency: Nanos, times: usize) {
    for _ in 0..times {
        let probes: Vec<_> = (1..=estimates.max(KEY, WIDE)).map(|nth| estimates.begin(KEY, WIDE, nth, &now)).collect();
        estimates.note_full(KEY, &now);
        now = now + latency;
        probes.into_iter().for_each(|probe| estimates.end(KEY, WIDE, probe, Sample::Answered, &now));
    }
}

#[test]
fn racing_threads_keep_an_estimate_within_its_bounds() {
    let bounds = Bounds { floor: 4, ceiling: 60 };
    let (estimates, time) = (Estimates::new(1).unwrap(), AtomicU64::new(START.0));
    let race = |seed| {
        let (mut random, mut seen) = (Random(seed), BTreeSet::new());
        for _ in 0..50_000 {
            let began = Nanos(time.fetch_add(millis(1).0, Relaxed));
            let probe = estimates.begin(KEY, bounds, estimates.max(KEY, bounds), &began);
            estimates.note_full(KEY, &began);
            // Reading with wider bounds shows what is stored, which the real ones would hide.
            seen.insert(estimates.max(KEY, WIDE));
            let is_outage = (began - START).millis() / 10_000 % 4 == 3;
            let sample = match random.bits() % 50 {
                0 => continue,
                1 => Sample::Void,
                2 => Sample::Abandoned,
                _ if is_outage => Sample::Overloaded,
                _ => Sample::Answered,
            };
            estimates.end(KEY, bounds, probe, sample, &(began + millis(5 + random.bits() % 5)));
        }
        seen
    };
    let seen: BTreeSet<u64> = thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || race(seed)));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(seen.iter().all(|max| (bounds.floor..=bounds.ceiling).contains(max)), "{seen:?}");
    assert!(seen.len() > 2, "the estimate hardly moved: {seen:?}");
}

#[test]
fn a_lull_after_a_killed_worker_does_not_freeze_the_estimate() {
    let estimates = Estimates::new(1).unwrap();
    for nth in 1..=30 {
        estimates.begin(KEY, WIDE, nth, &START);
    }
    let next_day = START + Nanos::from_secs(86_400);
    serve(&estimates, next_day, millis(100), 100);
    assert!(estimates.max(KEY, WIDE) > 32);
}

#[test]
fn a_round_ends_early_rather_than_overflow_its_counts() {
    let estimates = Estimates::new(1).unwrap();
    let first = estimates.max(KEY, WIDE);
    for _ in 0..600_000 {
        let probe = estimates.begin(KEY, WIDE, first, &START);
        estimates.end(KEY, WIDE, probe, Sample::Overloaded, &(START + millis(1)));
    }
    assert_eq!(estimates.max(KEY, WIDE), first / 2);
}
