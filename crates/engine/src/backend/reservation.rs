//! One limit's part in a decision, as its backend sees it.

use std::cell::Cell;

use limit_traffic_config::OnError;
use limit_traffic_core::internal::{Ban, Decidable, Limit};
use limit_traffic_core::{Admission, Clock, ConcurrencyLimit, Key, KeyHandle, Mode, Outcome, Receipt, Retry, Usage};
use limit_traffic_redis::Digest;

use super::key::KeyId;
use super::local::Local;

/// What a request asks of one limit.
#[derive(Clone, Copy)]
pub struct Terms {
    pub limit: Limit,
    pub cost: u64,
    pub mode: Mode,
}

impl Terms {
    /// For a check that only a ban can refuse, and whose limit is never asked.
    pub fn without_limit(mode: Mode) -> Self {
        Self { limit: Limit::Concurrency(ConcurrencyLimit::without_delay(0)), cost: 0, mode }
    }
}

/// Where an outcome comes from, and so where its receipt goes back to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The zone's own counters, which are read when the decision is made.
    Local,
    /// The zone's own counters, which have refused and are not read again.
    LocalRefusal,
    /// Nowhere yet.
    Unasked,
    /// Nowhere yet, after a wait for another request's lease. It does not wait for a second.
    AskAgain,
    Awaited,
    Store,
    Lease,
    /// Something that charges nothing, such as a ban.
    Free,
    Queue(QueueRefusal),
}

/// Why a queue has refused a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueueRefusal {
    /// It found no place, or lost its place to another.
    Full,
    TimedOut,
}

/// What a reservation in a store has beyond a local one.
pub(super) struct Remote {
    pub digest: Digest,
    /// The units that the lease had before this request spent from it.
    pub lease_before: u64,
    /// A slot in the store is counted in the zone too, for `on_error=local` to start from.
    pub local_slot: Receipt,
    /// The policy that has decided in place of the store.
    pub fallback: Option<OnError>,
}

/// What has become of a charge since its decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Unchanged,
    Refunded,
    /// This true cost has taken its place.
    Settled(u64),
}

pub struct Reservation<'r> {
    pub terms: &'r Terms,
    pub key: Key,
    pub outcome: Outcome,
    pub(super) local: &'r Local,
    pub(super) remote: Option<&'r mut Remote>,
    pub(super) source: Source,
    is_granted: bool,
    pub(super) ending: Cell<Ending>,
}

impl<'r> Reservation<'r> {
    /// A banned key is refused here, which leaves the limiter and the store untouched.
    #[inline]
    pub(super) fn new(
        local: &'r Local,
        terms: &'r Terms,
        key: Key,
        remote: Option<&'r mut Remote>,
        clock: &dyn Clock,
    ) -> Self {
        let (admission, source) = match Ban::of(KeyHandle { table: &local.counts, key, clock }) {
            Some(ban) if terms.mode != Mode::Peek => (Admission::Banned(ban.retry), Source::Free),
            _ => (Admission::PASS, if remote.is_some() { Source::Unasked } else { Source::Local }),
        };
        Self {
            terms,
            key,
            outcome: admission.into(),
            local,
            remote,
            source,
            is_granted: false,
            ending: Cell::new(Ending::Unchanged),
        }
    }

    /// A reservation that the zone's own counters have already decided.
    pub(super) fn decided(local: &'r Local, terms: &'r Terms, key: Key, outcome: Outcome) -> Self {
        let (source, ending) = (Source::Local, Cell::new(Ending::Unchanged));
        let undecided = Self { terms, key, outcome, local, remote: None, source, is_granted: false, ending };
        Self { is_granted: !undecided.refuses(), ..undecided }
    }

    pub fn id(&self) -> KeyId {
        KeyId { key: self.key, digest: self.remote.as_ref().map(|remote| remote.digest) }
    }

    /// Refuses it for a ban beside any that the key itself has.
    pub fn ban(&mut self, ban: Ban) {
        let own = if let Admission::Banned(retry) = self.outcome.ruling { retry } else { ban.retry };
        self.set_outcome(Source::Free, Admission::Banned(ban.retry.max(own)).into());
    }

