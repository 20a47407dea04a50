//! What a decision needs of each limit that takes part in it.

use crate::{Admission, Clock, Nanos};

/// Whether a check is enforced, or is a dry run that only counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It refuses and delays.
    #[default]
    Enforce,
    /// A dry run, charged all or nothing together with the other checks in this mode.
    Rehearse,
    /// A dry run on its own.
    Trial,
    /// For the module: the limit is only read, and takes no part in a decision.
    #[doc(hidden)]
    Peek,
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

/// One limit applied to one request.
pub trait Decidable {
    /// Whether it is enforced.
    fn mode(&self) -> Mode;

    /// Notes what [`commit`](Self::commit) would say, and charges nothing.
    fn look(&mut self, clock: &dyn Clock);

    /// Charges the limit if it admits the request. It is then granted unless it refuses.
    fn commit(&mut self, clock: &dyn Clock);

    /// Gives back what a commit charged, if there was one. It is then no longer granted.
    fn revoke(&mut self, clock: &dyn Clock);

    /// What the limit last said.
    fn admission(&self) -> Admission;

    /// Whether that answer refuses the request, or would if it were enforced.
    fn refuses(&self) -> bool;

    /// Whether it and all the limits that it is decided with have admitted the request.
    fn is_granted(&self) -> bool;

    /// How long it delays the request. Timers count milliseconds, so less than one is no wait, as in stock nginx.
    #[inline]
    fn wait(&self) -> Nanos {
        match self.admission() {
            Admission::Admit(wait) if self.is_granted() && wait >= Nanos::MILLISECOND => wait,
            _ => Nanos::ZERO,
        }
    }

    /// What it did to the request.
    #[inline]
    fn status(&self) -> Status {
        match (self.mode() == Mode::Enforce, self.refuses(), self.wait() > Nanos::ZERO) {
            (_, false, false) => Status::Passed,
            (true, true, _) => Status::Rejected,
            (true, false, true) => Status::Delayed,
            (false, true, _) => Status::RejectedDryRun,
            (false, false, true) => Status::DelayedDryRun,
        }
    }
}
