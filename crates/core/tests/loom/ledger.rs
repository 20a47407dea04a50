//! Noting concurrency slots, and reaping those of the dead.

use limit_traffic_core::internal::{Ledger, Owner};
use limit_traffic_core::*;

use crate::support::*;

const DEAD: u64 = 1;

fn with_ledger() -> Table {
    table(2).with_ledger(Some(Ledger::new().unwrap()))
}

fn joined(table: &Table, owner: u64) -> Table {
    let table = table.clone();
    table.ledger().unwrap().join(Owner::new(owner).unwrap());
    table
}

fn take(table: &Table) -> Receipt {
    let outcome = slots(9).commit(account(table, KEY, &NOW), 1);
    assert_eq!(outcome.ruling, Ruling::PASS);
    outcome.receipt
}

fn reap(table: &Table, dead: u64) -> usize {
    table.ledger().unwrap().reap(table, |owner| owner.get() == dead)
}

fn held(table: &Table) -> u64 {
    usage(table, slots(9), KEY, NOW).count
}

#[test]
fn two_workers_take_different_pages_and_each_is_reaped_alone() {
    explore(3, || {
        let table = with_ledger();
        race(&table, [1, 2], |table, owner| take(&joined(table, owner)));
        let reaper = joined(&table, 3);
        assert_eq!([(reap(&reaper, 1), held(&table)), (reap(&reaper, 2), held(&table))], [(1, 1), (1, 0)]);
    });
}

#[test]
fn two_reapers_release_each_slot_of_the_dead_once() {
    explore(4, || {
        let table = with_ledger();
        let dead = joined(&table, DEAD);
        take(&dead);
        take(&dead);
        take(&joined(&table, 4));
        let released = race(&table, [2, 3], |table, owner| reap(&joined(table, owner), DEAD));
        assert_eq!((released[0] + released[1], held(&table)), (2, 1));
    });
}

#[test]
fn a_worker_that_takes_and_releases_during_a_reaping_keeps_its_own() {
    explore(4, || {
        let table = with_ledger();
        take(&joined(&table, DEAD));
        race(&table, [2, 3], |table, owner| {
            let table = joined(table, owner);
            if owner == 2 {
                assert_eq!(reap(&table, DEAD), 1);
            } else {
                let first = take(&table);
                take(&table);
                slots(9).undo(account(&table, KEY, &NOW), first);
            }
        });
        assert_eq!(held(&table), 1);
        assert_eq!((reap(&joined(&table, 2), 3), held(&table)), (1, 0));
    });
}
