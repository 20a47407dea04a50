//! Quotas that count different values, against a plain set of them.

use std::collections::HashSet;

use limit_traffic_core::internal::Limit;
use limit_traffic_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::support::*;

fn sending(value: u64, limit: u64, algorithm: Algorithm) -> Limit {
    let quota = Quota::try_new(limit, "10s".parse().unwrap(), algorithm).unwrap();
    Limit::Quota(quota.counting_values().for_value(Key::from_bits(value)))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_window_admits_the_first_values_and_no_others(
        limit in 0..5u64, is_aligned: bool, steps in vec((0..7u64, 0..3u64, 0..10u8), 1..80),
    ) {
        let algorithm = if is_aligned { Algorithm::Aligned } else { Algorithm::Fixed };
        let (mut client, mut seen, mut end) = (Client::new(), HashSet::new(), Nanos::ZERO);
        for (value, pause, action) in steps {
            client.wait(secs(pause));
            let quota = sending(value, limit, algorithm);
            if action == 0 {
                quota.reset(client.handle());
            }
            if action == 0 || client.now >= end {
                seen.clear();
            }
            let (is_new, outcome) = (!seen.contains(&value), client.spend(&quota, 1));
            if seen.is_empty() {
                end = client.now + outcome.usage.ends_in;
            }
            prop_assert_eq!(outcome.ruling.admits(), !is_new || (seen.len() as u64) < limit);
            prop_assert_eq!(outcome.usage.count, seen.len() as u64 - u64::from(!is_new));
            prop_assert_eq!(outcome.receipt.units, u64::from(is_new && outcome.ruling.admits()));
            if action == 1 {
                quota.undo(client.handle(), outcome.receipt);
            } else if outcome.ruling.admits() {
                seen.insert(value);
            }
        }
    }
}

#[test]
fn a_known_value_is_free_even_when_the_limit_has_been_lowered() {
    let client = Client::new();
    (1..=3).for_each(|value| assert!(client.request(&sending(value, 3, Algorithm::Fixed)).admits()));
    assert_eq!([2, 4].map(|value| client.request(&sending(value, 1, Algorithm::Fixed)).admits()), [true, false]);
}

#[test]
fn values_and_requests_are_counted_apart() {
    let client = Client::new();
    assert!(client.request(&quota(1, "10s", Algorithm::Fixed)).admits());
    assert!(client.request(&sending(1, 1, Algorithm::Fixed)).admits());
}