    pub fn is_banned(&self) -> bool {
        matches!(self.outcome.ruling, Admission::Banned(_))
    }

    /// Lets the request pass this limit uncounted, unless the key is banned.
    pub fn abstain(&mut self) {
        if self.source != Source::Free {
            self.set_outcome(Source::Free, Admission::Unanswered { refuses: false }.into());
        }
    }

    /// Forgets an outcome that charged nothing, so that the limit can be decided anew.
    pub fn ask_again(&mut self) {
        self.set_outcome(if self.remote.is_some() { Source::Unasked } else { Source::Local }, Admission::PASS.into());
    }

    /// Refuses a request that has not been charged, while `in_progress` others have the slots.
    pub fn refuse(&mut self, cause: QueueRefusal, in_progress: u64) {
        let usage = Usage { count: in_progress, ..Usage::default() };
        self.set_outcome(Source::Queue(cause), Outcome { usage, ..Admission::Refuse(Retry::Unknown).into() });
    }

    pub fn queue_refusal(&self) -> Option<QueueRefusal> {
        if let Source::Queue(cause) = self.source { Some(cause) } else { None }
    }

    /// Whether its charge has been [given back](super::Backend::refund) after its decision.
    pub fn is_refunded(&self) -> bool {
        self.ending.get() == Ending::Refunded
    }

    /// What the limit has charged, as things stand.
    pub fn final_cost(&self) -> u64 {
        match self.ending.get() {
            Ending::Unchanged if self.is_granted => self.outcome.receipt.units,
            Ending::Settled(cost) => cost,
            _ => 0,
        }
    }

    /// The `on_error` policy, if that has decided it.
    pub fn fallback(&self) -> Option<OnError> {
        self.remote.as_ref()?.fallback
    }

    /// Reads the key's usage in place of a decision, and lets the request pass whatever that is.
    pub fn peek(&mut self, clock: &dyn Clock) {
        self.look(clock);
        self.outcome.ruling = match self.outcome.ruling {
            Admission::Admit(_) | Admission::Refuse(_) => Admission::PASS,
            _ => Admission::Unanswered { refuses: false },
        };
    }

    pub(super) fn set_outcome(&mut self, source: Source, outcome: Outcome) {
        (self.source, self.outcome) = (source, outcome);
    }

    pub(super) fn is_unasked(&self) -> bool {
        matches!(self.source, Source::Unasked | Source::AskAgain)
    }

    /// What the zone's own counters would say now.
    pub(super) fn local_outcome(&self) -> Outcome {
        self.local.look(self.key, &self.terms.limit, self.terms.cost, &*self.local.runtime)
    }

    /// Whether its refusal should count toward a ban.
    pub fn is_surely_refused(&self) -> bool {
        match self.source {
            // The refusal may have come from a racing request's charge that has since been undone.
            Source::Local | Source::LocalRefusal => !self.local_outcome().ruling.admits(),
            source => matches!(source, Source::Store | Source::Queue(_)),
        }
    }
}

impl Decidable for Reservation<'_> {
    fn mode(&self) -> Mode {
        self.terms.mode
    }

    fn look(&mut self, clock: &dyn Clock) {
        if self.source == Source::Local {
            self.outcome = self.local.look(self.key, &self.terms.limit, self.terms.cost, clock);
        }
    }

    fn commit(&mut self, clock: &dyn Clock) {
        if self.source == Source::Local {
            self.outcome = self.local.commit(self.key, &self.terms.limit, self.terms.cost, clock);
        }
        self.is_granted = !self.refuses();
    }

    fn revoke(&mut self, _: &dyn Clock) {
        self.is_granted = false;
        if self.source == Source::Local {
            self.local.undo(self.key, &self.terms.limit, std::mem::take(&mut self.outcome.receipt));
        }
    }

    fn admission(&self) -> Admission {
        self.outcome.ruling
    }

    fn refuses(&self) -> bool {
        !self.outcome.ruling.admits()
            && match self.outcome.ruling {
                Admission::Full => !self.local.counts.admits_when_full(),
                Admission::Unanswered { refuses } => refuses,
                _ => true,
            }
    }

    fn is_granted(&self) -> bool {
        self.is_granted
    }
}
