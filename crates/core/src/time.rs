//! Time as the limiters see it: given to them, never read by them.

use std::ops::{Add, Sub};
use std::time::Duration;

/// A length of time, or a moment on a [`Clock`]. Adding and subtracting saturate.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub struct Nanos(pub u64);

impl Nanos {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// One millisecond.
    pub const MILLISECOND: Self = Self(1_000_000);
    /// One second.
    pub const SECOND: Self = Self(1_000_000_000);
    /// The latest time that a [`Clock`] may show: 24 years.
    pub const CLOCK_RANGE: Self = Self(24 * Self::YEAR.0);
    pub(crate) const DAY: Self = Self::from_secs(86_400);
    pub(crate) const YEAR: Self = Self(365 * Self::DAY.0);

    /// That many milliseconds.
    pub const fn from_millis(millis: u64) -> Self {
        Self(millis.saturating_mul(Self::MILLISECOND.0))
    }

    /// That many seconds.
    pub const fn from_secs(secs: u64) -> Self {
        Self(secs.saturating_mul(Self::SECOND.0))
    }

    /// Whole milliseconds, rounded down.
    pub const fn millis(self) -> u64 {
        self.0 / Self::MILLISECOND.0
    }

    /// Whole milliseconds, rounded up.
    pub const fn ceil_millis(self) -> u64 {
        self.0.div_ceil(Self::MILLISECOND.0)
    }

    /// Whole seconds, rounded up.
    pub const fn ceil_secs(self) -> u64 {
        self.0.div_ceil(Self::SECOND.0)
    }

    /// The start of the millisecond that this moment lies in.
    pub(crate) const fn floor(self) -> Self {
        Self::from_millis(self.millis())
    }
}

impl From<Duration> for Nanos {
    /// Saturates at 584 years.
    #[inline]
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Nanos> for Duration {
    #[inline]
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

impl Add for Nanos {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Nanos {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// The time, which must be the same for all who share a table.
pub trait Clock {
    /// A clock that never steps and started less than 24 years ago, such as `CLOCK_MONOTONIC`.
    /// Unix time is not one. Past [`Nanos::CLOCK_RANGE`] a table has no room for any new key, and counts
    /// each as an overflow.
    fn now(&self) -> Nanos;

    /// A cheaper reading of [`now`](Self::now) that may lag. Nothing is refused, delayed or begun by it.
    fn recent(&self) -> Nanos {
        self.now()
    }

    /// The time since the Unix epoch. Only the opening of an aligned window reads it.
    fn unix(&self) -> Nanos;
}

/// A moment is a clock that stands still, and whose zero is the Unix epoch.
impl Clock for Nanos {
    fn now(&self) -> Nanos {
        *self
    }

    fn unix(&self) -> Nanos {
        *self
    }
}
