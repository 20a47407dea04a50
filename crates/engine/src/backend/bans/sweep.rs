//! A walk over a zone's bans that sends the store what it has missed or lost, one call at a time.

use std::rc::Rc;

use limit_traffic_core::Nanos;
use limit_traffic_redis::{BanChange, BanWrite, Digest};

use super::shared::SharedBans;
use super::state::Sweep;
use super::unconfirmed::Unconfirmed;

/// About a millisecond of the worker's time.
const PLACES_IN_STEP: usize = 2048;

struct Walk {
    bans: Rc<SharedBans>,
    sweep: Sweep,
    /// How far the store had been read at the start.
    cursor: u64,
    read_again: fn(&Rc<SharedBans>),
}

/// `read_again` is called after a sweep of all bans.
pub fn begin_if_wanted(bans: &Rc<SharedBans>, read_again: fn(&Rc<SharedBans>)) {
    if let Some(sweep) = bans.state.begin_sweep(bans.stored.local.runtime.now()) {
        Walk { bans: Rc::clone(bans), sweep, cursor: bans.state.cursor(), read_again }.step(0);
    }
}

impl Walk {
    fn step(self, from: usize) {
        let bans = Rc::clone(&self.bans);
        if from >= bans.used_places() {
            return self.end();
        }
        let runtime = &bans.stored.local.runtime;
        bans.state.keep_sweeping(runtime.now());
        let (mut writes, mut next) = (Vec::new(), from + PLACES_IN_STEP);
        for (place, _, digest) in bans.known_keys(from..next) {
            if writes.len() == BanWrite::MOST_IN_CALL {
                next = place;
                break;
            }
            writes.extend(self.write_for(digest));
        }
        if writes.is_empty() {
            return runtime.later(Box::new(move || self.step(next)));
        }
        bans.write(writes, move |is_written| {
            if is_written {
                self.step(next);
            } else {
                self.bans.state.want(self.sweep);
                self.bans.state.end_sweep();
            }
        });
    }

    fn write_for(&self, digest: Digest) -> Option<(BanWrite, Option<Unconfirmed>)> {
        let handle = self.bans.handle(digest);
        let ban = self.bans.list.read(&self.bans.stored.local, handle.key);
        if let Some(unconfirmed) = Unconfirmed::of(handle) {
            return Some((unconfirmed.resend(handle, self.bans.list, digest, ban)?, Some(unconfirmed)));
        }
        let ban = ban.filter(|_| self.sweep == Sweep::All)?;
        Some((BanWrite { digest, change: BanChange::Restore { ban, cursor: self.cursor }, age: Nanos::ZERO }, None))
    }

    fn end(self) {
        self.bans.state.end_sweep();
        if self.sweep == Sweep::All {
            // The store may be another one, whose changes lie before the cursor.
            self.bans.state.rewind(0);
            (self.read_again)(&self.bans);
        }
    }
}
