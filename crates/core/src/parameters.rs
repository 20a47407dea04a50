//! The ranges, defaults and forms of a limit's parameters, which directives and rules files share.

use std::ops::RangeInclusive;

use crate::adaptive::Bounds;
use crate::units::{parse_count, parse_size};
use crate::{Algorithm, Nanos};

/// The values that a number may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// The lowest.
    pub least: u64,
    /// The highest.
    pub most: u64,
    /// The range as an error ends: "it must be …".
    pub form: &'static str,
    /// The same for a rules file, where a value could also be a fraction or a string.
    pub json_form: &'static str,
}

impl Range {
    /// Whether `number` is in the range.
    pub fn contains(&self, number: u64) -> bool {
        (self.least..=self.most).contains(&number)
    }

    /// Reads decimal digits that are in the range.
    pub fn parse(&self, text: &[u8]) -> Option<u64> {
        parse_count(text).filter(|number| self.contains(*number))
    }
}

macro_rules! range {
    ($least:literal, $most:literal $(, $suffix:literal)?) => {
        Range {
            least: $least,
            most: $most,
            form: concat!("from ", $least, " to ", $most $(, $suffix)?),
            json_form: concat!("a whole number from ", $least, " to ", $most $(, $suffix)?),
        }
    };
}

/// A concurrency limit's constant `max`.
pub const MAX: Range = range!(1, 1_000_000);
/// A concurrency limit's `queue`. It is also how many requests the queues of one zone hold, waiting or in progress.
pub const QUEUE: Range = range!(0, 100_000);
/// The `status` of a refusal.
pub const STATUS: Range = Range { form: STATUS_FORM, json_form: STATUS_FORM, ..range!(400, 599) };
const STATUS_FORM: &str = "between 400 and 599";

/// A quota's `limit`.
pub const fn limit(algorithm: Algorithm) -> Range {
    const LOG: Range = range!(0, 1000, " with \"log\"");
    const COUNTED: Range = range!(0, 50_000_000_000);
    const { assert!(LOG.most == Algorithm::Log.max_limit() && COUNTED.most == Algorithm::Fixed.max_limit()) };
    if matches!(algorithm, Algorithm::Log) { LOG } else { COUNTED }
}

/// The `unit_delay` of a concurrency limit that names none.
pub const DEFAULT_UNIT_DELAY: Nanos = Nanos::from_millis(500);
/// The `queue_timeout` of a queue that names none.
pub const DEFAULT_QUEUE_TIMEOUT: Nanos = Nanos::from_secs(30);
/// The `floor` and `ceiling` of `max=auto` where none is named.
pub const DEFAULT_BOUNDS: Bounds = Bounds { floor: 1, ceiling: 1000 };
/// The `cost` of a request where none is named.
pub const DEFAULT_COST: u64 = 1;

/// The word for a rate's `burst` without a bound.
pub const UNLIMITED: &str = "unlimited";
/// What [`UNLIMITED`] stands for as a `burst`, and `nodelay` as a `delay`.
pub const NO_BOUND: u64 = u64::MAX;

/// The form of an `algorithm`.
pub const ALGORITHM_FORM: &str = "\"fixed\", \"aligned\", \"sliding\" or \"log\"";
/// The form of a `time_zone`.
pub const TIME_ZONE_FORM: &str = "a name from the system's time zone database, like \"Europe/Berlin\"";
/// The form of an `anchor`.
pub const ANCHOR_FORM: &str = "a date like \"2026-11-03\", or a time like \"2026-11-03T09:30:00Z\"";
/// The form of a `rate`.
pub const RATE_FORM: &str = "like \"10r/s\", \"0.5r/m\" or \"10r/5s\"";
/// The form of a `window` or another time.
pub const PERIOD_FORM: &str = "a time from 1ms to 1y";
/// The same for a rules file, where a time is a string.
pub const PERIOD_JSON_FORM: &str = "a time from \"1ms\" to \"1y\"";
/// The form of a `cost`, a `delay` or a concurrency limit's `burst` in a rules file.
pub const COUNT_JSON_FORM: &str = "a whole number, 0 or more";
/// The form of a rate's `burst` in a rules file.
pub const BURST_JSON_FORM: &str = "a whole number, 0 or more, or \"unlimited\"";

/// Reads a rate's `burst`, which may be [`UNLIMITED`].
pub fn parse_burst(text: &[u8]) -> Option<u64> {
    if text == UNLIMITED.as_bytes() { Some(NO_BOUND) } else { parse_max(text) }
}

/// Reads a number that nginx would accept: one that has not overflowed.
pub fn parse_max(text: &[u8]) -> Option<u64> {
    parse_count(text).filter(|number| i64::try_from(*number).is_ok())
}

/// Reads a `priority`, which may be negative.
pub fn parse_priority(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// The bytes a second that a bandwidth zone may have.
pub const BANDWIDTH: RangeInclusive<u64> = 1 << 10..=100 << 30;

/// Reads a [`BANDWIDTH`], in nginx's syntax for sizes.
pub fn parse_bandwidth(text: &[u8]) -> Option<u64> {
    parse_size(text).map(|size| size as u64).filter(|size| BANDWIDTH.contains(size))
}

/// Reads a [`STATUS`].
pub fn parse_status(text: &[u8]) -> Option<u16> {
    STATUS.parse(text)?.try_into().ok()
}
