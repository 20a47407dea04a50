//! What is kept about a request, from its first limit until its pool is freed.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::{fmt, iter, ptr};

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Check, Clock, Key, Mode, Nanos, Table, Verdict};

use super::rules::FromRule;
use super::stored::Stored;
use crate::config::{LocationConf, Planned};
use crate::nginx::{Request, Word};
use crate::system::SystemClock;
use crate::zone::Zone;

/// A check, and the directive that it came from.
pub struct Applied<'r> {
    pub check: Check<'r, Limit>,
    pub planned: &'static Planned,
    /// The key's text.
    pub(super) text: &'r [u8],
    pub(super) stored: Option<&'r mut Stored>,
    pub(super) rule: Option<&'r FromRule<'r>>,
}

impl<'r> Applied<'r> {
    #[inline]
    pub fn zone(&self) -> &'static Zone {
        self.planned.limit.zone
    }

    #[inline]
    pub fn limit(&self) -> &'r Limit {
        self.check.limiter()
    }

    /// Its key, if `table` would make the same of this very `text`.
    #[inline(always)]
    pub(super) fn key_for(&self, text: &[u8], table: &Table) -> Option<Key> {
        let is_same =
            ptr::eq(self.text, text) && self.stored.is_none() && self.zone().memory().counts.secret() == table.secret();
        is_same.then_some(self.check.key())
    }

    /// `zone` or `zone/rule`, as log lines and variables give it.
    pub fn label(&self) -> Label<'r> {
        Label { zone: self.zone().name, rule: self.rule.map(|rule| rule.name), limit: None }
    }

    /// Its name in the `RateLimit` fields.
    pub fn policy_name(&self) -> Label<'r> {
        Label { limit: self.rule.filter(|rule| rule.limits > 1).map(|rule| rule.limit + 1), ..self.label() }
    }

    /// False for a rule that only keeps statistics.
    pub fn has_limit(&self) -> bool {
        self.rule.is_none_or(|rule| rule.limits > 0)
    }

    /// The status of its refusals.
    pub fn status(&self) -> u16 {
        self.rule.and_then(|rule| rule.status).unwrap_or(self.planned.status)
    }

    /// What the use says that the request costs. A rule's limit may charge something else.
    pub fn request_cost(&self) -> u64 {
        self.rule.map_or(self.check.cost(), |rule| rule.request_cost)
    }

    /// The units that it was charged, before any settling.
    pub fn charged(&self) -> u64 {
        if self.check.is_granted() { self.check.cost() } else { 0 }
    }
}

pub struct Label<'r> {
    zone: Word,
    rule: Option<&'r [u8]>,
    limit: Option<usize>,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.zone.fmt(out)?;
        self.rule.iter().try_for_each(|rule| write!(out, "/{}", rule.escape_ascii()))?;
        self.limit.iter().try_for_each(|limit| write!(out, "/{limit}"))
    }
}

impl<'r> AsRef<Check<'r, Limit>> for Applied<'r> {
    #[inline]
    fn as_ref(&self) -> &Check<'r, Limit> {
        &self.check
    }
}

impl<'r> AsMut<Check<'r, Limit>> for Applied<'r> {
    #[inline]
    fn as_mut(&mut self) -> &mut Check<'r, Limit> {
        &mut self.check
    }
}

/// What a decision's request is paused for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    /// Nothing is decided until a store has answered.
    Store,
    Delay,
}

/// The checks of one step.
pub struct Decision<'r> {
    earlier: Option<&'r Decision<'r>>,
    pub location: &'static LocationConf,
    pub made_at: Cell<Nanos>,
    /// The client's request, or one of its subrequests.
    pub(super) request: Request<'r>,
    pub(super) pause: Cell<Option<Pause>>,
    pub checks: RefCell<&'r mut [Applied<'r>]>,
}

impl Decision<'_> {
    #[inline]
    pub(super) fn is_made(&self) -> bool {
        self.pause.get() != Some(Pause::Store)
    }

    fn tells_retry(&self) -> bool {
        self.location.settings.headers().retry_after
    }

    #[inline]
    pub fn verdict(&self) -> Verdict {
        Verdict::of(&self.checks.borrow(), Mode::Enforce)
    }
}

fn total_delay<'r>(decisions: impl Iterator<Item = &'r Decision<'r>>) -> Nanos {
    decisions.fold(Nanos::ZERO, |total, decision| match decision.verdict() {
        Verdict::Delay { wait, .. } => total + wait,
        _ => total,
    })
}

