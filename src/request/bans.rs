//! Bans, which wrap a decision: looked up before it, and earned by its refusals.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Account, Limiter, Mode, Nanos, Outcome, Retry, Ruling};

use super::Applied;
use crate::nginx::Request;
use crate::report;
use crate::system::SystemClock;

/// Bans lie with the counts, also for a conn limit whose slots do not.
#[inline]
fn account(applied: &Applied<'_>) -> Account<'static> {
    Account { table: &applied.zone().memory().counts, key: applied.check.key(), clock: &SystemClock }
}

/// Refuses the check if its key is banned, which leaves the limiter untouched.
#[inline]
pub fn apply(applied: &mut Applied<'_>) {
    if let Some(ban) = Ban::of(account(applied)) {
        applied.check.rule(Ruling::Banned(ban.retry).into());
    }
}

/// Counts a strike against each key that was refused by a zone with `ban=`.
pub fn count_refusals(request: Request<'_>, checks: &mut [Applied<'_>]) {
    for applied in checks.iter_mut().filter(|applied| applied.check.mode() == Mode::Enforce) {
        let Some(policy) = &applied.zone().options.ban else { continue };
        let outcome = *applied.check.outcome();
        let Ruling::Refuse(retry) = outcome.ruling else { continue };
        // The refusal may have come from a racing request's charge that has since been undone.
        if applied.limit().check(applied.check.account(&SystemClock), applied.check.cost()).ruling.admits() {
            continue;
        }
        if !policy.strike(account(applied)) {
            continue;
        }
        let limited_for = if let Retry::After(time) = retry { time } else { Nanos::ZERO };
        let ban = Ban { ends_in: policy.duration, retry: policy.duration.max(limited_for) };
        let Ok(is_new) = ban.start(account(applied)) else { continue };
        if is_new {
            report::log_ban(request, applied, ban);
        }
        if retry != Retry::Never {
            applied.check.rule(Outcome { ruling: Ruling::Banned(ban.retry), ..outcome });
        }
    }
}
