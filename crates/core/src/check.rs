//! One limit applied to one request, and what came of it.

use crate::decidable::{Decidable, Mode, Status};
use crate::{Admission, Clock, Key, KeyHandle, Limiter, Outcome, Table};

/// One limit, fully evaluated: which limiter, whose records, at what cost.
pub struct Check<'a, L: ?Sized = dyn Limiter + 'a> {
    limiter: &'a L,
    table: &'a Table,
    key: Key,
    cost: u64,
    mode: Mode,
    outcome: Outcome,
    /// It and all the checks that it is decided with have admitted the request.
    granted: bool,
}

impl<'a, L: Limiter + ?Sized> Check<'a, L> {
    /// An enforced check that costs one unit.
    #[inline]
    pub fn new(limiter: &'a L, table: &'a Table, key: Key) -> Self {
        Self { limiter, table, key, cost: 1, mode: Mode::Enforce, outcome: Admission::PASS.into(), granted: false }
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
        Decidable::status(self)
    }

    /// Gives back what the check was charged, once. This is how a concurrency slot is released.
    #[inline(always)]
    pub fn undo(&mut self, clock: &dyn Clock) {
        let receipt = std::mem::take(&mut self.outcome.receipt);
        if !receipt.is_empty() {
            self.limiter.undo(self.handle(clock), receipt);
        }
    }

    pub(crate) fn key(&self) -> Key {
        self.key
    }

    #[inline]
    fn handle<'b>(&'b self, clock: &'b dyn Clock) -> KeyHandle<'b> {
        KeyHandle { table: self.table, key: self.key, clock }
    }
}

#[doc(hidden)]
impl<L: Limiter + ?Sized> Decidable for Check<'_, L> {
    #[inline]
    fn mode(&self) -> Mode {
        self.mode
    }

    #[inline(never)]
    fn look(&mut self, clock: &dyn Clock) {
        self.outcome = self.limiter.check(self.handle(clock), self.cost);
    }

    #[inline(never)]
    fn commit(&mut self, clock: &dyn Clock) {
        self.outcome = self.limiter.commit(self.handle(clock), self.cost);
        self.granted = !self.refuses();
    }

    fn revoke(&mut self, clock: &dyn Clock) {
        self.granted = false;
        self.undo(clock);
    }

    #[inline]
    fn admission(&self) -> Admission {
        self.outcome.ruling
    }

    #[inline]
    fn refuses(&self) -> bool {
        // Asked first, the usual case takes no jump table.
        !self.outcome.ruling.admits()
            && match self.outcome.ruling {
                Admission::Full => !self.table.admits_when_full(),
                Admission::Unanswered { refuses } => refuses,
                _ => true,
            }
    }

    #[inline]
    fn is_granted(&self) -> bool {
        self.granted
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
