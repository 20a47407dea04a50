//! Responses that share a rate of bytes, on a given clock.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Bandwidth, Lane};
use proptest::prelude::*;

use crate::support::*;

/// When each of `count` downloads of `turns` turns sends its last. Each is woken `late`.
fn download(client: &mut Client, bandwidth: Bandwidth, count: usize, turns: u64, late: Nanos) -> Vec<Nanos> {
    let reserve = |client: &Client, lane| bandwidth.reserve(client.handle(), bandwidth.turn(), lane).unwrap();
    let (mut waiting, mut ends): (Vec<_>, _) =
        ((0..count).map(|_| (reserve(client, Lane::First), turns)).collect(), vec![]);
    while let Some(next) = (0..waiting.len()).min_by_key(|index| waiting[*index].0) {
        let (due, left) = waiting.swap_remove(next);
        client.now = if due > client.now { due + late } else { client.now };
        match left {
            1 => ends.push(client.now - START),
            _ => waiting.push((reserve(client, Lane::Next), left - 1)),
        }
    }
    ends
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn any_number_of_downloads_share_the_rate_and_end_together(
        shift in 10..36u32, count in 1..40usize, late in 0..30u64,
    ) {
        let (rate, turns) = (1u64 << shift, 20_000 / count as u64);
        let bandwidth = Bandwidth::new(rate, 0);
        let expected = (count as u64 * turns * bandwidth.turn()) as f64 / rate as f64 * 1e9;
        for end in download(&mut Client::new(), bandwidth, count, turns, millis(late)) {
            prop_assert!((end.0 as f64 - expected).abs() < 0.005 * expected + 3e7, "{end:?} for {expected}");
        }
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
fn unused_bytes_come_back_and_a_reset_leaves_no_debt() {
    let (bandwidth, client) = (Bandwidth::new(1000, 0), Client::new());
    bandwidth.reserve(client.handle(), 3000, Lane::First).unwrap();
    bandwidth.refund(client.handle(), 1000);
    assert_eq!(Bandwidth::debt(client.handle()), secs(2));
    Bandwidth::reset(client.handle());
    assert_eq!(Bandwidth::debt(client.handle()), Nanos::ZERO);
}
