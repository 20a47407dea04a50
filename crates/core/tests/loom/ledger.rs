//! Noting concurrency slots, and reaping those of the dead.

use limit_traffic_core::internal::{Ledger, Owner};
use limit_traffic_core::*;

use crate::support::*;

const DEAD: u64 = 1;

/// A process's view of a table and its ledger.
#[derive(Clone)]
struct Worker {
    table: Table,
    ledger: Ledger,
}

impl Worker {
    fn new() -> Self {
        Self { table: table(2), ledger: Ledger::new().unwrap() }
    }
}

fn joined(master: &Worker, owner: u64) -> Worker {
    let worker = master.clone();
    worker.ledger.join(Owner::new(owner).unwrap());
    worker
}

fn take(worker: &Worker) -> Receipt {
    let limit = ConcurrencyLimit::new(9, 0, Nanos::SECOND);
    let outcome = worker.ledger.take_slot(&limit, handle(&worker.table, KEY, &NOW));
    assert_eq!(outcome.ruling, Admission::PASS);
    outcome.receipt
}

fn reap(worker: &Worker, dead: u64) -> usize {
    worker.ledger.reap(&worker.table, |owner| owner.get() == dead)
}

fn held(worker: &Worker) -> u64 {
    usage(&worker.table, slots(9), KEY, NOW).count
}

#[test]
fn two_workers_take_different_pages_and_each_is_reaped_alone() {
    explore(3, || {
        let master = Worker::new();
        race(&master, [1, 2], |master, owner| take(&joined(master, owner)));
        let reaper = joined(&master, 3);
        assert_eq!([(reap(&reaper, 1), held(&master)), (reap(&reaper, 2), held(&master))], [(1, 1), (1, 0)]);
    });
}

#[test]
fn two_reapers_release_each_slot_of_the_dead_once() {
    explore(4, || {
        let master = Worker::new();
        let dead = joined(&master, DEAD);
        take(&dead);
        take(&dead);
        take(&joined(&master, 4));
        let released = race(&master, [2, 3], |master, owner| reap(&joined(master, owner), DEAD));
        assert_eq!((released[0] + released[1], held(&master)), (2, 1));
    });
}

#[test]
fn a_worker_that_takes_and_releases_during_a_reaping_keeps_its_own() {
    explore(4, || {
        let master = Worker::new();
        take(&joined(&master, DEAD));
        race(&master, [2, 3], |master, owner| {
            let worker = joined(master, owner);
            if owner == 2 {
                assert_eq!(reap(&worker, DEAD), 1);
            } else {
                let first = take(&worker);
                take(&worker);
                worker.ledger.release(handle(&worker.table, KEY, &NOW), first);
            }
        });
        assert_eq!(held(&master), 1);
        assert_eq!((reap(&joined(&master, 2), 3), held(&master)), (1, 0));
    });
}
