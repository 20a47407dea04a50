//! Entering a decision in the statistics. A request counts once in each zone and rule that applied to it.

use limit_traffic_core::internal::{Decidable, Label, Tally};
use limit_traffic_core::{Admission, Nanos, Retry, Status};

use crate::check::RequestCheck;
use crate::stats::Stats;

/// The checks of one directive are next to each other, and so are those of one rule.
pub fn count_decision(checks: &[RequestCheck<'_>]) {
    // Statistics are kept for all zones or for none.
    if checks.first().is_none_or(|check| check.zone().stats.is_none()) {
        return;
    }
    for of_entry in checks.chunk_by(|one, next| std::ptr::eq(one.entry, next.entry)) {
        let Some(stats) = &of_entry[0].zone().stats else { continue };
        stats.count_request(status_of(of_entry), of_entry.iter().map(Decidable::wait).max().unwrap_or(Nanos::ZERO));
        for of_key in of_entry.chunk_by(|one, next| one.id().key == next.id().key) {
            let first = &of_key[0];
            // A cost that will be settled is counted then.
            let is_final = first.entry.directive.config.settle.is_none() && of_key.iter().any(counts_cost);
            count(stats, first, Some(status_of(of_key)), if is_final { first.request_cost() } else { 0 });
            if of_key.iter().any(is_banned) {
                first.zone().describe_ban(first.id(), first.text);
            }
        }
    }
}

/// `cost` is `None` where the reserved one stands.
pub fn count_settled(check: &RequestCheck<'_>, cost: Option<u64>) {
    if let Some(stats) = check.zone().stats.as_ref().filter(|_| counts_cost(check)) {
        count(stats, check, None, cost.unwrap_or(check.request_cost()));
    }
}

fn is_banned(check: &RequestCheck<'_>) -> bool {
    match check.admission() {
        // A request that can never pass keeps this answer when it earns a ban.
        Admission::Refuse(Retry::Never) => check.zone().backend.local().ban_of(check.id().key).is_some(),
        admission => matches!(admission, Admission::Banned(_)),
    }
}

fn counts_cost(check: &RequestCheck<'_>) -> bool {
    check.is_granted() && check.rule.is_none_or(|rule| rule.counts_cost)
}

fn status_of(checks: &[RequestCheck<'_>]) -> Status {
    checks.iter().map(Decidable::status).max().unwrap_or(Status::Passed)
}

fn count(stats: &Stats, check: &RequestCheck<'_>, status: Option<Status>, cost: u64) {
    if let Some(row) = check.rule.and_then(|rule| rule.stats_row) {
        stats.count_rule(row, status, cost);
    }
    let tally = Tally {
        requests: status.is_some().into(),
        cost,
        refusals: (status == Some(Status::Rejected)).into(),
        dry_run_refusals: (status == Some(Status::RejectedDryRun)).into(),
    };
    let label = Label { id: check.id().number(), text: check.text, is_whole: true };
    stats.count_key(check.id().key, label, tally);
}
