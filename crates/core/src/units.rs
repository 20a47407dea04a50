//! Numbers, sizes, times and rates as configurations write them. Only an error allocates.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Nanos;
use crate::error::{Cause, ParameterError};

/// Reads decimal digits. A number too large for 64 bits saturates.
pub fn parse_count(text: &[u8]) -> Option<u64> {
    if text.is_empty() {
        return None;
    }
    text.iter().try_fold(0u64, |number, byte| {
        byte.is_ascii_digit().then(|| number.saturating_mul(10).saturating_add(u64::from(byte - b'0')))
    })
}

/// Reads a number of bytes, with an optional `k`, `m` or `g` in either case.
pub fn parse_size(text: &[u8]) -> Option<usize> {
    let (number, unit) = split_digits(text);
    let scale: u64 = match unit {
        b"" => 1,
        b"k" | b"K" => 1 << 10,
        b"m" | b"M" => 1 << 20,
        b"g" | b"G" => 1 << 30,
        _ => return None,
    };
    isize::try_from(parse_count(number)?.checked_mul(scale)?).ok()?.try_into().ok()
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

/// Longest first. With each unit, the calendar months it stands for.
const TIME_UNITS: [(&str, Nanos, u64); 8] = [
    ("y", Nanos::YEAR, 12),
    ("M", Nanos(30 * Nanos::DAY.0), 1),
    ("w", Nanos(7 * Nanos::DAY.0), 0),
    ("d", Nanos::DAY, 0),
    ("h", Nanos::from_secs(3600), 0),
    ("m", Nanos::from_secs(60), 0),
    ("s", Nanos::SECOND, 0),
    ("ms", Nanos::MILLISECOND, 0),
];

/// A length of time from 1 ms to 1 year, which remembers whether it was written in months.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    length: Nanos,
    months: u8,
}

impl Period {
    /// A period of this length, if that is whole milliseconds and in range.
    pub fn new(length: Nanos) -> Option<Self> {
        let valid = (Nanos::MILLISECOND..=Nanos::YEAR).contains(&length) && length == length.floor();
        valid.then_some(Self { length, months: 0 })
    }

    /// All of it in 44 bits, for shared memory.
    #[doc(hidden)]
    pub fn to_bits(self) -> u64 {
        self.length.millis() << u8::BITS | u64::from(self.months)
    }

    /// The period that [`to_bits`](Self::to_bits) gave these.
    #[doc(hidden)]
    pub fn from_bits(bits: u64) -> Option<Self> {
        Some(Self { months: bits as u8, ..Self::new(Nanos::from_millis(bits >> u8::BITS))? })
    }

    /// Reads nginx's time syntax: `500ms`, `90`, `1h30m`, `1M`.
    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let mut rest = text.as_ref();
        let mut units = TIME_UNITS.iter();
        let (mut length, mut months, mut only_months) = (Nanos::ZERO, 0u64, true);
        while !rest.is_empty() {
            let (number, tail) = split_digits(rest);
            let (name, tail) = tail.split_at(tail.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
            let name = if name.is_empty() { b"s" } else { name };
            // Searching on from the last match keeps the units in descending order.
            let &(_, unit, unit_months) = units.find(|unit| unit.0.as_bytes() == name)?;
            let number = parse_count(number)?;
            length = length + Nanos(unit.0.saturating_mul(number));
            months = months.saturating_add(unit_months.saturating_mul(number));
            only_months &= unit_months > 0 || number == 0;
            rest = tail.trim_ascii_start();
        }
        let months = if only_months { u8::try_from(months).ok()? } else { 0 };
        Some(Self { months, ..Self::new(length)? })
    }

    /// The length, with a month as 30 days and a year as 365.
    pub fn length(self) -> Nanos {
        self.length
    }

    /// The number of calendar months, if it was written in months or years alone.
    pub(crate) fn months(self) -> Option<u8> {
        (self.months > 0).then_some(self.months)
    }
}

impl FromStr for Period {
    type Err = ParameterError;

    fn from_str(text: &str) -> Result<Self, ParameterError> {
        Self::parse(text).ok_or_else(|| Cause::PeriodText(text.into()).into_error())
    }
}

impl TryFrom<Duration> for Period {
    type Error = ParameterError;

    fn try_from(length: Duration) -> Result<Self, ParameterError> {
        Self::new(length.into()).ok_or_else(|| Cause::Period(length).into_error())
    }
}

impl fmt::Display for Period {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fits =
            |unit: &&(&str, Nanos, u64)| (unit.2 > 0) == (self.months > 0) && self.length.0.is_multiple_of(unit.1.0);
        let (name, unit, _) = TIME_UNITS.iter().find(fits).ok_or(fmt::Error)?;
        write!(out, "{}{name}", self.length.0 / unit.0)
    }
}

/// Units per time, as a fraction in lowest terms: between one a year and one a nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub(crate) units: u64,
    pub(crate) nanos: u64,
}

impl Rate {
    /// So many `units` in each `period`.
    pub fn new(units: u64, period: Duration) -> Result<Self, ParameterError> {
        let nanos = u64::try_from(period.as_nanos()).ok().filter(|nanos| *nanos > 0);
        let rate = nanos.and_then(|nanos| Self::reduced(units.into(), nanos.into()));
        rate.ok_or_else(|| Cause::Rate(units, period).into_error())
    }

    /// Reads `10r/s`, `30r/m`, `0.5r/s`, `10r/5s`, or a bare number, which is per second.
    pub fn parse(text: impl AsRef<[u8]>) -> Option<Self> {
        let (whole, rest) = split_digits(text.as_ref());
        let (fraction, rest) = match rest.strip_prefix(b".") {
            Some(rest) => split_digits(rest),
            None => (&b"0"[..], rest),
        };
        let scale = 10u128.pow(u32::try_from(fraction.len()).ok().filter(|digits| *digits <= 9)?);
        let units = u128::from(parse_count(whole)?) * scale + u128::from(parse_count(fraction)?);
        let period = match rest {
            b"" => Nanos::SECOND,
            _ => {
                let period = rest.strip_prefix(b"r/")?;
                match TIME_UNITS.iter().find(|unit| unit.0.as_bytes() == period) {
                    Some(unit) => unit.1,
                    None => Period::parse(period)?.length,
                }
            }
        };
        Self::reduced(units, u128::from(period.0) * scale)
    }

    fn reduced(units: u128, nanos: u128) -> Option<Self> {
        if nanos.checked_div(units)? > u128::from(Nanos::YEAR.0) {
            return None;
        }
        // The clock tells nothing finer than a nanosecond, so a faster rate limits nothing more.
        let units = units.min(nanos);
        let (mut divisor, mut remainder) = (nanos, units);
        while remainder != 0 {
            (divisor, remainder) = (remainder, divisor % remainder);
        }
        Some(Self { units: (units / divisor).try_into().ok()?, nanos: (nanos / divisor).try_into().ok()? })
    }

    /// The time it takes to pay off `units`, rounded down once.
    pub(crate) fn span(self, units: u64) -> Nanos {
        let span = u128::from(units) * u128::from(self.nanos) / u128::from(self.units);
        Nanos(span.try_into().unwrap_or(u64::MAX))
    }
}

impl FromStr for Rate {
    type Err = ParameterError;

    fn from_str(text: &str) -> Result<Self, ParameterError> {
        Self::parse(text).ok_or_else(|| Cause::RateText(text.into()).into_error())
    }
}
