//! So many units in a window: the arithmetic that all four algorithms share.

use std::str::FromStr;

use super::{Admission, Allowance, Calendar, Retry, Usage};
use crate::error::{Cause, ParameterError};
use crate::{Key, Nanos, Period, RecordTag};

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

impl FromStr for Algorithm {
    type Err = ParameterError;

    fn from_str(text: &str) -> Result<Self, ParameterError> {
        Self::parse(text).ok_or_else(|| Cause::Algorithm(text.into()).into_error())
    }
}

/// Limits how many units are spent in a window.
#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub(crate) limit: u64,
    pub(crate) window: Period,
    pub(crate) algorithm: Algorithm,
    pub(crate) tag: RecordTag,
    /// It is no part of the tag, so a window that is open outlasts a change of it.
    pub(crate) calendar: Calendar,
    /// If the quota counts different values, the request's own with [`COUNTS_VALUES`] added. Otherwise 0.
    pub(super) value: u64,
}

const COUNTS_VALUES: u64 = 1 << 63;

impl Quota {
    /// Admits `limit` units per `window`; `None` above the algorithm's
    /// [`max_limit`](Algorithm::max_limit). Quotas that differ only in `limit` share their counts.
    pub fn new(limit: u64, window: Period, algorithm: Algorithm) -> Option<Self> {
        let extent = match window.months().filter(|_| algorithm == Algorithm::Aligned) {
            Some(months) => months.into(),
            None => window.length().0,
        };
        let tag = RecordTag::named(algorithm.name()).with(extent);
        Self { limit, window, algorithm, tag, calendar: Calendar::default(), value: 0 }.with_limit(limit)
    }

    /// The same counts, whose aligned windows open by `calendar`.
    #[doc(hidden)]
    pub fn with_calendar(self, calendar: Calendar) -> Self {
        Self { calendar, ..self }
    }

    /// What its windows open by, if they are aligned.
    #[doc(hidden)]
    pub fn calendar(&self) -> Calendar {
        self.calendar
    }

    /// Counts the different values that a key sends, and not its requests. The window must be fixed or aligned.
    #[doc(hidden)]
    pub fn counting_values(self) -> Self {
        Self { tag: self.tag.with(COUNTS_VALUES), value: COUNTS_VALUES, ..self }
    }

    /// A quota that [counts values](Self::counting_values), for a request that sends this one.
    #[doc(hidden)]
    pub fn for_value(self, value: Key) -> Self {
        Self { value: COUNTS_VALUES | value.bits(), ..self }
    }

    /// `None` unless it counts values.
    #[doc(hidden)]
    #[inline]
    pub fn value(&self) -> Option<Key> {
        (self.value != 0).then_some(Key::from_bits(self.value))
    }

    /// Like [`new`](Self::new), with an error that says what is wrong.
    pub fn try_new(limit: u64, window: Period, algorithm: Algorithm) -> Result<Self, ParameterError> {
        let too_high = || Cause::Limit { limit, most: algorithm.max_limit(), algorithm: algorithm.name() }.into_error();
        Self::new(limit, window, algorithm).ok_or_else(too_high)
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
            earlier => usage.count + share(earlier, usage.ends_in, self.window.length()),
        }
    }

    #[inline]
    pub(super) fn is_exceeded(&self, usage: Usage) -> bool {
        self.used(usage) > self.limit
    }

    #[inline]
    pub(crate) fn judge(&self, usage: Usage, cost: u64) -> Admission {
        match self.limit.checked_sub(cost.max(1)) {
            None => Admission::Refuse(Retry::Never),
            Some(allowed) if self.used(usage) <= allowed => Admission::PASS,
            Some(allowed) if self.algorithm == Algorithm::Sliding => {
                Admission::Refuse(Retry::After(time_until(allowed, usage, self.window.length())))
            }
            Some(_) => Admission::Refuse(Retry::After(usage.ends_in)),
        }
    }

    pub(crate) fn allowance(&self, usage: Usage, charged: u64) -> Allowance {
        // By a time that lags, a window that has just opened would seem longer than it is.
        let longest = if self.algorithm == Algorithm::Fixed { self.window.length() } else { usage.ends_in };
        Allowance {
            limit: self.limit,
            remaining: self.limit.saturating_sub(self.used(usage).saturating_add(charged)),
            reset: Some(usage.ends_in.min(longest)),
            window: Some(self.window.length()),
        }
    }
}

/// The part of the `earlier` sliding window's count that still overlaps, rounded up.
fn share(earlier: u64, ends_in: Nanos, window: Nanos) -> u64 {
    let overlap = u128::from(ends_in.min(window).ceil_millis());
    (u128::from(earlier) * overlap).div_ceil(window.millis().into()) as u64
}

/// How long until a sliding quota counts no more than `allowed` units.
fn time_until(allowed: u64, usage: Usage, window: Nanos) -> Nanos {
    let overlap_of = |kept: u64, count: u64| {
        Nanos::from_millis((u128::from(kept) * u128::from(window.millis()) / u128::from(count.max(1))) as u64)
    };
    match allowed.checked_sub(usage.count) {
        Some(kept) => usage.ends_in - overlap_of(kept, usage.earlier),
        None => usage.ends_in + window - overlap_of(allowed, usage.count),
    }
}
