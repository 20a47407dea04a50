//! Adding up what the limits have done.

use std::rc::Rc;

use limit_traffic_config::ZoneConfig;
use limit_traffic_core::{Nanos, Status};
use limit_traffic_engine::Finding;

use super::clients::{Distinct, PeakRecords};
use super::request::LoggedRequest;
use super::verdicts::Verdicts;
use super::worst_hit::{Blow, WorstHit};
use crate::conf::Outline;
use crate::log::Batch;
use crate::report::{Counts, Timeline, ZoneReport};
use crate::site::Router;

/// As in the manual: up to half full, a zone forgets nothing.
const BYTES_PER_RECORD: u64 = 32;

/// Where a request is in the log, and when it arrived.
pub struct Logged {
    pub batch: Rc<Batch<Router>>,
    pub index: usize,
    pub unix: Nanos,
}

#[derive(Default)]
struct ZoneTally {
    counts: Counts,
    touched: Distinct,
    refused: Distinct,
    clients: Distinct,
    records: PeakRecords,
    longest_delay: Nanos,
    worst_hit: WorstHit,
    timeline: Timeline,
}

pub struct Tally {
    zones: Vec<ZoneTally>,
    /// Without this it keeps only the counts.
    has_details: bool,
    /// For each zone that has applied to the request being counted, the most that it did, and whether by a ban.
    of_request: Vec<(usize, Status, bool)>,
    pub total: Counts,
    pub verdicts: Option<Verdicts>,
}

impl Tally {
    pub fn new(zones: usize, has_details: bool, has_verdicts: bool) -> Self {
        let (zones, verdicts) =
            ((0..zones).map(|_| ZoneTally::default()).collect(), has_verdicts.then(Verdicts::default));
        Self { zones, has_details, of_request: Vec::new(), total: Counts::default(), verdicts }
    }

    /// The request has been decided `now`, and if it passed goes on for `service`.
    pub fn count(&mut self, logged: &Logged, request: &LoggedRequest, now: Nanos, service: Nanos) {
        self.of_request.clear();
        request.findings(|finding| {
            let (zone, seen) = (&mut self.zones[finding.zone], (finding.zone, finding.status, finding.is_banned));
            // A request counts once in a zone, as in the module's metrics.
            let earlier = self.of_request.iter_mut().find(|(zone, ..)| *zone == finding.zone);
            let is_first_blow = earlier.as_ref().is_none_or(|(_, status, _)| *status == Status::Passed);
            match earlier {
                Some(earlier) => *earlier = seen.max(*earlier),
                None => self.of_request.push(seen),
            }
            zone.count_client(&finding);
            if self.has_details {
                zone.keep_details(&finding, Some(logged).filter(|_| is_first_blow), now, service);
            }
        });
        for (zone, status, is_banned) in &self.of_request {
            self.zones[*zone].counts.add(*status, *is_banned);
            if self.has_details {
                self.zones[*zone].timeline.add(logged.unix, *status);
            }
        }
        let verdict = self.of_request.iter().map(|(_, status, is_banned)| (*status, *is_banned)).max();
        verdict.inspect(|(status, is_banned)| self.total.add(*status, *is_banned));
        if let Some(verdicts) = &mut self.verdicts {
            let line = logged.batch.lines_before as usize + logged.batch.entries[logged.index].number as usize;
            verdicts.set(logged.batch.source, line, verdict.map(|(status, _)| status));
        }
    }

    /// Takes out the figures of the zone with this index.
    pub fn report(&mut self, index: usize, config: &ZoneConfig, outline: &Outline) -> ZoneReport {
        let zone = std::mem::take(&mut self.zones[index]);
        let has_binary_address = config.spec.key().is_some_and(|key| outline.may_give_binary_address(&key.text));
        ZoneReport {
            kind: config.spec.kind().name(),
            key: config.spec.key().map(|key| key.text.to_string()),
            counts: zone.counts(),
            clients: zone.clients.count(),
            clients_are_exact: zone.clients.is_exact(),
            longest_delay: zone.longest_delay.millis() as f64 / 1000.0,
            size: config.size as u64,
            size_needed: zone.records.peak * BYTES_PER_RECORD,
            worst_case: None,
            worst_hit: zone.worst_hit.into_hits(has_binary_address),
            timeline: zone.timeline,
        }
    }

    pub fn counts(&self, index: usize) -> Counts {
        self.zones[index].counts()
    }
}

impl ZoneTally {
    fn counts(&self) -> Counts {
        Counts {
            clients_touched: Some(self.touched.count()),
            clients_rejected: Some(self.refused.count()),
            ..self.counts
        }
    }

    fn count_client(&mut self, finding: &Finding<'_>) {
        if finding.status != Status::Passed {
            self.touched.add(finding.key.bits());
        }
        if is_refusal(finding.status) {
            self.refused.add(finding.key.bits());
        }
    }

    /// Without `logged`, the request has been counted among the key's blows already.
    fn keep_details(&mut self, finding: &Finding<'_>, logged: Option<&Logged>, now: Nanos, service: Nanos) {
        self.longest_delay = self.longest_delay.max(finding.wait);
        let is_known = finding.footprint.is_some_and(|footprint| {
            let lifetime = if footprint.lifetime == Nanos::ZERO { service } else { footprint.lifetime };
            self.records.keep(footprint.id, footprint.records, now, now + lifetime)
        });
        if !is_known {
            self.clients.add(finding.key.bits());
        }
        if let Some(Logged { batch, index, .. }) = logged.filter(|_| finding.status != Status::Passed) {
            let (agent, target) =
                (batch.entries[*index].agent.of(&batch.text), batch.entries[*index].target.of(&batch.text));
            let path = &target[..memchr::memchr(b'?', target).unwrap_or(target.len())];
            let Finding { key, text, is_banned: is_ban, status, .. } = *finding;
            self.worst_hit.add(&Blow { key, text, is_refusal: is_refusal(status), is_ban, agent, path });
        }
    }
}

fn is_refusal(status: Status) -> bool {
    matches!(status, Status::Rejected | Status::RejectedDryRun)
}
