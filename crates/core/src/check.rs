//! One limit applied to one request, and what came of it.

use crate::{Account, Clock, Key, Limiter, Nanos, Outcome, Receipt, Retry, Ruling, Table};

/// Whether a check has a say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It refuses and delays.
    #[default]
    Enforce,
    /// A dry run, charged all or nothing together with the other rehearsed checks.
    Rehearse,
    /// A dry run on its own.
    Trial,
}

/// What a check did to the request, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Nothing.
    Passed,
    /// It would have made it wait.
    DelayedDryRun,
    /// It would have refused it.
    RejectedDryRun,
    /// It made it wait.
    Delayed,
    /// It refused it.
    Rejected,
}

/// One limit, fully evaluated: which limiter, whose records, at what cost.
pub struct Check<'a, L: ?Sized = dyn Limiter + 'a> {
    limiter: &'a L,
    table: &'a Table,
    key: Key,
    cost: u64,
    pub(crate) mode: Mode,
    pub(crate) outcome: Outcome,
    /// The outcome came from elsewhere, such as a ban or a store: the limiter is left alone.
    pub(crate) ruled: bool,
    /// It and all the checks that it is decided with have admitted the request.
    pub(crate) granted: bool,
}

impl<'a, L: Limiter + ?Sized> Check<'a, L> {
    /// An enforced check that costs one unit.
    #[inline]
    pub fn new(limiter: &'a L, table: &'a Table, key: Key) -> Self {
        Self {
            limiter,
            table,
            key,
            cost: 1,
            mode: Mode::Enforce,
            outcome: Ruling::PASS.into(),
            ruled: false,
            granted: false,
        }
    }

    /// At another cost. Zero charges nothing, but is refused if one unit would be.
    #[inline]
    pub fn costing(self, cost: u64) -> Self {
        Self { cost, ..self }
    }

    /// In another mode.
    #[inline]
    pub fn in_mode(self, mode: Mode) -> Self {
        Self { mode, ..self }
    }

    /// What the limiter said when the check was decided.
    #[inline]
    pub fn outcome(&self) -> &Outcome {
        &self.outcome
    }

    /// What the check did to the request.
    #[inline]
    pub fn status(&self) -> Status {
        match (self.mode == Mode::Enforce, self.refuses(), self.wait() > Nanos::ZERO) {
            (_, false, false) => Status::Passed,
            (true, true, _) => Status::Rejected,
            (true, false, true) => Status::Delayed,
            (false, true, _) => Status::RejectedDryRun,
            (false, false, true) => Status::DelayedDryRun,
        }
    }

    /// Gives back what the check was charged, once. This is how a concurrency slot is released.
    #[inline(always)]
    pub fn undo(&mut self, clock: &dyn Clock) {
        let receipt = self.take_receipt();
        if !receipt.is_empty() {
            self.limiter.undo(self.account(clock), receipt);
        }
    }

    #[inline(never)]
    pub(crate) fn look(&mut self, clock: &dyn Clock) {
        if !self.ruled {
            self.outcome = self.limiter.check(self.account(clock), self.cost);
        }
    }

    #[inline(never)]
    pub(crate) fn commit(&mut self, clock: &dyn Clock) {
        self.decide_alone(clock);
    }

    pub(crate) fn retry(&self) -> Retry {
        match self.outcome.ruling {
            Ruling::Refuse(retry) => retry,
            Ruling::Banned(retry) => Retry::After(retry),
            Ruling::Admit(_) | Ruling::Full | Ruling::Unanswered { .. } => Retry::Unknown,
        }
    }
}

/// For the module, whose bans and stores rule on checks themselves.
#[doc(hidden)]
impl<'a, L: Limiter + ?Sized> Check<'a, L> {
    #[inline]
    pub fn account<'b>(&self, clock: &'b dyn Clock) -> Account<'b>
    where
        'a: 'b,
    {
        Account { table: self.table, key: self.key, clock }
    }

    #[inline]
    pub fn limiter(&self) -> &'a L {
        self.limiter
    }

    #[inline]
    pub fn key(&self) -> Key {
        self.key
    }

    #[inline]
    pub fn cost(&self) -> u64 {
        self.cost
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        self.mode
    }

    #[inline]
    pub fn is_granted(&self) -> bool {
        self.granted
    }

    #[inline]
    pub fn refuses(&self) -> bool {
        // Asked first, the usual case takes no jump table.
        !self.outcome.ruling.admits()
            && match self.outcome.ruling {
                Ruling::Full => !self.table.admits_when_full(),
                Ruling::Unanswered { refuses } => refuses,
                _ => true,
            }
    }

    /// Timers count milliseconds, so less than one is no wait, as in stock nginx.
    #[inline]
    pub fn wait(&self) -> Nanos {
        match self.outcome.ruling {
            Ruling::Admit(wait) if self.granted && wait >= Nanos::MILLISECOND => wait,
            _ => Nanos::ZERO,
        }
    }

    /// Charges the check if it admits the request, as [`decide`](crate::decide) does with a single one.
    #[inline(always)]
    pub fn decide_alone(&mut self, clock: &dyn Clock) {
        if !self.ruled {
            self.outcome = self.limiter.commit(self.account(clock), self.cost);
        }
        self.granted = !self.refuses();
    }

    /// Whether it neither refuses nor delays.
    #[inline]
    pub fn passes(&self) -> bool {
        self.outcome.ruling.passes()
    }

    /// Settles the outcome without the limiter. Undoing its receipt is then up to the caller.
    pub fn rule(&mut self, outcome: Outcome) {
        (self.outcome, self.ruled) = (outcome, true);
    }

    /// Whether the check refuses or would, without charging it.
    pub fn would_refuse(&mut self, clock: &dyn Clock) -> bool {
        self.look(clock);
        self.refuses()
    }

    #[inline]
    pub fn take_receipt(&mut self) -> Receipt {
        std::mem::take(&mut self.outcome.receipt)
    }
}

impl<L: ?Sized> AsRef<Self> for Check<'_, L> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<L: ?Sized> AsMut<Self> for Check<'_, L> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}
