//! One zone's statistics.

use std::io;
use std::rc::Rc;

use limit_traffic_config::{ZoneConfig, ZoneKind};
use limit_traffic_core::internal::{Census, Counters, Directory, Label, Labels, Tally, Top};
use limit_traffic_core::{Key, Nanos, Status};

use super::histogram::{Buckets, Histogram};
use crate::runtime::Runtime;

/// Each status with its name, in the order of their counters.
pub const RESULTS: [(Status, &str); 5] = [
    (Status::Passed, "passed"),
    (Status::DelayedDryRun, "delayed_dry_run"),
    (Status::RejectedDryRun, "rejected_dry_run"),
    (Status::Delayed, "delayed"),
    (Status::Rejected, "rejected"),
];
const DELAY_BUCKETS: &Buckets =
    &[5_000, 10_000, 25_000, 100_000, 250_000, 1_000_000, 2_500_000, 10_000_000, 30_000_000, 60_000_000];

// The counters that follow the results: a zone's, and a rule's.
const BANS: usize = RESULTS.len();
const EARLIER_EVICTIONS: usize = BANS + 1;
const EARLIER_OVERFLOWS: usize = BANS + 2;
const WAITS: usize = BANS + 3;
const TIMEOUTS: usize = BANS + 4;
const BYTES: usize = BANS + 5;
const COST: usize = RESULTS.len();

/// A zone's statistics, which pass from one configuration to the next.
#[derive(Clone)]
pub struct Stats {
    runtime: Rc<dyn Runtime>,
    counters: Counters<11, 64>,
    pub delays: Histogram,
    rules: Option<(Directory, Counters<6, 8>)>,
    /// The heaviest keys, and the text of banned ones.
    keys: Option<(Top, Labels)>,
}

/// A zone's figures now.
pub struct Figures {
    /// In the order of [`RESULTS`].
    pub requests: [u64; RESULTS.len()],
    pub keys: u64,
    pub capacity: u64,
    pub evictions: u64,
    pub overflows: u64,
    pub banned_keys: u64,
    pub bans: u64,
    /// Requests that have had to wait in a queue, and those of them whose time ran out.
    pub waits: u64,
    pub timeouts: u64,
    /// What has been sent under a bandwidth zone.
    pub bytes: u64,
}

#[derive(Default)]
pub struct RuleFigures {
    pub requests: [u64; RESULTS.len()],
    pub cost: u64,
}

impl Stats {
    pub fn new(zone: &ZoneConfig, runtime: Rc<dyn Runtime>, previous: Option<&Self>) -> io::Result<Self> {
        let mut stats = match previous {
            Some(previous) => Self { runtime, ..previous.clone() },
            None => Self {
                runtime,
                counters: Counters::new(1)?,
                delays: Histogram::new(DELAY_BUCKETS)?,
                rules: None,
                keys: None,
            },
        };
        if stats.rules.is_none() && zone.spec.kind() == ZoneKind::Rules {
            stats.rules = Some((Directory::new()?, Counters::new(Directory::ROWS)?));
        }
        stats.keys = match (zone.top, stats.keys) {
            (0, _) => None,
            (size, Some((top, labels))) => Some((if top.size() == size { top } else { Top::new(size)? }, labels)),
            (size, None) => Some((Top::new(size)?, Labels::new()?)),
        };
        Ok(stats)
    }

    pub fn count_request(&self, status: Status, wait: Nanos) {
        self.counters.add(self.runtime.worker_number(), 0, status as usize, 1);
        if status == Status::Delayed {
            self.delays.observe(self.runtime.worker_number(), wait);
        }
    }

    pub fn count_ban(&self) {
        self.counters.add(self.runtime.worker_number(), 0, BANS, 1);
    }

    pub fn count_wait(&self) {
        self.counters.add(self.runtime.worker_number(), 0, WAITS, 1);
    }

    pub fn count_bytes(&self, bytes: u64) {
        self.counters.add(self.runtime.worker_number(), 0, BYTES, bytes);
    }

    pub fn count_timeout(&self) {
        self.counters.add(self.runtime.worker_number(), 0, TIMEOUTS, 1);
    }

    /// A table counts its own losses, so those of one that is replaced are kept here.
    pub fn carry_losses(&self, old: [u64; 2], new: [u64; 2]) {
        self.counters.add(0, 0, EARLIER_EVICTIONS, old[0].wrapping_sub(new[0]));
        self.counters.add(0, 0, EARLIER_OVERFLOWS, old[1].wrapping_sub(new[1]));
    }

    /// Where the rule with this name is counted.
    pub fn rule_row(&self, name: &str) -> Option<usize> {
        self.rules.as_ref()?.0.enter(name.as_bytes())
    }

    /// Without a status, only a cost is counted.
    pub fn count_rule(&self, row: usize, status: Option<Status>, cost: u64) {
        if let Some((_, counters)) = &self.rules {
            status.inspect(|status| counters.add(self.runtime.worker_number(), row, *status as usize, 1));
            // No limit counts further, and the counter is far from wrapping around.
            counters.add(self.runtime.worker_number(), row, COST, cost.min(limit_traffic_core::Record::MAX_COUNT));
        }
    }

    pub fn count_key(&self, key: Key, label: Label<&[u8]>, tally: Tally) {
        if let Some((top, _)) = &self.keys {
            top.add(self.runtime.worker_number(), key, label, tally, self.runtime.recent());
        }
    }

    /// Keeps a banned key's text, if the zone keeps any.
    pub fn label_ban(&self, key: Key, label: Label<&[u8]>, is_banned: impl Fn(Key) -> bool) {
        if let Some((_, labels)) = &self.keys {
            labels.keep(key, label, is_banned);
        }
    }

    pub fn ban_label(&self, key: Key) -> Option<Label<Vec<u8>>> {
        self.keys.as_ref()?.1.get(key)
    }

    pub fn heaviest(&self) -> Vec<(Label<Vec<u8>>, Tally)> {
        self.keys.as_ref().map(|(top, _)| top.heaviest(self.runtime.recent())).unwrap_or_default()
    }

    pub fn of_rule(&self, name: &str) -> RuleFigures {
        let read = |(names, counters): &(Directory, Counters<6, 8>)| Some(counters.read(names.find(name.as_bytes())?));
        self.rules
            .as_ref()
            .and_then(read)
            .map_or_else(RuleFigures::default, |[requests @ .., cost]| RuleFigures { requests, cost })
    }

    /// Joins the counters to what the zone's table says of itself.
    pub fn figures(&self, census: Census, [evictions, overflows]: [u64; 2]) -> Figures {
        let [requests @ .., bans, earlier_evictions, earlier_overflows, waits, timeouts, bytes] = self.counters.read(0);
        Figures {
            requests,
            keys: census.records as u64,
            // Up to half full, a table forgets nothing.
            capacity: census.cells as u64 / 2,
            evictions: evictions.wrapping_add(earlier_evictions),
            overflows: overflows.wrapping_add(earlier_overflows),
            banned_keys: census.bans as u64,
            bans,
            waits,
            timeouts,
            bytes,
        }
    }
}
