//! The one fast path: limits that are local and enforced, cost one unit, and have constant terms.
//!
//! Such a limit is charged before its reservation is written, so the decision stays in registers. Whatever is
//! unusual is left to the general path, with which `tests/suite/plain.rs` compares this one.

use std::rc::Rc;

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Key, KeyHandle, Limiter, Mode, Outcome};

use super::dispatch::{Backend, Kind};
use super::local::Local;
use super::reservation::{Reservation, Terms};

pub struct PlainLimit {
    local: Rc<Local>,
    terms: Terms,
}

impl PlainLimit {
    /// `None` unless the limit is plain.
    pub fn new(backend: &Backend, terms: Terms) -> Option<Self> {
        let Kind::Local(local) = &backend.0 else { return None };
        (terms.cost == 1 && terms.mode == Mode::Enforce).then(|| Self { local: Rc::clone(local), terms })
    }

    pub fn key(&self, text: &[u8]) -> Key {
        self.local.counts.key(text)
    }

    /// False if the zone surely has no ban.
    pub fn may_have_bans(&self, clock: &impl Clock) -> bool {
        Ban::may_exist(&self.local.counts, clock.recent())
    }

    /// Whether [`commit`](Self::commit) would charge it now.
    pub fn admits(&self, key: Key, clock: &impl Clock) -> bool {
        let limit = &self.terms.limit;
        limit.check(KeyHandle { table: self.local.table_of(limit), key, clock }, 1).ruling.admits()
    }

    #[inline(always)]
    pub fn commit(&self, key: Key, clock: &impl Clock) -> Outcome {
        self.local.commit(key, &self.terms.limit, 1, clock)
    }

    /// The reservation that the general path would have after a commit with this outcome.
    pub fn reservation(&self, key: Key, outcome: Outcome) -> Reservation<'_> {
        Reservation::decided(&self.local, &self.terms, key, outcome)
    }
}
