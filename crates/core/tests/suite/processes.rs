//! Forked workers, and a clock that they share.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::sleep;
use std::time::Duration;

use limit_traffic_core::internal::Shared;
use limit_traffic_core::*;

use crate::support::START;

pub const WORKERS: u64 = 4;
/// A worker that is wedged, or whose test has gone, ends after this long.
const PATIENCE_SECS: u32 = 120;

pub fn counters(len: usize) -> Shared<AtomicU64> {
    Shared::zeroed(len).unwrap()
}

/// A child process, killed when dropped.
pub struct Worker(libc::pid_t);

impl Worker {
    /// `work` must take no lock, which another thread of the test may have held at the fork.
    pub fn spawn(work: impl FnOnce()) -> Self {
        // SAFETY: the child works on atomics, and leaves without returning into the test harness.
        let pid = unsafe { libc::fork() };
        assert!(pid >= 0, "fork: {}", std::io::Error::last_os_error());
        if pid == 0 {
            // SAFETY: it only sets a timer.
            unsafe { libc::alarm(PATIENCE_SECS) };
            let failed = catch_unwind(AssertUnwindSafe(work)).is_err();
            // SAFETY: it ends the process.
            unsafe { libc::_exit(failed.into()) };
        }
        Self(pid)
    }

    pub fn finish(mut self) {
        assert_eq!(self.wait(), 0, "a worker failed");
    }

    pub fn kill(mut self) {
        self.send_kill();
        assert_eq!(self.wait(), libc::SIGKILL, "a worker ended before it was killed");
    }

    fn send_kill(&self) {
        // SAFETY: the id is our child's until it has been waited for.
        unsafe { libc::kill(self.0, libc::SIGKILL) };
    }

    fn wait(&mut self) -> i32 {
        let mut status = -1;
        // SAFETY: `status` is valid for the write.
        unsafe { libc::waitpid(std::mem::take(&mut self.0), &raw mut status, 0) };
        status
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.0 != 0 {
            self.send_kill();
            self.wait();
        }
    }
}

/// Runs `work` in each worker, from the moment that all are ready.
pub fn race(work: impl Fn(u64)) {
    let ready = counters(1);
    let spawn = |number| {
        Worker::spawn(|| {
            ready[0].fetch_add(1, SeqCst);
            while ready[0].load(SeqCst) < WORKERS {
                nap();
            }
            work(number);
        })
    };
    (0..WORKERS).map(spawn).collect::<Vec<_>>().into_iter().for_each(Worker::finish);
}

fn nap() {
    sleep(Duration::from_micros(10));
}

/// Seeded numbers below a bound.
pub struct Dice(Cell<RecordTag>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Cell::new(RecordTag::named("dice").with(seed)))
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.0.set(self.0.get().with(1));
        self.0.get().bits() % bound
    }
}

/// The time, and how many races were lost, for all workers.
pub struct Arena {
    elapsed: Shared<AtomicU64>,
    lost_races: Shared<AtomicU64>,
}

impl Arena {
    pub fn new() -> Self {
        Self { elapsed: counters(1), lost_races: counters(1) }
    }

    pub fn now(&self) -> Nanos {
        START + Nanos(self.elapsed[0].load(SeqCst))
    }

    pub fn advance(&self, time: Nanos) {
        self.elapsed[0].fetch_add(time.0, SeqCst);
    }

    pub fn lost_races(&self) -> u64 {
        self.lost_races[0].load(SeqCst)
    }

    /// A worker's view, whose clock naps at one reading in `nap_odds`.
    pub fn racer(&self, seed: u64, nap_odds: u64) -> Racer<'_> {
        Racer { arena: self, dice: Dice::new(seed), nap_odds, readings: Cell::default(), last: Cell::default() }
    }
}

/// A limiter reads the clock between loading a record and swapping it. So a nap there brings races
/// about even on one core, and a commit that reads the clock again has lost one.
pub struct Racer<'a> {
    arena: &'a Arena,
    pub dice: Dice,
    nap_odds: u64,
    /// Of `recent` and of `now`.
    readings: Cell<[u64; 2]>,
    last: Cell<Nanos>,
}

impl Racer<'_> {
    fn read(&self, which: usize) -> Nanos {
        let mut readings = self.readings.get();
        readings[which] += 1;
        self.readings.set(readings);
        self.last.set(self.arena.now());
        if self.dice.below(self.nap_odds) == 0 {
            nap();
        }
        self.last.get()
    }

    pub fn last_reading(&self) -> Nanos {
        self.last.get()
    }

    /// `limiter`, with its lost races counted.
    pub fn watch<'a>(&'a self, limiter: &'a dyn Limiter) -> Watched<'a> {
        Watched { racer: self, limiter }
    }
}

impl Clock for Racer<'_> {
    fn recent(&self) -> Nanos {
        self.read(0)
    }

    fn now(&self) -> Nanos {
        self.read(1)
    }

    fn unix(&self) -> Nanos {
        self.arena.now()
    }
}

pub struct Watched<'a> {
    racer: &'a Racer<'a>,
    limiter: &'a dyn Limiter,
}

impl Limiter for Watched<'_> {
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.limiter.check(handle, cost)
    }

    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        self.racer.readings.take();
        let outcome = self.limiter.commit(handle, cost);
        let attempts = match self.racer.readings.get() {
            [0, now] => now,
            [recent, _] => recent,
        };
        if attempts > 1 {
            self.racer.arena.lost_races[0].fetch_add(1, SeqCst);
        }
        outcome
    }

    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        self.limiter.undo(handle, receipt);
    }
}

/// Repeats `round` at least `rounds` times, and until the workers have truly raced.
pub fn until_contended(arena: &Arena, rounds: u64, mut round: impl FnMut(u64)) {
    const ENOUGH: u64 = 100;
    for number in 0..20 * rounds {
        round(number);
        if number + 1 >= rounds && arena.lost_races() >= ENOUGH {
            return;
        }
    }
    panic!("only {} races were lost, which shows nothing", arena.lost_races());
}
