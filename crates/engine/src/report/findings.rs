//! What each limit did to a request, for a host that keeps figures of its own.

use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{Admission, Algorithm, Key, Nanos, Status};

use super::summary::Report;
use crate::check::RequestCheck;

/// One limit's part in a request.
#[derive(Clone, Copy)]
pub struct Finding<'r> {
    /// An index into the configuration's zones.
    pub zone: usize,
    /// Who was limited.
    pub key: Key,
    /// The key's text.
    pub text: &'r [u8],
    /// What the limit did.
    pub status: Status,
    /// The key is banned, perhaps for this very request.
    pub is_banned: bool,
    /// How long it delayed the request, or would have.
    pub wait: Nanos,
    /// What the zone now keeps for the key under this limit. `None` if the request has added nothing.
    pub footprint: Option<Footprint>,
}

/// Records that a zone keeps.
#[derive(Clone, Copy)]
pub struct Footprint {
    /// The same for all requests that have the same key and limit.
    pub id: u64,
    /// How many records there are.
    pub records: u64,
    /// How long they stay. For a conn limit it is zero: they go when the request ends.
    pub lifetime: Nanos,
}

impl<'r> Report<'r> {
    /// The findings of all decisions so far. Peeks have none.
    pub fn findings(self) -> impl Iterator<Item = Finding<'r>> {
        let decisions = self.decisions().filter(|decision| !decision.stage.peeks);
        decisions.flat_map(|decision| decision.checks).map(|check| Finding {
            zone: check.entry.directive.config.zone,
            key: check.id().key,
            text: check.text,
            status: check.status(),
            is_banned: check.reservation.is_banned(),
            wait: check.wait(),
            footprint: footprint(check),
        })
    }
}

fn footprint(check: &RequestCheck<'_>) -> Option<Footprint> {
    let (key, limit, usage) = (check.reservation.key.bits(), check.limit(), check.outcome().usage);
    if let Admission::Banned(lifetime) = check.admission() {
        return Some(Footprint { id: key, records: 1, lifetime });
    }
    let charged = Some(check.charged()).filter(|units| *units > 0)?;
    let (records, lifetime) = match limit {
        Limit::Rate(_) => (1, usage.ends_in + Nanos(limit.terms(charged).amount)),
        Limit::Concurrency(_) => (1, Nanos::ZERO),
        Limit::Quota(quota) => match quota.algorithm() {
            Algorithm::Log => (usage.count + 1, quota.window().length()),
            Algorithm::Sliding => (1 + u64::from(usage.earlier > 0), usage.ends_in + quota.window().length()),
            _ => (if quota.value().is_some() { usage.count + 2 } else { 1 }, usage.ends_in),
        },
    };
    Some(Footprint { id: key ^ limit.tag().bits(), records, lifetime })
}
