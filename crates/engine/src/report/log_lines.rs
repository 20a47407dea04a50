//! Lines in the error log. Those that stock nginx has are the same to the character. fail2ban's
//! `nginx-limit-req` filter may match only what rates and conn limits refuse or delay.

use std::fmt;

use limit_traffic_config::{LogLevel, Stage};
use limit_traffic_core::internal::{Ban, Decidable, Limit};
use limit_traffic_core::{Admission, Mode, Nanos, Status, Verdict};

use super::thousandths::Thousandths;
use crate::backend::QueueRefusal;
use crate::check::RequestCheck;
use crate::host::Host;

/// One line for the enforced limits, one for the dry run setting, and one for each limit with `dry_run`.
pub fn log_decision<'r>(host: impl Host<'r>, checks: &[RequestCheck<'_>], verdict: Verdict) {
    log_verdict(host, checks, verdict);
    if checks.iter().any(|check| check.mode() != Mode::Enforce) {
        log_dry_runs(host, checks);
    }
}

fn log_dry_runs<'r>(host: impl Host<'r>, checks: &[RequestCheck<'_>]) {
    log_verdict(host, checks, Verdict::of(checks, Mode::Rehearse));
    for alone in checks.chunks(1) {
        log_verdict(host, alone, Verdict::of(alone, Mode::Trial));
    }
}

fn log_verdict<'r>(host: impl Host<'r>, checks: &[RequestCheck<'_>], verdict: Verdict) {
    let (check, level) = match verdict {
        Verdict::Pass => return,
        Verdict::Delay { by, .. } => (&checks[by], milder(checks[by].entry.settings.log_level)),
        Verdict::Refuse { by, .. } => (&checks[by], checks[by].entry.settings.log_level),
    };
    // A ban is logged once, when it starts.
    if host.logs(level) && !check.reservation.is_banned() && is_due(check, host.recent()) {
        log_check(host, check, level);
    }
}

/// Each status has its own interval, so that a line about a delay never hides a refusal.
fn is_due(check: &RequestCheck<'_>, now: Nanos) -> bool {
    let interval = check.entry.settings.log_interval;
    let recent = check.zone().recent_lines.as_ref().filter(|_| interval > Nanos::ZERO);
    recent.is_none_or(|recent| recent.claim(check.id().key, check.status() as u64, now, interval))
}

fn milder(level: LogLevel) -> LogLevel {
    match level {
        LogLevel::Error => LogLevel::Warn,
        LogLevel::Warn => LogLevel::Notice,
        _ => LogLevel::Info,
    }
}

fn log_check<'r>(host: impl Host<'r>, check: &RequestCheck<'_>, level: LogLevel) {
    let (outcome, zone) = (check.outcome(), check.name());
    let is_dry = matches!(check.status(), Status::DelayedDryRun | Status::RejectedDryRun);
    let (dry, comma) = if is_dry { (", dry run", ",") } else { ("", "") };
    let write = |line: fmt::Arguments<'_>| host.log(level, format_args!("{line} by zone \"{zone}\""));
    let (has_queue, refusal) = (check.entry.directive.config.has_queue(), check.reservation.queue_refusal());
    match (outcome.ruling, check.limit()) {
        (Admission::Full, _) => write(format_args!("no room for a new key{dry}, refused")),
        (Admission::Unanswered { .. }, _) => write(format_args!("no answer from the store{dry}, refused")),
        _ if check.entry.directive.config.stage == Stage::Accept => write(format_args!("new connection{dry}, refused")),
        _ if refusal == Some(QueueRefusal::TimedOut) => write(format_args!("the wait timed out, refused")),
        (Admission::Admit(_), _) if has_queue && is_dry => write(format_args!("queued, dry run,")),
        (Admission::Admit(wait), _) if has_queue => write(format_args!("queued for {}s", Thousandths(wait.millis()))),
        _ if has_queue => write(format_args!("the queue is full{dry}, refused")),
        (Admission::Admit(_), Limit::Rate(rate)) => {
            write(format_args!("delaying request{dry}, excess: {},", Thousandths(rate.excess(outcome.usage))));
        }
        (Admission::Admit(_), Limit::Concurrency(_)) => write(format_args!("delaying connection{dry}{comma}")),
        (_, Limit::Rate(rate)) => {
            write(format_args!("limiting requests{dry}, excess: {}", Thousandths(rate.excess(outcome.usage))));
        }
        (_, Limit::Concurrency(_)) => write(format_args!("limiting connections{dry}{comma}")),
        (_, Limit::Quota(_)) => write(format_args!("limiting quota{dry}{comma}")),
    }
}

/// The line about a ban that starts, and the zone or rule that it is in.
pub struct BanStart<N>(pub Ban, pub N);

impl<N: fmt::Display> fmt::Display for BanStart<N> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "banning key for {}s by zone \"{}\"", self.0.ends_in.ceil_secs(), self.1)
    }
}
