//! Processes that are killed at random while they race. `--nocapture` shows the figures.

use std::cell::Cell;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use limit_traffic_core::internal::{Ledger, Limit, Owner};
use limit_traffic_core::*;

use crate::processes::*;
use crate::support::*;

const ROUNDS: u64 = 25;
const KILLS_A_ROUND: u64 = 12;
/// Rare, so that most kills land in the table's own code.
const NAP_ODDS: u64 = 400;

/// Workers on one table, each of which is an owner in its ledger.
struct Crew {
    arena: Arena,
    table: Table,
    ledger: Ledger,
    last_owner: Cell<u64>,
    released: Cell<usize>,
}

impl Crew {
    fn new(bytes: usize) -> Self {
        let (table, ledger) = (Table::new(bytes, SECRET).unwrap(), Ledger::new().unwrap());
        ledger.join(Owner::MAX);
        Self { arena: Arena::new(), table, ledger, last_owner: Cell::new(0), released: Cell::new(0) }
    }

    /// Has workers repeat `step`, replacing one at random now and then, and at last kills them all.
    fn round(&self, step: impl Fn(&Racer)) {
        let steps = counters(1);
        let spawn = || {
            self.last_owner.set(self.last_owner.get() + 1);
            let owner = Owner::new(self.last_owner.get()).unwrap();
            let work = || {
                self.ledger.join(owner);
                let racer = self.arena.racer(owner.get(), NAP_ODDS);
                loop {
                    step(&racer);
                    steps[0].fetch_add(1, SeqCst);
                }
            };
            (owner, Worker::spawn(work))
        };
        let dice = Dice::new(self.last_owner.get());
        let mut workers: Vec<_> = (0..WORKERS).map(|_| spawn()).collect();
        for kills_left in (0..KILLS_A_ROUND).rev() {
            let enough = steps[0].load(SeqCst) + 1 + dice.below(500);
            let goes_on = (0..200_000).any(|_| {
                sleep(Duration::from_micros(100));
                steps[0].load(SeqCst) >= enough
            });
            assert!(goes_on, "the workers are stuck");
            let (dead, worker) = workers.swap_remove(dice.below(workers.len() as u64) as usize);
            worker.kill();
            self.released.set(self.released.get() + self.ledger.reap(&self.table, |it| it == dead));
            workers.extend((kills_left >= WORKERS).then(spawn));
        }
        assert!(!has_duplicates(&self.table, self.arena.now()));
    }

    fn client(&self, number: u64) -> Client {
        Client { now: self.arena.now(), ..Client::of(&self.table, number) }
    }

    fn key(&self, number: u64) -> Key {
        self.table.key(&number.to_le_bytes())
    }

    fn report(&self, what: &str) {
        let (kills, races, released) = (self.last_owner.get(), self.arena.lost_races(), self.released.get());
        println!("{what}: {kills} kills, {races} races lost, {released} slots reaped");
    }
}

/// All workers go for the newest key, and move on when it refuses.
fn assert_kills_neither_lift_nor_wedge(what: &str, limit: Limit) {
    const KEYS: u64 = 4096;
    let crew = Crew::new(1 << 21);
    let slots = Noted::new(&crew.ledger, 1000);
    until_contended(&crew.arena, ROUNDS, |round| {
        let (newest, admitted) = (counters(1), counters(KEYS as usize));
        crew.round(|racer| {
            let number = newest[0].load(SeqCst);
            let (key, index) = (crew.key(round * KEYS + number % KEYS), (number % KEYS) as usize);
            let watched = [racer.watch(&slots), racer.watch(&limit)];
            let mut checks = watched.each_ref().map(|limiter| Check::new(limiter, &crew.table, key));
            if decide(&mut checks, racer) == Verdict::Pass {
                admitted[index].fetch_add(1, SeqCst);
                checks[0].undo(racer);
            } else {
                newest[0].fetch_max(number + 1, SeqCst);
            }
        });

        let keys = || (round * KEYS..).zip(admitted.iter()).take(newest[0].load(SeqCst) as usize + 1);
        let mut unaccounted = 0;
        for (number, admitted) in keys() {
            let client = crew.client(number);
            let total = admitted.load(SeqCst) + client.drain(&limit);
            assert!(total <= 3, "{total} were admitted");
            assert_eq!(client.usage(&slots).count, 0, "a dead worker's slot is still held");
            unaccounted += 3 - total;
        }
        assert!(unaccounted <= KILLS_A_ROUND, "a kill may cost the one request that it interrupts, and no more");

        crew.arena.advance(secs(7200));
        keys().for_each(|(number, _)| assert_eq!(crew.client(number).drain(&limit), 3, "a key is wedged"));
        crew.arena.advance(secs(7200));
    });
    assert_eq!(crew.table.evictions() + crew.table.overflows(), 0);
    crew.report(what);
}

#[test]
fn kills_neither_lift_a_rate_nor_wedge_a_key() {
    assert_kills_neither_lift_nor_wedge("rate", rate("3r/h", 2, u64::MAX));
}

#[test]
fn kills_neither_lift_a_quota_nor_wedge_a_key() {
    for algorithm in ALGORITHMS {
        assert_kills_neither_lift_nor_wedge(algorithm.name(), quota(3, "1h", algorithm));
    }
}

#[test]
fn kills_amid_evictions_leave_no_duplicate_and_lose_no_cell() {
    const CELLS: usize = 32;
    let (crew, limit) = (Crew::new(CELLS * 16), quota(u32::MAX.into(), "1s", Algorithm::Fixed));
    until_contended(&crew.arena, ROUNDS, |_| {
        crew.round(|racer| {
            let handle = KeyHandle { table: &crew.table, key: crew.key(racer.dice.below(48)), clock: racer };
            crew.arena.advance(Nanos(racer.dice.below(1_000_000)));
            assert_eq!(racer.watch(&limit).commit(handle, 1).ruling, Admission::PASS);
        });
        crew.arena.advance(secs(2));
        let evictions = crew.table.evictions();
        let mut client = crew.client(0);
        client.table = client.table.on_full(OnFull::Reject);
        let fitted = (1000..2000).filter(|number| client.numbered(*number).request(&limit).admits()).count();
        assert_eq!((fitted, crew.table.evictions()), (CELLS, evictions));
    });
    assert!(crew.table.evictions() > 1000);
    crew.report("evictions");
}

/// A kill between a ledger's line and its count frees one slot too many, and never one too few.
#[test]
fn the_slots_of_the_killed_come_back_and_the_living_lose_at_most_one_a_kill() {
    const KEPT: u64 = 100;
    let crew = Crew::new(4096);
    let limit = Noted::new(&crew.ledger, KEPT + 6);
    until_contended(&crew.arena, ROUNDS, |round| {
        let survivor = crew.client(round);
        let kept: Vec<_> = (0..KEPT).map(|_| survivor.spend(&limit, 1).receipt).collect();
        crew.round(|racer| {
            let handle = KeyHandle { table: &crew.table, key: survivor.key, clock: racer };
            let outcomes = [(); 3].map(|()| racer.watch(&limit).commit(handle, 1));
            for outcome in outcomes {
                assert!(outcome.usage.count <= KEPT + 6);
                limit.undo(handle, outcome.receipt);
            }
        });
        let held = survivor.usage(&limit).count;
        assert!((KEPT - KILLS_A_ROUND..=KEPT).contains(&held), "{held} are held");
        kept.into_iter().for_each(|receipt| limit.undo(survivor.handle(), receipt));
        assert_eq!(crew.table.census(START).records, 0);
    });
    assert!(crew.released.get() > 0);
    crew.report("concurrency");
}
