//! Where aligned windows end.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use crate::{Nanos, Period};

const WEEK: u64 = 7 * Nanos::DAY.0;
/// The Unix epoch was a Thursday.
const MONDAY_TO_EPOCH: u64 = 3 * Nanos::DAY.0;

/// The first boundary after `unix`, both as time since the Unix epoch.
pub fn aligned_window_end(window: Period, unix: Nanos) -> Nanos {
    if let Some(end) = window.months().and_then(|months| end_of_months(months.into(), unix)) {
        return end;
    }
    let length = window.length().0;
    let phase = if length.is_multiple_of(WEEK) { MONDAY_TO_EPOCH } else { 0 };
    unix + Nanos(length - unix.0.saturating_add(phase) % length)
}

/// Months are counted from January 1970, so three make the quarters and twelve the year.
fn end_of_months(months: i16, unix: Nanos) -> Option<Nanos> {
    let today = Offset::UTC.to_datetime(Timestamp::from_second((unix.0 / Nanos::SECOND.0).try_into().ok()?).ok()?);
    let month = (today.year() - 1970) * 12 + i16::from(today.month() - 1);
    let end = (month / months + 1) * months;
    let first_day = Date::new(1970 + end / 12, (end % 12 + 1).try_into().ok()?, 1).ok()?;
    Some(Nanos::from_secs(Offset::UTC.to_timestamp(first_day.into()).ok()?.as_second().try_into().ok()?))
}
