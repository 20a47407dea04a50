//! A walk over a zone's bans that sends the store what it has missed or lost, one call at a time.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_redis::{BanChange, BanWrite};

use super::{BanState, Sweep, Unconfirmed, catch_up, known_keys, write};
use crate::nginx;
use crate::system::SystemClock;
use crate::zone::Zone;

/// About a millisecond of the worker's time.
const PLACES_IN_STEP: usize = 2048;

#[derive(Clone, Copy)]
struct Walk {
    zone: &'static Zone,
    state: &'static BanState,
    sweep: Sweep,
    /// How far the store had been read at the start.
    cursor: u64,
}

pub fn begin_if_wanted(zone: &'static Zone) {
    let Some(state) = zone.ban_state() else { return };
    if let Some(sweep) = state.begin_sweep(SystemClock.now()) {
        Walk { zone, state, sweep, cursor: state.cursor() }.step(0);
    }
}

impl Walk {
    fn step(self, from: usize) {
        if from >= self.state.digests.used_places() {
            return self.end();
        }
        self.state.keep_sweeping(SystemClock.now());
        let (mut writes, mut next) = (Vec::new(), from + PLACES_IN_STEP);
        for (place, key, digest) in known_keys(self.zone, from..next) {
            if writes.len() == BanWrite::MOST_IN_CALL {
                next = place;
                break;
            }
            let account = self.zone.ban_account(key);
            writes.extend(match Unconfirmed::of(account) {
                Some(unconfirmed) => unconfirmed.resend(account, digest).map(|write| (write, Some(unconfirmed))),
                None => Ban::of(account).filter(|_| self.sweep == Sweep::All).map(|ban| {
                    (
                        BanWrite { digest, change: BanChange::Restore { ban, cursor: self.cursor }, age: Nanos::ZERO },
                        None,
                    )
                }),
            });
        }
        if writes.is_empty() {
            return nginx::later(move || self.step(next));
        }
        write(self.zone, writes, move |is_written| {
            if is_written {
                self.step(next);
            } else {
                self.state.want(self.sweep);
                self.state.end_sweep();
            }
        });
    }

    fn end(self) {
        self.state.end_sweep();
        if self.sweep == Sweep::All {
            // The store may be another one, whose changes lie before the cursor.
            self.state.rewind(0);
            catch_up(self.zone, |_| {});
        }
    }
}
