//! Lines in the error log. Those that stock nginx has are the same to the character. fail2ban's
//! `nginx-limit-req` filter may match only what rates and conn limits refuse or delay.

use std::fmt;

use limit_traffic_core::internal::{Ban, Limit};
use limit_traffic_core::{Mode, Ruling, Status, Verdict};

use super::Thousandths;
use crate::nginx::{Level, Log, Request};
use crate::request::Applied;

/// One line for the enforced limits, one for the dry run setting, and one for each limit on trial.
#[inline]
pub fn log_decision(request: Request<'_>, checks: &[Applied<'_>], verdict: Verdict) {
    log_verdict(request, checks, verdict);
    if checks.iter().any(|applied| applied.check.mode() != Mode::Enforce) {
        log_dry_runs(request, checks);
    }
}

#[inline(never)]
fn log_dry_runs(request: Request<'_>, checks: &[Applied<'_>]) {
    log_verdict(request, checks, Verdict::of(checks, Mode::Rehearse));
    for alone in checks.chunks(1) {
        log_verdict(request, alone, Verdict::of(alone, Mode::Trial));
    }
}

#[inline]
fn log_verdict(request: Request<'_>, checks: &[Applied<'_>], verdict: Verdict) {
    let (applied, level) = match verdict {
        Verdict::Pass => return,
        Verdict::Delay { by, .. } => (&checks[by], milder(checks[by].planned.log_level)),
        Verdict::Refuse { by, .. } => (&checks[by], checks[by].planned.log_level),
    };
    if request.log().takes(level) {
        log_check(request, applied, level);
    }
}

fn milder(level: Level) -> Level {
    match level {
        Level::Error => Level::Warn,
        Level::Warn => Level::Notice,
        _ => Level::Info,
    }
}

#[inline(never)]
fn log_check(request: Request<'_>, applied: &Applied<'_>, level: Level) {
    let (outcome, zone) = (applied.check.outcome(), applied.label());
    let is_dry = matches!(applied.check.status(), Status::DelayedDryRun | Status::RejectedDryRun);
    let (dry, comma) = if is_dry { (", dry run", ",") } else { ("", "") };
    let write = |line: fmt::Arguments<'_>| request.log().write(level, format_args!("{line} by zone \"{zone}\""));
    match (outcome.ruling, applied.limit()) {
        // The start of the ban was its one line.
        (Ruling::Banned(_), _) => {}
        (Ruling::Full, _) => write(format_args!("no room for a new key{dry}, refused")),
        (Ruling::Unanswered { .. }, _) => write(format_args!("no answer from the store{dry}, refused")),
        (Ruling::Admit(_), Limit::Rate(rate)) => {
            write(format_args!("delaying request{dry}, excess: {},", Thousandths(rate.excess(outcome.usage))));
        }
        (Ruling::Admit(_), _) => write(format_args!("delaying connection{dry}{comma}")),
        (_, Limit::Rate(rate)) => {
            write(format_args!("limiting requests{dry}, excess: {}", Thousandths(rate.excess(outcome.usage))));
        }
        (_, Limit::Concurrency(_)) => write(format_args!("limiting connections{dry}{comma}")),
        (_, _) => write(format_args!("limiting quota{dry}{comma}")),
    }
}

pub fn log_ban(log: Log<'_>, level: Level, zone: impl fmt::Display, ban: Ban) {
    log.write(level, format_args!("banning key for {}s by zone \"{zone}\"", ban.ends_in.ceil_secs()));
}
