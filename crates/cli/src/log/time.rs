//! The times in a log.

use jiff::Timestamp;
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::parse_count;

/// A logged moment, as time since the Unix epoch.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub unix: Nanos,
    /// The log does not say when in that second it was.
    pub is_whole_second: bool,
}

/// Reads `$msec`, `$time_iso8601` and `$time_local`. Lines in a row mostly have the same time, so it keeps the last.
#[derive(Default)]
pub struct TimeReader {
    text: Vec<u8>,
    moment: Option<Moment>,
}

impl TimeReader {
    pub fn read(&mut self, text: &[u8]) -> Option<Moment> {
        if text != self.text {
            text.clone_into(&mut self.text);
            let unix = parse_seconds(text).or_else(|| parse_date(text)).filter(|unix| *unix < Nanos(i64::MAX as u64));
            self.moment = unix.map(|unix| Moment { unix, is_whole_second: !text.contains(&b'.') });
        }
        self.moment
    }
}

/// Reads `12` or `12.345`.
pub fn parse_seconds(text: &[u8]) -> Option<Nanos> {
    let (whole, fraction) = match text.iter().position(|byte| *byte == b'.') {
        Some(point) => (&text[..point], &text[point + 1..text.len().min(point + 10)]),
        None => (text, &b"0"[..]),
    };
    Some(Nanos::from_secs(parse_count(whole)?) + Nanos(parse_count(fraction)? * 10u64.pow(9 - fraction.len() as u32)))
}

fn parse_date(text: &[u8]) -> Option<Nanos> {
    let moment = match text.get(2) {
        Some(b'/') => Timestamp::strptime("%d/%b/%Y:%H:%M:%S%.f %z", text),
        _ => str::from_utf8(text).ok()?.parse(),
    };
    moment.ok()?.as_nanosecond().try_into().ok().map(Nanos)
}