/// Shared by a request, its redirects and its subrequests.
#[derive(Default)]
pub struct State<'r> {
    latest: Cell<Option<&'r Decision<'r>>>,
    /// A bit for each kind in each step that has had its turn.
    applied: Cell<u16>,
    /// Some check has a slot to release or a cost to settle.
    pub(super) is_unfinished: Cell<bool>,
    has_headers: Cell<bool>,
}

impl<'r> State<'r> {
    /// The latest first, made or not.
    #[inline]
    pub(super) fn all_decisions(&self) -> impl Iterator<Item = &'r Decision<'r>> + use<'r> {
        iter::successors(self.latest.get(), |decision| decision.earlier)
    }

    /// Those that are made, the latest first.
    #[inline]
    pub fn decisions(&self) -> impl Iterator<Item = &'r Decision<'r>> + use<'r> {
        self.all_decisions().filter(|decision| decision.is_made())
    }

    /// The decision that `request` was parked for.
    #[inline]
    pub(super) fn pending(&self, request: Request<'r>) -> Option<&'r Decision<'r>> {
        self.all_decisions().find(|decision| !decision.is_made() && decision.request == request)
    }

    /// The decision that has paused `request`. Each subrequest waits on its own.
    pub(super) fn pausing(&self, request: Request<'r>) -> Option<&'r Decision<'r>> {
        self.all_decisions().find(|decision| decision.pause.get().is_some() && decision.request == request)
    }

    /// Notes that the delay of `request` is over, if it had one.
    pub(super) fn end_delay(&self, request: Request<'r>) {
        // In another location this is the `post_action` of a client that left during the delay.
        let is_over = |decision: &&Decision<'r>| decision.is_made() && ptr::eq(decision.location, request.location());
        self.pausing(request).filter(is_over).inspect(|decision| decision.pause.set(None));
    }

    /// Those of the client's own request. It is told nothing of a subrequest's.
    #[inline]
    pub fn main_decisions(&self) -> impl Iterator<Item = &'r Decision<'r>> + use<'r> {
        self.decisions().filter(|decision| decision.request.is_main())
    }

    /// How long the request was made to wait.
    pub fn wait(&self) -> Nanos {
        total_delay(self.decisions())
    }

    /// The same, without the delay of a subrequest that was cut short.
    pub(super) fn completed_wait(&self) -> Nanos {
        total_delay(self.decisions().filter(|decision| decision.pause.get().is_none()))
    }

    #[inline]
    pub(super) fn has_applied(&self, planned: &Planned) -> bool {
        self.applied.get() & planned.turn != 0
    }

    #[inline]
    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished.get()
    }

    /// False if the response surely gets none of ours.
    #[inline]
    pub fn has_headers(&self) -> bool {
        self.has_headers.get()
    }

    /// After a refusal no limit applies. That of a subrequest lifts none of its parent's.
    pub(super) fn close(&self, refused: Request<'r>) {
        if refused.is_main() {
            self.applied.set(u16::MAX);
            self.has_headers.set(self.has_headers.get() || self.main_decisions().any(Decision::tells_retry));
        }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.applied.get() == u16::MAX
    }

    /// The last check of the latest decision, if `take` wants it.
    #[inline(always)]
    pub(super) fn last_check<T>(&self, take: impl FnOnce(&Applied<'r>) -> Option<T>) -> Option<T> {
        take(self.latest.get()?.checks.try_borrow().ok()?.last()?)
    }

    /// Ends the turns of a limit that has applied.
    #[inline(always)]
    pub(super) fn note(&self, planned: &Planned) {
        self.applied.set(self.applied.get() | planned.ends_turns);
        self.is_unfinished.set(self.is_unfinished.get() | planned.limit.needs_log_phase);
    }

    /// Takes a `place` that is already reserved, so that nothing can fail once a check is charged.
    #[inline(always)]
    pub(super) fn add(
        &self,
        place: &'r mut MaybeUninit<Decision<'r>>,
        request: Request<'r>,
        location: &'static LocationConf,
        checks: &'r mut [Applied<'r>],
    ) -> &'r Decision<'r> {
        self.has_headers.set(self.has_headers.get() | location.shows_figures);
        let decision = &*place.write(Decision {
            earlier: self.latest.get(),
            location,
            made_at: Cell::new(SystemClock.recent()),
            request,
            pause: Cell::new(None),
            checks: RefCell::new(checks),
        });
        self.latest.set(Some(decision));
        decision
    }
}
