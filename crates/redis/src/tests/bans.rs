//! The list of bans that machines follow.

use std::collections::HashSet;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Ban;

use super::server::{START, Server};
use crate::name::zone_key;
use crate::script::Reader;
use crate::{BanChange, BanNews, BanWrite, BansWritten, Digest};

const LIFT: BanChange = BanChange::Lift { remaining: Nanos::ZERO };

fn ban(secs: u64) -> Ban {
    Ban { ends_in: Nanos::from_secs(secs), retry: Nanos::from_secs(secs + 5) }
}

fn key(number: u32) -> Digest {
    Digest::of(&number.to_le_bytes())
}

impl Server {
    fn change(&mut self, number: u32, change: BanChange, secs: u64) {
        self.change_made_at(number, change, secs, secs);
    }

    /// Returns the key's ban afterwards.
    fn change_made_at(&mut self, number: u32, change: BanChange, made: u64, secs: u64) -> Option<Ban> {
        let write = BanWrite { digest: key(number), change, age: Nanos::from_secs(secs - made) };
        let reply =
            self.run(&BanWrite::call(b"lt:", b"zone", &[write]), START + Nanos::from_secs(secs), Nanos(u64::MAX));
        BansWritten::decode(Reader(&reply), 1).unwrap().bans[0]
    }

    fn news(&mut self, cursor: u64, secs: u64) -> BanNews {
        let reply = self.run(&BanNews::call(b"lt:", b"zone", cursor), START + Nanos::from_secs(secs), Nanos(u64::MAX));
        BanNews::decode(Reader(&reply)).unwrap()
    }
}

#[test]
fn each_change_is_read_once_with_the_time_that_is_left() {
    let mut server = Server::start();
    server.change(2, BanChange::Start(ban(600)), 0);
    server.change(1, BanChange::Start(ban(600)), 1);
    let first = server.news(0, 100);
    assert_eq!(first.bans, [(key(2), Some(ban(500))), (key(1), Some(ban(501)))]);
    assert_eq!(server.news(first.cursor, 100).bans, []);
    server.change(1, LIFT, 100);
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
fn a_store_that_was_emptied_says_so_whatever_its_clock() {
    for secs in [0, 2000] {
        let mut server = Server::start();
        server.change(1, BanChange::Start(ban(6000)), 1000);
        let cursor = server.news(0, 1000).cursor;
        assert!(!server.news(cursor, 1000).has_lost_bans);
        server.clear();
        assert!(server.news(cursor, secs).has_lost_bans);
        server.change(2, BanChange::Start(ban(600)), secs);
        assert!(server.news(cursor, secs).has_lost_bans);
    }
}

#[test]
fn of_changes_that_arrive_late_the_one_made_last_stands() {
    let mut server = Server::start();
    server.change(1, BanChange::Impose(ban(600)), 100);
    assert_eq!(server.change_made_at(1, LIFT, 90, 200), Some(ban(500)));
    assert_eq!(server.change_made_at(1, BanChange::Impose(ban(900)), 150, 200), Some(ban(900)));
    assert_eq!(server.change_made_at(1, LIFT, 140, 200), Some(ban(900)));
    assert_eq!(server.change_made_at(1, LIFT, 160, 210), None);
    assert_eq!(server.change_made_at(1, BanChange::Start(ban(900)), 155, 220), None);
}

#[test]
fn a_restored_ban_yields_to_any_change() {
    let mut server = Server::start();
    let restore = BanChange::Restore { ban: ban(600), cursor: START.0 / 1000 };
    assert_eq!(server.change_made_at(1, restore, 100, 100), Some(ban(600)));
    assert_eq!(server.change_made_at(1, BanChange::Lift { remaining: Nanos::from_secs(600) }, 50, 110), None);
    assert_eq!(server.change_made_at(1, restore, 500, 500), None);
}

#[test]
fn a_ban_is_restored_over_an_older_one_that_a_stale_replica_has() {
    let mut server = Server::start();
    server.change(1, BanChange::Start(ban(1)), 0);
    let restore = BanChange::Restore { ban: ban(600), cursor: (START + Nanos::from_secs(10)).0 / 1000 };
    assert_eq!(server.change_made_at(1, restore, 20, 20), Some(ban(600)));
}

#[test]
fn a_change_that_a_stalled_store_finds_in_its_buffers_is_not_made() {
    let mut server = Server::start();
    let write = BanWrite { digest: key(1), change: BanChange::Impose(ban(600)), age: Nanos::ZERO };
    server.run(&BanWrite::call(b"lt:", b"zone", &[write]), START + Nanos::SECOND, START);
    assert_eq!(server.news(0, 1).bans, []);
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
