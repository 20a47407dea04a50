//! What the outcomes of a decision add up to.

use crate::decidable::{Decidable, Mode};
use crate::{Nanos, Retry};

/// What to do with the request. `by` is the index of the check that is the cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Go on.
    Pass,
    /// Go on after the longest of the waits.
    Delay {
        /// The check with that wait.
        by: usize,
        /// At least a millisecond.
        wait: Nanos,
    },
    /// Refuse it. Nothing was charged.
    Refuse {
        /// The first check that refuses.
        by: usize,
        /// When all the checks would admit it, if that is known.
        retry: Option<Nanos>,
    },
}

impl Verdict {
    /// The verdict of those decided `checks` that are in `mode`.
    #[doc(hidden)]
    #[inline]
    pub fn of<D: Decidable>(checks: &[D], mode: Mode) -> Self {
        Self::of_each(checks.iter(), mode)
    }

    #[inline]
    pub(crate) fn of_each<'a, D: Decidable + 'a>(checks: impl Iterator<Item = &'a D>, mode: Mode) -> Self {
        let (mut verdict, mut refusal, mut slowest) = (Self::Pass, None, Retry::Unknown);
        for (by, check) in checks.enumerate() {
            if check.mode() != mode {
                continue;
            }
            if check.refuses() {
                refusal = refusal.or(Some(by));
                slowest = slowest.max(check.admission().retry());
            } else if let wait @ Nanos(1..) = check.wait() {
                // Of waits that are the same to a timer, stock nginx names the last.
                verdict = match verdict {
                    Self::Delay { wait: longest, .. } if longest.millis() > wait.millis() => verdict,
                    _ => Self::Delay { by, wait },
                };
            }
        }
        match (refusal, slowest) {
            (None, _) => verdict,
            (Some(by), Retry::After(retry)) => Self::Refuse { by, retry: Some(retry) },
            (Some(by), Retry::Unknown | Retry::Never) => Self::Refuse { by, retry: None },
        }
    }
}
