//! What reading the logs came to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use limit_traffic_core::{Nanos, Period};
use serde::Serialize;

use super::line::Flaw;
use crate::text::{counted, number, shown};

/// How many lines are shown for each reason.
const SHOWN_LINES: usize = 3;

#[derive(Default, Serialize)]
pub struct Summary {
    pub requests: u64,
    pub skipped: u64,
    /// The name of the logs' format.
    pub format: String,
    /// The first and the last arrival, in UTC.
    pub from: Option<String>,
    pub to: Option<String>,
    /// Whether the log has no fractions of a second.
    pub whole_seconds: bool,
    #[serde(rename = "skipped_lines", serialize_with = "serialize_values")]
    flaws: BTreeMap<Flaw, Skipped>,
    #[serde(skip)]
    pub long_requests: u64,
    /// How many lines each log has.
    #[serde(skip)]
    pub lines: Vec<u64>,
}

#[derive(Serialize)]
struct Skipped {
    reason: &'static str,
    count: u64,
    first: Vec<String>,
}

fn serialize_values<S: serde::Serializer>(flaws: &BTreeMap<Flaw, Skipped>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(flaws.values())
}

impl Summary {
    pub(super) fn new(format: &str, logs: usize) -> Self {
        Self { format: format.into(), lines: vec![0; logs], ..Self::default() }
    }

    /// `line` is counted from 0.
    pub(super) fn skip(&mut self, flaw: Flaw, file: &str, line: u64, text: &[u8]) {
        let skipped = self.flaws.entry(flaw).or_insert(Skipped { reason: flaw.reason(), count: 0, first: Vec::new() });
        (self.skipped, skipped.count) = (self.skipped + 1, skipped.count + 1);
        if skipped.first.len() < SHOWN_LINES {
            skipped.first.push(format!("{}:{}: {}", shown(file.as_bytes()), line + 1, shown(text)));
        }
    }

    pub(super) fn set_period(&mut self, first: Nanos, last: Nanos) {
        let text = |unix: Nanos| Timestamp::from_second(unix.millis() as i64 / 1000).ok().map(|it| it.to_string());
        (self.from, self.to) = (text(first), text(last));
    }

    /// One sentence.
    pub fn headline(&self) -> String {
        let period = self.from.as_ref().zip(self.to.as_ref()).map(|(from, to)| format!(" from {from} to {to}"));
        format!(
            "{}{}, read in the format \"{}\".",
            counted(self.requests, "request"),
            period.unwrap_or_default(),
            self.format
        )
    }

    /// A sentence for each reason to skip lines, followed by the first of them, each on a line of its own.
    pub fn notes(&self, lookahead: Period) -> Vec<String> {
        let note = |Skipped { reason, count, first }: &Skipped| {
            format!("Skipped {}: {reason}.\n{}", counted(*count, "line"), first.join("\n"))
        };
        let long = (self.long_requests > 0).then(|| {
            let count = number(self.long_requests);
            format!("{count} of the requests took longer than --lookahead, and count as arriving {lookahead} before their end.")
        });
        self.flaws.values().map(note).chain(long).collect()
    }
}
