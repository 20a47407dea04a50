//! Requests in progress, and the ledger that knows whose they are.

use limit_traffic_core::internal::{Ledger, Owner};
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn the_burst_waits_one_unit_for_each_max_ahead_of_it() {
    let (limit, client) = (concurrency(2, 8, secs(1)), Client::new());
    for wait in [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] {
        assert_eq!(client.request(&limit), Ruling::Admit(secs(wait)));
    }
    assert_eq!(client.request(&limit), Ruling::Refuse(Retry::Unknown));
}

#[test]
fn a_max_of_zero_refuses_all_whatever_the_burst() {
    assert_eq!(Client::new().drain(&concurrency(0, 5, secs(1))), 0);
}

#[test]
fn a_check_releases_its_slot_once() {
    let (limits, client) = ([concurrency(5, 0, secs(1))], Client::new());
    client.request(&limits[0]);
    let mut checks = client.checks(&limits);
    decide(&mut checks, &client);
    checks[0].undo(&client);
    checks[0].undo(&client);
    assert_eq!(client.usage(&limits[0]).count, 1);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn slots_are_held_until_released_however_long_that_takes(
        max in 1..5u64, burst in 0..5u64, arrivals in prop::collection::vec(prop::bool::weighted(0.6), 1..100),
    ) {
        let (limit, mut client, mut held) = (concurrency(max, burst, secs(1)), Client::new(), Vec::new());
        for arrives in arrivals {
            client.wait(secs(86_400));
            if arrives {
                let (ahead, outcome) = (held.len() as u64, client.spend(&limit, 7));
                if ahead < max + burst {
                    prop_assert_eq!(outcome.ruling, Ruling::Admit(secs(ahead / max)));
                    held.push(outcome.receipt);
                } else {
                    prop_assert!(!outcome.ruling.admits() && outcome.receipt.is_empty());
                }
            } else if let Some(receipt) = held.pop() {
                limit.undo(client.account(), receipt);
            }
            prop_assert_eq!(client.usage(&limit).count, held.len() as u64);
        }
    }
}

/// The same client as each of `N` workers sees it. They are owners 1 to `N`.
fn workers<const N: usize>() -> [Client; N] {
    let table = table().with_ledger(Some(Ledger::new().unwrap()));
    std::array::from_fn(|index| {
        let worker = Client::of(&table, 0);
        worker.table.ledger().unwrap().join(Owner::new(index as u64 + 1).unwrap());
        worker
    })
}

fn reap(reaper: &Client, dead: u64) -> usize {
    reaper.table.ledger().unwrap().reap(&reaper.table, |owner| owner.get() == dead)
}

#[test]
fn reaping_frees_once_what_the_dead_still_held_and_nothing_of_the_living() {
    let (limit, [dead, living, reaper]) = (concurrency(2000, 0, secs(1)), workers());
    let receipts: Vec<_> = (0..1000).map(|_| dead.spend(&limit, 1).receipt).collect();
    receipts.iter().step_by(4).for_each(|receipt| limit.undo(dead.account(), *receipt));
    living.request(&limit);
    reaper.request(&limit);

    assert_eq!(reap(&reaper, 1), 750);
    assert_eq!(reap(&living, 1), 0);
    assert_eq!(living.usage(&limit).count, 2);
}

#[test]
fn a_worker_never_reaps_itself() {
    let (limit, [worker]) = (concurrency(1, 0, secs(1)), workers());
    worker.request(&limit);
    assert_eq!(reap(&worker, 1), 0);
    assert_eq!(worker.usage(&limit).count, 1);
}

#[test]
fn a_full_ledger_says_so_and_has_room_again_once_reaped() {
    let (limit, [hoarder, other]) = (concurrency(u64::MAX, 0, secs(1)), workers());
    let held = (0..2_000_000).take_while(|_| hoarder.request(&limit).admits()).count();
    assert_eq!(held, 1 << 20);
    assert_eq!(other.request(&limit), Ruling::Full);
    assert_eq!(reap(&other, 1), held);
    assert_eq!(other.request(&limit), Ruling::PASS);
    assert_eq!(other.usage(&limit).count, 1);
}
