//! Who makes way in a full table, shown on a table of one bucket.

use limit_traffic_core::internal::{Ban, Limit};
use limit_traffic_core::*;

use crate::support::*;

const CELLS: u64 = 8;

fn one_bucket(on_full: OnFull) -> Client {
    Client::of(&Table::new(128, SECRET).unwrap().on_full(on_full), 0)
}

fn once_in(seconds: u64) -> Limit {
    quota(1, &format!("{seconds}s"), Algorithm::Fixed)
}

/// Fills the table, and leaves the client as a key that is not in it.
fn fill(client: &mut Client, limit: &Limit) {
    (0..CELLS).for_each(|number| assert_eq!(client.numbered(number).request(limit), Admission::PASS));
    client.numbered(CELLS);
}

#[test]
fn the_expired_go_first_then_the_soonest_to_expire_then_the_refused_then_bans() {
    let mut client = one_bucket(OnFull::Evict);
    // Each key is named after the seconds that its record lasts.
    for banned in [20, 10] {
        ban_for(secs(banned)).start(client.numbered(banned).handle()).unwrap();
    }
    for refused in [40, 30] {
        client.numbered(refused).drain(&once_in(refused));
    }
    for ordinary in [60, 1, 70, 50] {
        client.numbered(ordinary).request(&once_in(ordinary));
    }
    client.wait(secs(1));

    let order = [1, 50, 60, 70, 30, 40, 10, 20];
    let mut left = order.to_vec();
    for newcomer in 0..CELLS {
        // A long ban is the last to go, so each newcomer stays.
        assert_eq!(ban_for(secs(1000)).start(client.numbered(100 + newcomer).handle()), Ok(true));
        assert_eq!(client.table.evictions(), newcomer);
        left.retain(|number| {
            let client = client.numbered(*number);
            // No quota is exceeded, so looking marks none as refused.
            Ban::of(client.handle()).is_some()
                || client.usage(&quota(9, &format!("{number}s"), Algorithm::Fixed)).count > 0
        });
        assert_eq!(left, order[newcomer as usize + 1..]);
    }
}

#[test]
fn a_key_is_no_longer_kept_as_refused_in_its_next_window() {
    let (mut client, short) = (one_bucket(OnFull::Evict), once_in(10));
    client.numbered(100).drain(&short);
    client.wait(secs(10));
    client.request(&short);
    fill(&mut client, &once_in(60));
    assert_eq!(client.numbered(100).usage(&short).count, 0);
}

#[test]
fn concurrency_slots_and_logs_are_never_evicted() {
    for pinned in [concurrency(1, 0, secs(1)), quota(1, "1m", Algorithm::Log)] {
        let mut client = one_bucket(OnFull::Evict);
        fill(&mut client, &pinned);
        assert_eq!(client.request(&once_in(3600)), Admission::Full);
        assert_eq!(ban_for(secs(3600)).start(client.handle()), Err(Full));
        (0..CELLS).for_each(|number| assert_eq!(client.numbered(number).usage(&pinned).count, 1));
    }
}

#[test]
fn a_new_key_in_a_full_table_meets_the_policy() {
    let refusal = Verdict::Refuse { by: 0, retry: None };
    for limit in each_kind(1).into_iter().chain([concurrency(1, 0, secs(1))]) {
        for (on_full, verdict, counted, evictions, overflows) in [
            (OnFull::Evict, Verdict::Pass, true, 1, 0),
            (OnFull::Reject, refusal, false, 0, 1),
            (OnFull::Allow, Verdict::Pass, false, 0, 1),
        ] {
            let mut client = one_bucket(on_full);
            fill(&mut client, &once_in(60));
            assert_eq!(client.decide(&[limit], 1), verdict, "{on_full:?} {limit:?}");
            assert_eq!((client.table.evictions(), client.table.overflows()), (evictions, overflows));
            assert_eq!(!limit.check(client.handle(), 1).ruling.admits(), counted);
        }
    }
}

#[test]
fn a_full_table_still_limits_its_keys_and_has_room_once_they_expire() {
    for on_full in [OnFull::Reject, OnFull::Allow] {
        let (limit, mut client) = (quota(3, "1m", Algorithm::Fixed), one_bucket(on_full));
        fill(&mut client, &limit);
        assert_eq!(client.numbered(0).drain(&limit), 2);
        client.wait(secs(60));
        assert_eq!(client.numbered(CELLS).drain(&limit), 3);
    }
}

#[test]
fn the_other_limits_are_charged_only_if_a_full_table_allows() {
    for (on_full, charged) in [(OnFull::Reject, 0), (OnFull::Allow, 1)] {
        let (limit, roomy, mut crowded) = (once_in(60), Client::new(), one_bucket(on_full));
        fill(&mut crowded, &limit);
        decide(&mut [&roomy, &crowded].map(|client| Check::new(&limit, &client.table, client.key)), &START);
        assert_eq!(roomy.usage(&limit).count, charged);
    }
}

#[test]
fn a_log_that_outgrows_the_table_keeps_what_it_has() {
    let (limit, client) = (quota(100, "1m", Algorithm::Log), one_bucket(OnFull::Reject));
    assert_eq!(client.drain(&limit), CELLS);
    assert_eq!((client.request(&limit), client.usage(&limit).count), (Admission::Full, CELLS));
}
