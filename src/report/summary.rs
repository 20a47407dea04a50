//! The figures that headers and variables share. Dry runs have no part in them.

use limit_traffic_core::internal::{Limit, Standing};
use limit_traffic_core::{Algorithm, Clock, Mode, Nanos, Retry, Ruling, Verdict};

use crate::request::{Applied, Decision, State};
use crate::system::SystemClock;

/// Whole seconds until a refused request could pass.
pub fn retry_after(state: &State<'_>) -> Option<u64> {
    state.main_decisions().find_map(|decision| match decision.verdict() {
        Verdict::Refuse { retry, .. } => Some(retry?.ceil_secs().max(1)),
        _ => None,
    })
}

/// Where the key stands with one limit, as of now.
#[derive(Clone, Copy)]
pub struct Figures {
    pub standing: Standing,
    is_aligned: bool,
}

impl Figures {
    #[inline]
    pub fn of(decision: &Decision<'_>, applied: &Applied<'_>) -> Option<Self> {
        let outcome = applied.check.outcome();
        let mut usage = outcome.usage;
        if matches!(applied.limit(), Limit::Rate(_)) && outcome.ruling == Ruling::PASS {
            // It passed by a time that is cut to milliseconds, which can make a debt look a unit larger.
            usage.ends_in = usage.ends_in - Nanos::MILLISECOND;
        }
        let mut standing = applied.limit().standing(usage, applied.charged())?;
        let mut is_aligned = matches!(applied.limit(), Limit::Quota(quota) if quota.algorithm() == Algorithm::Aligned);
        match outcome.ruling {
            _ if applied.check.mode() != Mode::Enforce => return None,
            Ruling::Full | Ruling::Unanswered { .. } => return None,
            Ruling::Banned(retry) => (standing.remaining, standing.reset, is_aligned) = (0, Some(retry), false),
            // Clients sleep until the reset, so it is when this limit would admit the request, as in `Retry-After`.
            Ruling::Refuse(Retry::After(retry)) => standing.reset = Some(retry),
            _ => {}
        }
        standing.reset = standing.reset.map(|reset| reset - (SystemClock.recent() - decision.made_at.get()));
        Some(Self { standing, is_aligned })
    }

    /// Those of the refusing limit, else of the quota with the fewest units left, else of such a rate.
    #[inline]
    pub fn headline(state: &State<'_>) -> Option<Self> {
        let mut best: Option<((bool, u64), Self)> = None;
        for decision in state.main_decisions() {
            for applied in decision.checks.borrow().iter() {
                let figures = Self::of(decision, applied);
                if applied.check.mode() == Mode::Enforce && applied.check.refuses() {
                    return figures;
                }
                let Some(figures) = figures.filter(|figures| figures.standing.window.is_some()) else { continue };
                let rank = (matches!(applied.limit(), Limit::Rate(_)), figures.standing.remaining);
                if best.is_none_or(|(best, _)| rank < best) {
                    best = Some((rank, figures));
                }
            }
        }
        best.map(|(_, figures)| figures)
    }

    /// In seconds from now, or as Unix time.
    #[inline]
    pub fn reset(&self, epoch: bool) -> Option<u64> {
        let reset = self.standing.reset?;
        Some(match epoch {
            false => reset.ceil_secs(),
            // The boundary itself, though the two clocks are read a moment apart.
            true if self.is_aligned => (SystemClock.unix() + reset - Nanos::from_millis(500)).ceil_secs(),
            true => (SystemClock.unix() + reset).ceil_secs(),
        })
    }
}
