//! The quotas that keep a key in several cells, and windows that end during a race.

use std::sync::Arc;

use limit_traffic_core::*;
use loom::sync::Mutex;

use crate::support::*;

const BOUNDARY: Nanos = Nanos::from_secs(1010);
const JUST_BEFORE: Nanos = Nanos(BOUNDARY.0 - 1);

/// A clock that one thread moves on while another reads it.
#[derive(Clone)]
struct Turning(Arc<Mutex<Nanos>>);

impl Clock for Turning {
    fn now(&self) -> Nanos {
        *self.0.lock().unwrap()
    }

    fn unix(&self) -> Nanos {
        self.now()
    }
}

#[test]
fn two_first_requests_share_one_window() {
    for algorithm in [Algorithm::Sliding, Algorithm::Log] {
        explore(3, move || {
            let (table, limit) = (table(16), quota(1, algorithm));
            let admitted = race(&table, [NOW, NOW + Nanos::SECOND], move |table, now| admits(table, limit, KEY, now));
            assert_eq!(how_many(&admitted), 1);
        });
    }
}

#[test]
fn requests_on_both_sides_of_a_sliding_boundary_do_not_both_get_the_last_unit() {
    explore(4, || {
        let (table, limit) = (table(16), quota(2, Algorithm::Sliding));
        admits(&table, limit, KEY, NOW);
        let admitted =
            how_many(&race(&table, [JUST_BEFORE, BOUNDARY], move |table, now| admits(table, limit, KEY, now)));
        assert!(admitted <= 1);
        let usage = usage(&table, limit, KEY, BOUNDARY);
        assert_eq!(usage.count + usage.earlier, 1 + admitted);
    });
}

#[test]
fn a_late_refund_never_reaches_the_window_that_is_opening() {
    for algorithm in [Algorithm::Fixed, Algorithm::Sliding, Algorithm::Log] {
        explore(4, move || {
            let (table, limit) = (table(16), quota(2, algorithm));
            let receipt = limit.commit(handle(&table, KEY, &NOW), 1).receipt;
            let clock = Turning(Arc::new(Mutex::new(JUST_BEFORE)));
            race(&table, [(Some(receipt), clock.clone()), (None, clock)], move |table, (receipt, clock)| {
                if let Some(receipt) = receipt {
                    limit.undo(handle(table, KEY, &clock), receipt);
                } else {
                    *clock.0.lock().unwrap() = BOUNDARY;
                    assert!(admits(table, limit, KEY, BOUNDARY));
                }
            });
            assert_eq!(usage(&table, limit, KEY, BOUNDARY).count, 1, "{algorithm:?}");
        });
    }
}

#[test]
fn racing_pushes_fill_a_log_exactly_and_each_stays_for_its_whole_window() {
    for room in [1, 2] {
        explore(3, move || {
            let (table, limit) = (table(16), quota(1 + room, Algorithm::Log));
            admits(&table, limit, KEY, NOW);
            let moments = [NOW + Nanos::from_secs(1), NOW + Nanos::from_secs(2)];
            assert_eq!(how_many(&race(&table, moments, move |table, now| admits(table, limit, KEY, now))), room);
            assert_eq!([JUST_BEFORE, BOUNDARY].map(|now| usage(&table, limit, KEY, now).count), [1 + room, room]);
        });
    }
}

#[test]
fn racing_values_are_each_counted_once_and_never_past_the_limit() {
    let sending = |value, limit| {
        let quota = Quota::try_new(limit, "10s".parse().unwrap(), Algorithm::Fixed).unwrap();
        internal::Limit::Quota(quota.counting_values().for_value(Key::from_bits(value)))
    };
    for (values, limit, admitted) in [([1, 1], 3, 2), ([1, 2], 2, 1)] {
        explore(2, move || {
            let table = table(32);
            admits(&table, sending(9, limit), KEY, NOW);
            let results = race(&table, values, move |table, value| admits(table, sending(value, limit), KEY, NOW));
            assert_eq!((how_many(&results), usage(&table, sending(0, limit), KEY, NOW).count), (admitted, 2));
        });
    }
}
