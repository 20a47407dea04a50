//! Where aligned windows end.

use jiff::civil::{Date, DateTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp};

use crate::{Nanos, Period};

const WEEK: u64 = 7 * Nanos::DAY.0;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const MONDAY_BEFORE_EPOCH: DateTime = DateTime::constant(1969, 12, 29, 0, 0, 0, 0);
/// When clocks go back, a window up to this length turns again in the hour that repeats. A longer one is stretched.
const LONGEST_REPEATED: Nanos = Nanos::from_secs(3600);

static UTC: TimeZone = TimeZone::UTC;

/// The moment that windows count from, as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// The start of this day in the quota's time zone.
    Day(Date),
    /// A whole second.
    Moment(Timestamp),
}

impl Anchor {
    /// Reads `2026-11-03`, or an RFC 3339 time, whose fraction of a second is dropped.
    pub fn parse(text: &[u8]) -> Option<Self> {
        const PARSER: DateTimeParser = DateTimeParser::new();
        match text {
            [_, _, _, _, b'-', _, _, b'-', _, _] => PARSER.parse_date(text).ok().map(Self::Day),
            [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', ..] => {
                Timestamp::from_second(PARSER.parse_timestamp(text).ok()?.as_second()).ok().map(Self::Moment)
            }
            _ => None,
        }
    }
}

/// Whose clocks aligned windows follow, and from when they count. The default is UTC, from the start of 1970.
#[derive(Clone, Copy, Debug, Default)]
pub struct Calendar {
    /// `None` is UTC.
    pub time_zone: Option<&'static TimeZone>,
    /// `None` gives whole hours and days, weeks from Monday, and months from January.
    pub anchor: Option<Anchor>,
}

impl Calendar {
    /// The first boundary after `unix`, both as time since the Unix epoch.
    pub fn window_end(&self, window: Period, unix: Nanos) -> Nanos {
        let end = || {
            let now = Timestamp::from_nanosecond(unix.0.into()).ok()?;
            let end = match window.length() <= LONGEST_REPEATED {
                true => self.next_multiple_on_clock(window, now),
                false => self.next_date(window, now),
            };
            end?.as_nanosecond().try_into().ok()
        };
        // Only a time that is centuries away lies outside the calendar.
        end().map_or(unix + window.length(), Nanos)
    }

    /// The boundary nearest to `unix`, and the length of the window that begins there. From these two a store finds the
    /// window's end by its own clock, which may differ from `unix` by almost half a window.
    pub fn nearest_window(&self, window: Period, unix: Nanos) -> (Nanos, Nanos) {
        let mut start = self.window_end(window, unix - Nanos(window.length().0 / 2));
        let mut end = self.window_end(window, start);
        // Where clocks change, a window can be far shorter or longer than the one beside it.
        while end - unix <= unix - start {
            (start, end) = (end, self.window_end(window, end));
        }
        (start, (end - start).max(start - unix))
    }

    fn zone(&self) -> &TimeZone {
        self.time_zone.unwrap_or(&UTC)
    }

    /// What the zone's clocks show at a boundary from which all others are counted.
    fn origin(&self, window: Period) -> DateTime {
        match self.anchor {
            Some(Anchor::Day(day)) => day.into(),
            Some(Anchor::Moment(moment)) => self.zone().to_datetime(moment),
            None if window.months().is_none() && window.length().0.is_multiple_of(WEEK) => MONDAY_BEFORE_EPOCH,
            None => EPOCH,
        }
    }

    /// The next moment at which the zone's clocks show a whole number of windows since the origin.
    fn next_multiple_on_clock(&self, window: Period, now: Timestamp) -> Option<Timestamp> {
        let (zone, length) = (self.zone(), i128::from(window.length().0));
        let first_from = |moment: Timestamp| {
            let early_by = self.origin(window).duration_since(zone.to_datetime(moment)).as_nanos().rem_euclid(length);
            Timestamp::from_nanosecond(moment.as_nanosecond() + early_by).ok()
        };
        let from = now.checked_add(SignedDuration::from_nanos(1)).ok()?;
        let end = first_from(from)?;
        if zone.to_offset(end) == zone.to_offset(from) {
            return Some(end);
        }
        first_from(zone.following(from).next()?.timestamp())
    }

    /// The next of the dates and times that lie whole windows from the origin. One that the clocks skip is later by
    /// as much as they skip, and of one that they repeat the first counts.
    fn next_date(&self, window: Period, now: Timestamp) -> Option<Timestamp> {
        let (origin, today, length) = (self.origin(window), self.zone().to_datetime(now), window.length().0.into());
        let month_of = |time: DateTime| i128::from(time.year()) * 12 + i128::from(time.month());
        let passed = match window.months() {
            Some(months) => (month_of(today) - month_of(origin)).div_euclid(months.into()),
            None => today.duration_since(origin).as_nanos().div_euclid(length),
        };
        let boundary = |number: i128| {
            // Each is counted from the origin, so that a short month does not move the day for good.
            let time = match window.months() {
                Some(months) => {
                    origin.checked_add(Span::new().try_months(i64::try_from(number * i128::from(months)).ok()?).ok()?)
                }
                None => origin.checked_add(SignedDuration::from_nanos_i128(number * length)),
            };
            self.zone().to_ambiguous_timestamp(time.ok()?).compatible().ok()
        };
        (passed - 1..).map_while(boundary).find(|boundary| *boundary > now)
    }
}
