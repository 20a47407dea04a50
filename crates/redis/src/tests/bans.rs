//! The list of bans that machines follow.

use std::collections::HashSet;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Ban;

use super::START;
use super::server::Server;
use crate::name::zone_key;
use crate::script::Reader;
use crate::{BanChange, BanNews, Digest};

fn ban(secs: u64) -> Ban {
    Ban { ends_in: Nanos::from_secs(secs), retry: Nanos::from_secs(secs + 5) }
}

fn key(number: u32) -> Digest {
    Digest::of(&number.to_le_bytes())
}

impl Server {
    fn change(&mut self, number: u32, change: BanChange, secs: u64) {
        self.run(&change.call(b"lt:", b"zone", key(number)), START + Nanos::from_secs(secs), Nanos(u64::MAX));
    }

    fn news(&mut self, cursor: u64, secs: u64) -> BanNews {
        let reply = self.run(&BanNews::call(b"lt:", b"zone", cursor), START + Nanos::from_secs(secs), Nanos(u64::MAX));
        BanNews::decode(Reader(&reply)).unwrap()
    }
}

#[test]
fn each_change_is_read_once_with_the_time_that_is_left() {
    let mut server = Server::start();
    server.change(1, BanChange::Start(ban(600)), 0);
    let first = server.news(0, 100);
    assert_eq!(first.bans, [(key(1), Some(ban(500)))]);
    assert_eq!(server.news(first.cursor, 100).bans, []);
    server.change(1, BanChange::Lift, 100);
    assert_eq!(server.news(first.cursor, 101).bans, [(key(1), None)]);
}

#[test]
fn a_running_ban_is_replaced_only_by_an_imposed_one() {
    let mut server = Server::start();
    server.change(1, BanChange::Start(ban(600)), 0);
    server.change(1, BanChange::Start(ban(600)), 100);
    assert_eq!(server.news(0, 100).bans, [(key(1), Some(ban(500)))]);
    server.change(1, BanChange::Impose(ban(30)), 100);
    assert_eq!(server.news(0, 100).bans, [(key(1), Some(ban(30)))]);
    server.change(1, BanChange::Start(ban(600)), 130);
    assert_eq!(server.news(0, 130).bans, [(key(1), Some(ban(600)))]);
}

#[test]
fn bans_made_in_one_microsecond_are_all_read_across_pages() {
    let mut server = Server::start();
    (0..600).for_each(|number| server.change(number, BanChange::Start(ban(600)), 0));
    let first = server.news(0, 0);
    let second = server.news(first.cursor, 0);
    assert_eq!((first.has_more, second.has_more), (true, false));
    assert_eq!(first.bans.iter().chain(&second.bans).map(|(digest, _)| digest).collect::<HashSet<_>>().len(), 600);
}

#[test]
fn a_cursor_from_a_store_whose_clock_was_ahead_starts_over() {
    let mut server = Server::start();
    server.change(1, BanChange::Start(ban(600)), 1000);
    let cursor = server.news(0, 1000).cursor;
    server.clear();
    server.change(2, BanChange::Start(ban(600)), 0);
    assert_eq!(server.news(cursor, 0).bans, [(key(2), Some(ban(600)))]);
}

#[test]
fn ended_bans_do_not_pile_up_beside_a_long_one() {
    let mut server = Server::start();
    server.change(0, BanChange::Start(ban(86_400)), 0);
    (1..1000).for_each(|number| server.change(number, BanChange::Start(ban(40)), number.into()));
    let bans = server.news(0, 1000).bans;
    // A hundred still matter.
    assert!(bans.len() < 200, "{} are kept", bans.len());
    assert!(bans.contains(&(key(0), Some(ban(85_400)))));
    assert_eq!(server.news(0, 86_460).bans, []);
}

#[test]
fn a_key_that_was_evicted_comes_back_with_an_expiry() {
    let mut server = Server::start();
    server.change(1, BanChange::Start(ban(600)), 0);
    server.command::<()>(&[b"DEL", &zone_key(b"lt:", b"zone", "ban-details")]);
    server.change(2, BanChange::Start(ban(10)), 0);
    assert!(server.news(0, 0).bans.contains(&(key(2), Some(ban(10)))));
}
