//! The report's content. Its fields are the members of the JSON, which programs rely on.

use limit_traffic_core::{Period, Status};
use serde::{Serialize, Serializer};

use super::timeline::Timeline;
use crate::limits::Omission;
use crate::log::Summary;
use crate::text::{counted, number, with_share};

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub passed: u64,
    pub delayed: u64,
    pub rejected: u64,
    /// Those of the rejected whose key was banned.
    pub banned: u64,
    pub delayed_dry_run: u64,
    pub rejected_dry_run: u64,
    /// The keys with a request that did not just pass. Only a zone has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clients_touched: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clients_rejected: Option<u64>,
}

impl Counts {
    pub fn add(&mut self, status: Status, is_banned: bool) {
        *match status {
            Status::Passed => &mut self.passed,
            Status::Delayed => &mut self.delayed,
            Status::Rejected => &mut self.rejected,
            Status::DelayedDryRun => &mut self.delayed_dry_run,
            Status::RejectedDryRun => &mut self.rejected_dry_run,
        } += 1;
        self.banned += u64::from(is_banned && status == Status::Rejected);
    }

    fn requests(&self) -> u64 {
        self.passed + self.delayed + self.rejected + self.delayed_dry_run + self.rejected_dry_run
    }
}

/// A key that a zone has hit hard. Dry runs count as what they would have done.
#[derive(Serialize)]
pub struct Hit {
    pub key: String,
    pub rejected: u64,
    pub delayed: u64,
    pub banned: bool,
    pub user_agents: Vec<String>,
    pub paths: Vec<String>,
}

#[derive(Serialize)]
pub struct ZoneReport {
    pub kind: &'static str,
    pub key: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
    pub clients: u64,
    pub clients_are_exact: bool,
    /// In seconds.
    pub longest_delay: f64,
    /// Both in bytes.
    pub size: u64,
    pub size_needed: u64,
    /// If each second's requests had come at once. Only for a log with whole seconds.
    pub worst_case: Option<Counts>,
    pub worst_hit: Vec<Hit>,
    #[serde(skip)]
    pub timeline: Timeline,
}

impl ZoneReport {
    /// Its figures, with a row of headings first. There is a second column for the worst case.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let columns: Vec<_> = [self.counts].into_iter().chain(self.worst_case).collect();
        let row = |name: &str, cell: &dyn Fn(&Counts) -> String| {
            [name.into()].into_iter().chain(columns.iter().map(cell)).collect()
        };
        let headings = if columns.len() == 1 { &["", "replayed"][..] } else { &["", "spread evenly", "all at once"] };
        let mut rows: Vec<Vec<String>> = vec![headings.iter().map(ToString::to_string).collect()];
        type Read = fn(&Counts) -> u64;
        let requests: [(&str, Read, bool); 6] = [
            ("passed", |it| it.passed, true),
            ("delayed", |it| it.delayed, true),
            ("refused", |it| it.rejected, true),
            ("refused by a ban", |it| it.banned, false),
            ("delayed, dry run", |it| it.delayed_dry_run, false),
            ("refused, dry run", |it| it.rejected_dry_run, false),
        ];
        for (name, read, _) in
            requests.iter().filter(|(_, read, always)| *always || columns.iter().any(|it| read(it) > 0))
        {
            rows.push(row(name, &|counts| with_share(read(counts), counts.requests())));
        }
        rows.push(row("clients touched", &|counts| with_share(counts.clients_touched.unwrap_or(0), self.clients)));
        rows.push(row("clients refused", &|counts| with_share(counts.clients_rejected.unwrap_or(0), self.clients)));
        rows
    }

    /// Such as "req by $binary_remote_addr".
    pub fn subject(&self) -> String {
        self.key.as_ref().map_or(self.kind.into(), |key| format!("{} by {key}", self.kind))
    }

    /// Its clients, its longest delay and the size that it needs, in sentences.
    pub fn remarks(&self) -> String {
        if self.clients == 0 {
            return "No request came to its limits with a key that is not empty.".into();
        }
        let clients =
            format!("{}{}", if self.clients_are_exact { "" } else { "about " }, counted(self.clients, "client"));
        let delay =
            Some(self.longest_delay).filter(|delay| *delay > 0.0).map(|it| format!(" The longest delay was {it} s."));
        let (size, needed) = (in_nginx_units(self.size), in_nginx_units(self.size_needed.max(32 << 10)));
        let verdict = if self.size_needed > self.size { "is too small" } else { "is enough" };
        format!("It saw {clients}.{} It needs a size of {needed}, so {size} {verdict}.", delay.unwrap_or_default())
    }
}

/// Rounded up.
fn in_nginx_units(bytes: u64) -> String {
    if bytes < 1 << 20 { format!("{}k", bytes.div_ceil(1 << 10)) } else { format!("{}m", bytes.div_ceil(1 << 20)) }
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub log: Summary,
    /// Each request once, by the most that any limit did to it.
    pub total: Counts,
    #[serde(serialize_with = "serialize_pairs")]
    pub zones: Vec<(String, ZoneReport)>,
    pub not_replayed: Vec<Omission>,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub lookahead: Period,
}

fn serialize_pairs<S: Serializer>(zones: &[(String, ZoneReport)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(zones.iter().map(|(name, zone)| (name, zone)))
}

impl Report {
    /// The sentences that open it.
    pub fn introduction(&self) -> Vec<String> {
        let (Counts { delayed, rejected, .. }, all) = (self.total, self.log.requests);
        let (rejected, delayed) = (with_share(rejected, all), with_share(delayed, all));
        let outcome = match all - self.total.requests() {
            0 => format!("The limits refuse {rejected} and delay {delayed}."),
            free => format!("The limits refuse {rejected} and delay {delayed}. No limit applies to {}.", number(free)),
        };
        let seconds = "The log has only whole seconds. So each second's requests are spread evenly, and as the worst case come all at once.";
        let has_worst_case = self.zones.iter().any(|(_, zone)| zone.worst_case.is_some());
        [self.log.headline(), outcome].into_iter().chain(has_worst_case.then(|| seconds.into())).collect()
    }

    /// All that the figures leave out or assume. Any further line of one is from the log.
    pub fn caveats(&self) -> Vec<String> {
        let omitted = |Omission { zone, position, reason }: &Omission| {
            format!("Not replayed: zone \"{zone}\" in {position}: {reason}.")
        };
        self.not_replayed
            .iter()
            .map(omitted)
            .chain(self.notes.iter().cloned())
            .chain(self.log.notes(self.lookahead))
            .collect()
    }
}
