//! What the workers take turns to do for a zone.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::internal::{Atomics, Owner};
use limit_traffic_core::{Clock, Nanos, OnFull};

use super::roster::Deaths;
use super::{Memory, Zone};
use crate::nginx::{Level, Log};
use crate::system::SystemClock;

const REAP_EVERY: Nanos = Nanos::from_millis(200);
const WARN_EVERY: Nanos = Nanos::from_secs(60);

/// When a job is next due. Whoever finds it due does it; nobody waits, so a kill only skips a turn.
#[derive(Default)]
#[repr(transparent)]
pub struct Turn(AtomicU64);

impl Turn {
    pub fn take(&self, every: Nanos) -> bool {
        let now = SystemClock.now();
        self.0.fetch_update(Relaxed, Relaxed, |due| (due <= now.0).then_some((now + every).0)).is_ok()
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Upkeep {
    reap: Turn,
    /// The count of deaths up to which dead workers' slots have been released.
    reaped_deaths: AtomicU64,
    stamp: Turn,
    warn: Turn,
    /// Evictions and overflows that need no further warning.
    known_losses: AtomicU64,
}

// SAFETY: its fields are atomics.
unsafe impl Atomics for Upkeep {}

impl Zone {
    /// Called in each worker when it starts.
    pub fn join(&self, me: Option<Owner>) {
        self.shape.rule_book().inspect(|book| book.catch_up());
        if let Some((ledger, me)) = self.memory().slots.ledger().zip(me) {
            ledger.join(me);
        }
    }

    pub fn keep_up(&'static self, deaths: &mut Deaths) {
        self.shape.rule_book().inspect(|book| book.keep_up(self.name));
        let memory = self.memory();
        let upkeep = &memory.upkeep[0];
        let has_new_deaths = memory.slots.ledger().is_some() && upkeep.reaped_deaths.load(Relaxed) < deaths.count;
        if has_new_deaths && upkeep.reap.take(REAP_EVERY) {
            self.release_dead_slots(deaths);
            upkeep.reaped_deaths.fetch_max(deaths.count, Relaxed);
        }
        if let Some(file) = memory.state_file.as_ref().filter(|_| upkeep.stamp.take(Nanos::SECOND)) {
            file.stamp();
        }
        let losses: u64 = memory.losses().iter().sum();
        if losses > upkeep.known_losses.load(Relaxed) && upkeep.warn.take(WARN_EVERY) {
            self.warn_of_losses(losses.saturating_sub(upkeep.known_losses.swap(losses, Relaxed)));
        }
    }

    fn release_dead_slots(&self, deaths: &mut Deaths) {
        let table = &self.memory().slots;
        let released = table.ledger().map_or(0, |ledger| ledger.reap(table, |owner| deaths.includes(owner)));
        if released > 0 {
            let name = self.name;
            Log::main()
                .write(Level::Notice, format_args!("released {released} slots of a dead worker in zone \"{name}\""));
        }
    }

    fn warn_of_losses(&self, losses: u64) {
        let effect = match self.options.on_full {
            OnFull::Evict if !self.shape.is_pinned() => "made it forget another or were refused",
            OnFull::Evict | OnFull::Reject => "were refused",
            OnFull::Allow => "were not limited",
        };
        let name = self.name;
        Log::main().write(
            Level::Warn,
            format_args!(
                "zone \"{name}\" is full: {losses} new keys {effect}; raise its size, allowing 32 bytes a key"
            ),
        );
    }
}

impl Memory {
    /// The records that were evicted, and those that found no room.
    pub fn losses(&self) -> [u64; 2] {
        let own_slots = if self.state_file.is_some() { self.slots.overflows() } else { 0 };
        [self.counts.evictions(), self.counts.overflows() + own_slots]
    }

    /// A new table counts its losses from zero, and a state file from where it was.
    pub(super) fn skip_old_losses(&self) {
        if !self.is_reused || self.state_file.is_some() {
            self.upkeep[0].known_losses.store(self.losses().iter().sum(), Relaxed);
        }
    }
}
