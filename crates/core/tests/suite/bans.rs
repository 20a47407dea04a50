//! Strikes, and the bans they earn.

use std::collections::HashSet;

use limit_traffic_core::internal::{Ban, BanPolicy};
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn enough_strikes_within_the_time_of_the_first_earn_a_ban(
        after in 1..8u64, within in window_millis(), steps in traffic(),
    ) {
        let policy = BanPolicy { duration: secs(60), after, within: millis(within) };
        let (mut client, mut strikes) = (Client::new(), Vec::new());
        for step in steps {
            client.wait(step.pause);
            if strikes.len() as u64 == after || strikes.first().is_some_and(|first| client.now.millis() >= first + within) {
                strikes.clear();
            }
            strikes.push(client.now.millis());
            prop_assert_eq!(policy.strike(client.handle()), strikes.len() as u64 == after);
        }
    }

    #[test]
    fn the_retry_time_of_a_ban_outlasts_both_it_and_the_limit(
        duration in 1..5000u64, retry in 1..10_000_000_000u64, offset in 0..1_000_000u64,
    ) {
        let mut client = Client { now: START + Nanos(offset), ..Client::new() };
        let limit_ends = client.now + Nanos(retry);
        Ban { ends_in: millis(duration), retry: Nanos(retry) }.start(client.handle()).unwrap();
        client.wait(Ban::of(client.handle()).unwrap().retry);
        prop_assert_eq!(Ban::of(client.handle()), None);
        prop_assert!(client.now >= limit_ends);
        prop_assert!(client.now <= limit_ends.max(START + millis(duration)) + millis(1));
    }
}

#[test]
fn further_tries_do_not_extend_a_ban() {
    let (ban, mut client) = (ban_for(secs(10)), Client::new());
    assert_eq!(Ban::of(client.handle()), None);
    assert_eq!(ban.start(client.handle()), Ok(true));
    client.wait(secs(10) - NANOSECOND);
    assert_eq!(ban.start(client.handle()), Ok(false));
    assert_eq!(Ban::of(client.handle()), Some(ban_for(NANOSECOND)));
    client.wait(NANOSECOND);
    assert_eq!(Ban::of(client.handle()), None);
    assert_eq!(ban.start(client.handle()), Ok(true));
}

#[test]
fn an_imposed_ban_replaces_a_longer_or_shorter_one() {
    let client = Client::new();
    for (time, is_new) in [(secs(10), true), (secs(100), false), (secs(1), false)] {
        assert_eq!(ban_for(time).impose(client.handle()), Ok(is_new));
        assert_eq!(Ban::of(client.handle()), Some(ban_for(time)));
    }
}

#[test]
fn lifting_ends_one_keys_ban_and_forgets_its_strikes() {
    let (policy, table) = (BanPolicy { duration: secs(60), after: 2, within: secs(60) }, table());
    let (pardoned, other) = (Client::of(&table, 1), Client::of(&table, 2));
    for client in [&pardoned, &other] {
        policy.strike(client.handle());
        ban_for(secs(60)).start(client.handle()).unwrap();
    }
    Ban::lift(pardoned.handle());
    assert_eq!((Ban::of(pardoned.handle()), policy.strike(pardoned.handle())), (None, false));
    assert_eq!((Ban::of(other.handle()), policy.strike(other.handle())), (Some(ban_for(secs(60))), true));
}

#[test]
fn the_list_names_each_key_that_is_still_banned_once_page_by_page() {
    let table = table();
    for number in 1..=100 {
        let client = Client::of(&table, number);
        client.request(&quota(1, "1h", Algorithm::Fixed));
        ban_for(secs(number)).start(client.handle()).unwrap();
    }
    Ban::lift(Client::of(&table, 100).handle());

    let now = START + secs(40);
    let pages = (0..table.cells()).step_by(1000).flat_map(|first| Ban::list(&table, first..first + 1000, now));
    let listed: Vec<_> = pages.map(|(key, ban)| (key, ban.ends_in)).collect();
    let expected: HashSet<_> = (41..100).map(|number| (Client::of(&table, number).key, secs(number - 40))).collect();
    assert_eq!((listed.len(), table.census(now).bans), (59, 59));
    assert_eq!(HashSet::from_iter(listed), expected);
}

#[test]
fn without_room_no_strike_counts_and_no_ban_starts() {
    let table = Table::new(128, SECRET).unwrap().on_full(OnFull::Reject);
    (0..8).for_each(|number| assert_eq!(ban_for(secs(60)).start(Client::of(&table, number).handle()), Ok(true)));
    let late = Client::of(&table, 8);
    assert!(!BanPolicy { duration: secs(60), after: 2, within: secs(60) }.strike(late.handle()));
    assert_eq!(ban_for(secs(60)).start(late.handle()), Err(Full));
}

#[test]
fn retry_after_for_a_ban_as_long_as_the_limits_refusal_outlasts_that() {
    let client = Client { now: START + Nanos(500_000), ..Client::new() };
    let limit_ends = client.now + secs(1);
    ban_for(secs(1)).start(client.handle()).unwrap();
    assert!(client.now + secs(Ban::of(client.handle()).unwrap().retry.ceil_secs()) >= limit_ends);
}

#[test]
fn a_ban_never_says_that_it_is_longer_than_it_is() {
    let client = Client { now: START + Nanos(300_000), ..Client::new() };
    ban_for(secs(600)).start(client.handle()).unwrap();
    assert_eq!(Ban::of(client.handle()).unwrap().retry.ceil_secs(), 600);
}
