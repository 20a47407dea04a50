//! One line of a log, taken apart.

use limit_traffic_core::Nanos;
use memchr::{memchr, memrchr};

use super::format::Format;
use super::span::Span;
use super::time::{Moment, TimeReader, parse_seconds};

/// Why a line is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    OtherFormat,
    BadTime,
    NoRequest,
    TooLong,
    OutOfOrder,
}

impl Flaw {
    pub fn reason(self) -> &'static str {
        match self {
            Self::OtherFormat => "not in the log's format",
            Self::BadTime => "no valid time",
            Self::NoRequest => "no valid request, so no limit saw it",
            Self::TooLong => "longer than 1 MiB",
            Self::OutOfOrder => "far earlier than the lines before it; name each file by itself, or raise --lookahead",
        }
    }
}

/// Spans are of `text`, and values are still escaped.
pub struct Line<'a> {
    pub text: &'a [u8],
    fields: &'a [Span],
    /// When it was logged.
    pub moment: Moment,
    /// `$request_time`, or zero.
    pub duration: Nanos,
    /// The part of that which a limit made it wait, if the log says so.
    pub delay: Nanos,
    pub method: Span,
    /// The path and the query. It is empty if the log has no paths.
    pub target: Span,
    pub protocol: Span,
    pub agent: Span,
}

impl<'a> Line<'a> {
    /// nginx logs an empty value as a dash.
    pub fn field(&self, field: usize) -> &'a [u8] {
        Some(self.fields[field].of(self.text)).filter(|value| *value != b"-").unwrap_or_default()
    }
}

pub struct LineReader<'f> {
    format: &'f Format,
    fields: Vec<Span>,
    times: TimeReader,
}

impl<'f> LineReader<'f> {
    pub fn new(format: &'f Format) -> Self {
        Self { format, fields: vec![Span::default(); format.fields.len()], times: TimeReader::default() }
    }

    pub fn read<'a>(&'a mut self, text: &'a [u8]) -> Result<Line<'a>, Flaw> {
        self.format.split(text, &mut self.fields).ok_or(Flaw::OtherFormat)?;
        let (known, fields) = (&self.format.known, &self.fields);
        let span = |field: Option<usize>| field.map_or(Span::default(), |field| fields[field]);
        let seconds = |field| match span(field).of(text) {
            b"" | b"-" => Ok(Nanos::ZERO),
            text => parse_seconds(text).ok_or(Flaw::BadTime),
        };
        let moment = self.times.read(span(known.time).of(text)).ok_or(Flaw::BadTime)?;
        let (method, target, protocol) = match known.request {
            Some(request) => split_request(text, fields[request]).ok_or(Flaw::NoRequest)?,
            None => (span(known.method), span(known.target), Span::default()),
        };
        let target = if self.format.has_paths() { from_path_on(text, target).ok_or(Flaw::NoRequest)? } else { target };
        let (duration, delay, agent) = (seconds(known.request_time)?, seconds(known.delay)?, span(known.agent));
        Ok(Line { text, fields, moment, duration, delay, method, target, protocol, agent })
    }
}

/// The line without its end, a byte-order mark, or the zeroes that rotation by truncating leaves before it.
pub fn trimmed(text: &[u8], line: Span) -> Span {
    let whole = line.of(text);
    let rest = whole.strip_prefix("\u{feff}".as_bytes()).unwrap_or(whole);
    let start = whole.len() - rest.len() + rest.iter().take_while(|byte| **byte == 0).count();
    let end = whole.len() - whole[start..].iter().rev().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    line.part(start, end)
}

fn split_request(text: &[u8], request: Span) -> Option<(Span, Span, Span)> {
    let whole = request.of(text);
    let method = whole.iter().take_while(|byte| matches!(byte, b'A'..=b'Z' | b'_' | b'-')).count();
    let start = method + whole[method..].iter().take_while(|byte| **byte == b' ').count();
    (0 < method && method < start).then_some(())?;
    // HTTP/0.9 names no protocol.
    let end = memchr(b' ', &whole[start..]).map_or(whole.len(), |length| start + length);
    let protocol = memrchr(b' ', &whole[end..]).map_or(end, |space| end + space + 1);
    let is_valid =
        end == whole.len() || (whole[protocol..].starts_with(b"HTTP/") && whole[end..protocol].trim_ascii().is_empty());
    is_valid.then(|| (request.part(0, method), request.part(start, end), request.part(protocol, whole.len())))
}

/// A request to a proxy has a whole URL.
fn from_path_on(text: &[u8], target: Span) -> Option<Span> {
    let whole = target.of(text);
    let start = match whole {
        [b'/', ..] | [b'\\', b'/', ..] => 0,
        _ => {
            let host = memchr::memmem::find(whole, b"://")? + 3;
            host + memchr(b'/', &whole[host..])?
        }
    };
    Some(target.part(start, whole.len()))
}
