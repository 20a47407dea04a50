//! Entering a decision in the statistics. A request counts once in each zone and rule that applied to it.

use limit_traffic_core::internal::{Ban, Label, Tally};
use limit_traffic_core::{Nanos, Retry, Ruling, Status};

use super::Applied;
use crate::api::ban_rule;
use crate::stats::Stats;

/// The checks of one use are next to each other, and so are those of one rule.
#[inline(never)]
pub fn count_decision(checks: &[Applied<'_>]) {
    for of_use in checks.chunk_by(|one, next| std::ptr::eq(one.planned, next.planned)) {
        let Some(stats) = of_use[0].zone().stats() else { continue };
        let wait = of_use.iter().map(|applied| applied.check.wait()).max().unwrap_or(Nanos::ZERO);
        stats.count_request(status_of(of_use), wait);
        for of_key in of_use.chunk_by(|one, next| one.check.key() == next.check.key()) {
            let first = &of_key[0];
            // A cost that will be settled is counted then.
            let is_final = first.planned.limit.settle.is_none() && of_key.iter().any(counts_cost);
            count(stats, first, Some(status_of(of_key)), if is_final { first.request_cost() } else { 0 });
            if of_key.iter().any(is_banned) {
                stats.label_ban(first.zone(), first.check.key(), label(first));
                ban_rule::remember(first.zone(), first.check.key(), first.text);
            }
        }
    }
}

/// `cost` is `None` where the reserved one stands.
pub fn count_settled(applied: &Applied<'_>, cost: Option<u64>) {
    if let Some(stats) = applied.zone().stats().filter(|_| counts_cost(applied)) {
        count(stats, applied, None, cost.unwrap_or(applied.request_cost()));
    }
}

fn is_banned(applied: &Applied<'_>) -> bool {
    match applied.check.outcome().ruling {
        // A request that can never pass keeps this ruling when it earns a ban.
        Ruling::Refuse(Retry::Never) => Ban::of(applied.zone().ban_account(applied.check.key())).is_some(),
        ruling => matches!(ruling, Ruling::Banned(_)),
    }
}

fn counts_cost(applied: &Applied<'_>) -> bool {
    applied.check.is_granted() && applied.rule.is_none_or(|rule| rule.counts_cost)
}

fn status_of(checks: &[Applied<'_>]) -> Status {
    checks.iter().map(|applied| applied.check.status()).max().unwrap_or(Status::Passed)
}

fn count(stats: &Stats, applied: &Applied<'_>, status: Option<Status>, cost: u64) {
    if let Some(row) = applied.rule.and_then(|rule| rule.stats_row) {
        stats.count_rule(row, status, cost);
    }
    let tally = Tally {
        requests: status.is_some().into(),
        cost,
        refusals: (status == Some(Status::Rejected)).into(),
        dry_run_refusals: (status == Some(Status::RejectedDryRun)).into(),
    };
    stats.count_key(applied.check.key(), label(applied), tally);
}

fn label<'r>(applied: &Applied<'r>) -> Label<&'r [u8]> {
    let id = applied
        .stored
        .as_ref()
        .map_or(applied.check.key().bits().into(), |stored| u128::from_be_bytes(stored.digest.0));
    Label { id, text: applied.text, is_whole: true }
}
