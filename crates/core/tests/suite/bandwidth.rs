//! Responses that share a rate of bytes, on a given clock.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Bandwidth, Lane};
use proptest::prelude::*;

use crate::support::*;

/// When each of `count` downloads of `size` bytes sends its last. Each is woken `late`.
fn download(client: &mut Client, bandwidth: Bandwidth, count: usize, size: u64, late: Nanos) -> Vec<Nanos> {
    let reserve = |client: &Client, lane, left: u64| {
        let turn = bandwidth.turn(client.handle(), client.now - START).min(left);
        (bandwidth.reserve(client.handle(), turn, lane).unwrap(), left - turn)
    };
    let (mut waiting, mut ends): (Vec<_>, _) =
        ((0..count).map(|_| reserve(client, Lane::First, size)).collect(), vec![]);
    while let Some(next) = (0..waiting.len()).min_by_key(|index| waiting[*index].0) {
        let (due, left) = waiting.remove(next);
        client.now = if due > client.now { due + late } else { client.now };
        match left {
            0 => ends.push(client.now - START),
            _ => waiting.push(reserve(client, Lane::Next, left)),
        }
    }
    ends
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn any_number_of_downloads_share_the_rate_and_end_together(
        shift in 10..33u32, count in 1..=200usize, late in 0..20u64,
    ) {
        // It takes ten seconds, or longer where turns are a tenth of one.
        let rate = 1u64 << shift;
        let size = (10 * rate).max(10_000 * 4096.min(rate / 10)) / count as u64;
        let expected = (count as u64 * size) as f64 / rate as f64 * 1e9;
        let ends = download(&mut Client::new(), Bandwidth::new(rate, 0), count, size, millis(late));
        let (first, last) = (ends[0].0 as f64, ends[count - 1].0 as f64);
        prop_assert!((last - expected).abs() < 0.01 * expected + 5e7, "{last} for {expected}");
        prop_assert!(last - first < 0.1 * expected, "from {first} to {last}");
    }
}

#[test]
fn an_idle_key_gets_its_burst_at_once_and_earns_it_back_at_the_rate() {
    let (bandwidth, mut client) = (Bandwidth::new(1000, 5000), Client::new());
    let at_once = |client: &Client| {
        (0..).take_while(|_| bandwidth.reserve(client.handle(), 1000, Lane::First).unwrap() < client.now).count()
    };
    assert_eq!(at_once(&client), 5);
    client.wait(secs(3));
    assert_eq!(at_once(&client), 2);
    client.wait(secs(600));
    assert_eq!(at_once(&client), 5);
}

#[test]
fn small_responses_wait_only_for_each_other_and_delay_the_large_ones() {
    let (bandwidth, client) = (Bandwidth::new(1000, 0), Client::new());
    let wait = |bytes, lane| bandwidth.reserve(client.handle(), bytes, lane).unwrap() - START;
    assert_eq!([wait(9000, Lane::First), wait(100, Lane::Small), wait(100, Lane::Small)], [0, 0, 100].map(millis));
    assert_eq!(wait(100, Lane::First), millis(9200));
}

#[test]
fn a_small_response_does_not_wait_for_the_beginnings_of_those_of_unknown_length() {
    let (bandwidth, client) = (Bandwidth::new(1000, 0), Client::new());
    let wait = |bytes, lane| bandwidth.reserve(client.handle(), bytes, lane).unwrap() - START;
    assert_eq!([wait(9000, Lane::First), wait(2000, Lane::SmallSoFar), wait(100, Lane::Small)], [0, 0, 0].map(millis));
    assert_eq!([wait(100, Lane::SmallSoFar), wait(100, Lane::First)], [2100, 11_200].map(millis));
}

#[test]
fn unused_bytes_come_back_and_a_reset_leaves_no_debt() {
    let (bandwidth, client) = (Bandwidth::new(1000, 0), Client::new());
    bandwidth.reserve(client.handle(), 3000, Lane::First).unwrap();
    bandwidth.refund(client.handle(), 1000);
    assert_eq!(Bandwidth::debt(client.handle()), secs(2));
    Bandwidth::reset(client.handle());
    assert_eq!(Bandwidth::debt(client.handle()), Nanos::ZERO);
}
