//! Which workers are alive. One list serves all zones, so that its cost does not grow with them.

use std::collections::BTreeMap;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Owner, Shared};
use limit_traffic_system::is_dead;

use crate::schedule::Schedule;

/// nginx runs at most 1,024 processes, draining ones included.
const PLACES: usize = 2048;
const CHECK_EVERY: Nanos = Nanos::from_millis(200);

/// It outlasts every configuration, since the workers of several share a ledger.
static ROSTER: OnceLock<Roster> = OnceLock::new();

pub struct Roster {
    check_due: Shared<AtomicU64>,
    deaths: Shared<AtomicU64>,
    workers: Shared<AtomicU64>,
}

impl Roster {
    /// The master calls this before it starts workers that hold conn slots.
    pub(super) fn create() -> io::Result<()> {
        if ROSTER.get().is_none() {
            let roster =
                Self { check_due: Shared::zeroed(1)?, deaths: Shared::zeroed(1)?, workers: Shared::zeroed(PLACES)? };
            ROSTER.get_or_init(|| roster);
        }
        Ok(())
    }

    /// Lists a worker that is starting. It may replace one that crashed, so the others are checked at once.
    pub fn join(me: Owner) {
        let Some(roster) = ROSTER.get() else { return };
        roster.remove_dead();
        if roster.workers.iter().all(|place| place.load(SeqCst) != me.get()) {
            roster.workers.iter().any(|place| place.compare_exchange(0, me.get(), SeqCst, SeqCst).is_ok());
        }
    }

    /// Checks on the workers if that is due, and tells what is known of deaths.
    pub fn deaths(now: Nanos) -> Deaths {
        let count = ROSTER.get().map_or(0, |roster| {
            if Schedule(&roster.check_due[0]).claim(now, CHECK_EVERY) {
                roster.remove_dead();
            }
            roster.deaths[0].load(SeqCst)
        });
        Deaths { count, is_dead: BTreeMap::new() }
    }

    fn remove_dead(&self) {
        for place in self.workers.iter() {
            if let Some(dead) = Owner::new(place.load(SeqCst)).filter(|worker| is_dead(*worker)) {
                // The count comes first, so that a kill between the two steps cannot hide a death.
                self.deaths[0].fetch_add(1, SeqCst);
                let _ = place.compare_exchange(dead.get(), 0, SeqCst, SeqCst);
            }
        }
    }
}

/// What one pass over the zones knows of dead workers.
pub struct Deaths {
    /// It grows whenever a worker has ended.
    pub(super) count: u64,
    is_dead: BTreeMap<Owner, bool>,
}

impl Deaths {
    /// Asks the kernel once about each worker. One that dies after its answer raises the next pass's count.
    pub(super) fn includes(&mut self, worker: Owner) -> bool {
        *self.is_dead.entry(worker).or_insert_with(|| is_dead(worker))
    }
}
