//! Where a key stands with one limit, as headers and variables tell it. Dry runs have no figures.

use limit_traffic_core::internal::{Allowance, Decidable, Limit};
use limit_traffic_core::{Admission, Algorithm, Clock, Mode, Nanos, Retry};

use crate::check::RequestCheck;
use crate::decision::Decision;

#[derive(Clone, Copy)]
pub struct Figures {
    pub allowance: Allowance,
    is_aligned: bool,
}

impl Figures {
    /// As of now.
    pub fn of(decision: &Decision<'_>, check: &RequestCheck<'_>, clock: &dyn Clock) -> Option<Self> {
        let mut usage = check.outcome().usage;
        if matches!(check.limit(), Limit::Rate(_)) && check.admission() == Admission::PASS {
            // It passed by a time that is cut to milliseconds, which can make a debt look a unit larger.
            usage.ends_in = usage.ends_in - Nanos::MILLISECOND;
        }
        let mut allowance = check.limit().allowance(usage, check.charged())?;
        let mut is_aligned = matches!(check.limit(), Limit::Quota(quota) if quota.algorithm() == Algorithm::Aligned);
        match check.admission() {
            _ if !matches!(check.mode(), Mode::Enforce | Mode::Peek) || check.entry.is_ban() => return None,
            Admission::Full | Admission::Unanswered { .. } => return None,
            Admission::Banned(retry) => (allowance.remaining, allowance.reset, is_aligned) = (0, Some(retry), false),
            // Clients sleep until the reset, so it is when this limit would admit the request, as in `Retry-After`.
            Admission::Refuse(Retry::After(retry)) => allowance.reset = Some(retry),
            _ => {}
        }
        allowance.reset = allowance.reset.map(|reset| reset - (clock.recent() - decision.made_at));
        Some(Self { allowance, is_aligned })
    }

    /// In seconds from now, or as Unix time.
    pub fn reset(&self, epoch: bool, clock: &dyn Clock) -> Option<u64> {
        let reset = self.allowance.reset?;
        Some(match epoch {
            false => reset.ceil_secs(),
            // The boundary itself, though the two clocks are read a moment apart.
            true if self.is_aligned => (clock.unix() + reset - Nanos::from_millis(500)).ceil_secs(),
            true => (clock.unix() + reset).ceil_secs(),
        })
    }
}
