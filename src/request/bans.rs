//! Bans, which wrap a decision: looked up before it, and earned by its refusals.

use limit_traffic_core::internal::{Ban, BanPolicy};
use limit_traffic_core::{Limiter, Mode, Nanos, Outcome, Retry, Ruling};
use limit_traffic_redis::BanChange;

use super::Applied;
use super::stored::Source;
use crate::nginx::Request;
use crate::system::SystemClock;
use crate::{report, store};

/// Refuses the check if its key is banned, which leaves the limiter and the store untouched.
#[inline(always)]
pub fn apply(applied: &mut Applied<'_>) {
    if let Some(ban) = Ban::of(applied.zone().ban_account(applied.check.key())) {
        applied.rule_by(Source::Free, Ruling::Banned(ban.retry).into());
    }
}

/// Counts a strike against each key that was refused by a zone with `ban=`.
#[inline]
pub fn count_refusals(request: Request<'_>, checks: &mut [Applied<'_>]) {
    // A rule's limits share their key, and together give one strike.
    let mut struck = None;
    for applied in checks.iter_mut().filter(|applied| applied.check.mode() == Mode::Enforce) {
        if let (Some(policy), Ruling::Refuse(retry)) = (&applied.zone().options.ban, applied.check.outcome().ruling)
            && is_surely_refused(applied)
            && struck.replace((applied.zone().name, applied.check.key())) != struck
        {
            strike(request, applied, policy, retry);
        }
    }
}

fn is_surely_refused(applied: &Applied<'_>) -> bool {
    match applied.source() {
        // The refusal may have come from a racing request's charge that has since been undone.
        Source::Local => {
            !applied.limit().check(applied.check.account(&SystemClock), applied.check.cost()).ruling.admits()
        }
        source => matches!(source, Source::Store(_)),
    }
}

#[inline(never)]
fn strike(request: Request<'_>, applied: &mut Applied<'_>, policy: &BanPolicy, retry: Retry) {
    let (zone, level) = (applied.zone(), applied.planned.log_level);
    let (account, digest) =
        (zone.ban_account(applied.check.key()), applied.stored.as_ref().map(|stored| stored.digest));
    let limited_for = if let Retry::After(time) = retry { time } else { Nanos::ZERO };
    let ban = Ban { ends_in: policy.duration, retry: policy.duration.max(limited_for) };
    if !policy.strike(account) {
        digest.inspect(|digest| store::strike(zone, *digest, ban, level));
        return;
    }
    let Ok(is_new) = ban.start(account) else { return };
    if is_new {
        zone.stats().inspect(|stats| stats.count_ban());
        report::log_ban(request.log(), level, applied.label(), ban);
        digest.inspect(|digest| store::change_ban(zone, *digest, BanChange::Start(ban), Nanos::ZERO, |_| {}));
    }
    if retry != Retry::Never {
        applied.check.rule(Outcome { ruling: Ruling::Banned(ban.retry), ..*applied.check.outcome() });
    }
}
