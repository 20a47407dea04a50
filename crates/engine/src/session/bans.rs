//! The bans that refusals earn.

use std::rc::Rc;

use limit_traffic_core::internal::{Ban, BanPolicy, Decidable};
use limit_traffic_core::{Admission, Mode, Nanos, Retry};

use crate::check::RequestCheck;
use crate::host::Host;
use crate::report::BanStart;
use crate::zone::Zone;

/// Counts a strike against each key that was refused by a zone with `ban=`.
pub fn count_refusals<'r>(host: impl Host<'r>, checks: &mut [RequestCheck<'r>]) {
    // A rule's limits share their key, and together give one strike.
    let mut struck = None;
    for check in checks {
        if let (Some(policy), Admission::Refuse(retry)) = (&check.zone().config.ban, check.admission())
            && check.mode() == Mode::Enforce
            && check.reservation.is_surely_refused()
            && struck.replace((Rc::as_ptr(&check.entry.zone), check.reservation.key)) != struck
        {
            strike(host, check, policy, retry);
        }
    }
}

fn strike<'r>(host: impl Host<'r>, check: &mut RequestCheck<'r>, policy: &BanPolicy, retry: Retry) {
    let (zone, level) = (Rc::clone(&check.entry.zone), check.entry.settings.log_level);
    let limited_for = if let Retry::After(time) = retry { time } else { Nanos::ZERO };
    let ban = Ban { ends_in: policy.duration, retry: policy.duration.max(limited_for) };
    let on_later_ban = move || {
        count_ban(&zone);
        zone.runtime().log(level, format_args!("{}", BanStart(ban, &zone.config.name)));
    };
    let Some(is_new) = check.zone().backend.strike(check.reservation.id(), policy, ban, on_later_ban) else { return };
    if is_new {
        count_ban(check.zone());
        host.log(level, format_args!("{}", BanStart(ban, check.name())));
    }
    if retry != Retry::Never {
        check.reservation.outcome.ruling = Admission::Banned(ban.retry);
    }
}

fn count_ban(zone: &Zone) {
    zone.stats.as_ref().inspect(|stats| stats.count_ban());
}
