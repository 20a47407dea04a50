//! Requests in progress, and the ledger that knows whose they are.

use limit_traffic_core::internal::{Ledger, Owner};
use limit_traffic_core::*;
use proptest::prelude::*;

use crate::support::*;

#[test]
fn the_burst_waits_one_unit_for_each_max_ahead_of_it() {
    let (limit, client) = (concurrency(2, 8, secs(1)), Client::new());
    for wait in [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] {
        assert_eq!(client.request(&limit), Admission::Admit(secs(wait)));
    }
    assert_eq!(client.request(&limit), Admission::Refuse(Retry::Unknown));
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
                    prop_assert_eq!(outcome.ruling, Admission::Admit(secs(ahead / max)));
                    held.push(outcome.receipt);
                } else {
                    prop_assert!(!outcome.ruling.admits() && outcome.receipt.is_empty());
                }
            } else if let Some(receipt) = held.pop() {
                limit.undo(client.handle(), receipt);
            }
            prop_assert_eq!(client.usage(&limit).count, held.len() as u64);
        }
    }
}

/// One ledger as each of `N` workers sees it. They are owners 1 to `N`.
fn workers<const N: usize>() -> [Ledger; N] {
    let ledger = Ledger::new().unwrap();
    std::array::from_fn(|index| {
        let worker = ledger.clone();
        worker.join(Owner::new(index as u64 + 1).unwrap());
        worker
    })
}

fn reap(reaper: &Ledger, client: &Client, dead: u64) -> usize {
    reaper.reap(&client.table, |owner| owner.get() == dead)
}

#[test]
fn reaping_frees_once_what_the_dead_still_held_and_nothing_of_the_living() {
    let (client, [dead, living, reaper]) = (Client::new(), workers());
    let limit = |worker| Noted::new(worker, 2000);
    let receipts: Vec<_> = (0..1000).map(|_| client.spend(&limit(&dead), 1).receipt).collect();
    receipts.iter().step_by(4).for_each(|receipt| dead.release(client.handle(), *receipt));
    client.request(&limit(&living));
    client.request(&limit(&reaper));

    assert_eq!(reap(&reaper, &client, 1), 750);
    assert_eq!(reap(&living, &client, 1), 0);
    assert_eq!(client.usage(&limit(&living)).count, 2);
}

#[test]
fn a_worker_never_reaps_itself() {
    let (client, [worker]) = (Client::new(), workers());
    client.request(&Noted::new(&worker, 1));
    assert_eq!(reap(&worker, &client, 1), 0);
    assert_eq!(client.usage(&Noted::new(&worker, 1)).count, 1);
}

#[test]
fn releasing_a_slot_that_was_never_noted_leaves_the_noted_ones_in_the_ledger() {
    let (client, [dead, reaper]) = (Client::new(), workers());
    client.request(&Noted::new(&dead, 2));
    dead.release(client.handle(), client.spend(&concurrency(2, 0, secs(1)), 1).receipt);
    assert_eq!(reap(&reaper, &client, 1), 1);
}

#[test]
fn a_full_ledger_says_so_and_has_room_again_once_reaped() {
    let (client, [hoarder, other]) = (Client::new(), workers());
    let limit = |worker| Noted::new(worker, u64::MAX);
    let held = (0..2_000_000).take_while(|_| client.request(&limit(&hoarder)).admits()).count();
    assert_eq!(held, 1 << 20);
    assert_eq!(client.request(&limit(&other)), Admission::Full);
    assert_eq!(reap(&other, &client, 1), held);
    assert_eq!(client.request(&limit(&other)), Admission::PASS);
    assert_eq!(client.usage(&limit(&other)).count, 1);
}
