//! So many units in a window: the arithmetic that all four algorithms share.

use super::{Account, Intent, Limiter, Outcome, Receipt, Retry, Ruling, Standing, Usage, fixed, log, sliding};
use crate::{Full, Meaning, Period};

/// Where a quota's windows lie.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// A window opens at the key's first admitted request.
    #[default]
    Fixed,
    /// Windows are multiples from the Unix epoch, weeks from Monday, or calendar months, in UTC.
    Aligned,
    /// This window's count, plus the share of the previous one that still overlaps.
    Sliding,
    /// The time of each request is kept, so no span holds more than the limit. Every cost is 1.
    Log,
}

impl Algorithm {
    /// The algorithm with this [`name`](Self::name).
    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let all = [Self::Fixed, Self::Aligned, Self::Sliding, Self::Log];
        all.into_iter().find(|algorithm| algorithm.name().as_bytes() == text.as_ref())
    }

    /// The name in configurations.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Fixed => "fixed",
            Self::Aligned => "aligned",
            Self::Sliding => "sliding",
            Self::Log => "log",
        }
    }

    /// The highest limit that it can count to.
    pub const fn max_limit(self) -> u64 {
        match self {
            Self::Log => 1000,
            _ => 50_000_000_000,
        }
    }
}

/// Limits how many units are spent in a window.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub(crate) limit: u64,
    pub(crate) window: Period,
    pub(crate) algorithm: Algorithm,
    pub(crate) meaning: Meaning,
}

impl Quota {
    /// Admits `limit` units per `window`; `None` above the algorithm's
    /// [`max_limit`](Algorithm::max_limit). Quotas that differ only in `limit` share their counts.
    pub fn new(limit: u64, window: Period, algorithm: Algorithm) -> Option<Self> {
        let extent = match window.months().filter(|_| algorithm == Algorithm::Aligned) {
            Some(months) => months.into(),
            None => window.length().0,
        };
        Self { limit, window, algorithm, meaning: Meaning::named(algorithm.name()).with(extent) }.with_limit(limit)
    }

    /// The same windows and counts under another limit.
    pub fn with_limit(self, limit: u64) -> Option<Self> {
        (limit <= self.algorithm.max_limit()).then_some(Self { limit, ..self })
    }

    /// Where its windows lie.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// How long a window is.
    pub fn window(&self) -> Period {
        self.window
    }

    /// The units that count against the limit now.
    #[doc(hidden)]
    #[inline]
    pub fn used(&self, usage: Usage) -> u64 {
        match usage.earlier {
            0 => usage.count,
            earlier => usage.count + sliding::share(earlier, usage.ends_in, self.window.length()),
        }
    }

    #[inline]
    pub(super) fn is_exceeded(&self, usage: Usage) -> bool {
        self.used(usage) > self.limit
    }

    #[inline]
    pub(crate) fn judge(&self, usage: Usage, cost: u64) -> Ruling {
        match self.limit.checked_sub(cost.max(1)) {
            None => Ruling::Refuse(Retry::Never),
            Some(allowed) if self.used(usage) <= allowed => Ruling::PASS,
            Some(allowed) if self.algorithm == Algorithm::Sliding => {
                Ruling::Refuse(Retry::After(sliding::time_until(allowed, usage, self.window.length())))
            }
            Some(_) => Ruling::Refuse(Retry::After(usage.ends_in)),
        }
    }

    pub(crate) fn standing(&self, usage: Usage, charged: u64) -> Standing {
        // By a time that lags, a window that has just opened would seem longer than it is.
        let longest = if self.algorithm == Algorithm::Fixed { self.window.length() } else { usage.ends_in };
        Standing {
            limit: self.limit,
            remaining: self.limit.saturating_sub(self.used(usage).saturating_add(charged)),
            reset: Some(usage.ends_in.min(longest)),
            window: Some(self.window.length()),
        }
    }

    pub(crate) fn surcharge(&self, account: Account<'_>, units: u64) -> Result<(), Full> {
        // Counts saturate below this limit, so it refuses nothing.
        let unlimited = Self { limit: u64::MAX, ..*self };
        let units = units.min(crate::Record::MAX_COUNT);
        if self.algorithm == Algorithm::Log || unlimited.commit(account, units).ruling.admits() {
            Ok(())
        } else {
            Err(Full)
        }
    }

    #[inline(always)]
    fn rule(&self, account: Account<'_>, cost: u64, intent: Intent) -> Outcome {
        match self.algorithm {
            Algorithm::Fixed | Algorithm::Aligned => fixed::rule(self, account, cost, intent),
            Algorithm::Sliding => sliding::rule(self, account, cost, intent),
            Algorithm::Log => log::rule(self, account, intent),
        }
    }
}

impl Limiter for Quota {
    #[inline(always)]
    fn check(&self, account: Account<'_>, cost: u64) -> Outcome {
        self.rule(account, cost, Intent::Check)
    }

    #[inline(always)]
    fn commit(&self, account: Account<'_>, cost: u64) -> Outcome {
        self.rule(account, cost, Intent::Commit)
    }

    #[inline(never)]
    fn undo(&self, account: Account<'_>, receipt: Receipt) {
        match self.algorithm {
            _ if receipt.is_empty() => {}
            Algorithm::Fixed | Algorithm::Aligned => fixed::refund(account, self.meaning, receipt),
            Algorithm::Sliding => {
                sliding::halves(self).into_iter().for_each(|half| fixed::refund(account, half, receipt))
            }
            Algorithm::Log => log::undo(self, account, receipt),
        }
    }
}
