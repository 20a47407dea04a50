//! The bans that refusals earn.

use std::rc::Rc;

use limit_traffic_core::internal::{Ban, BanPolicy, Decidable, History};
use limit_traffic_core::{Admission, Mode, Nanos, Retry};

use crate::backend::KeyId;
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
            && struck.replace((Rc::as_ptr(&check.entry.zone), check.id().key)) != struck
        {
            strike(host, check, policy, retry);
        }
    }
}

fn strike<'r>(host: impl Host<'r>, check: &mut RequestCheck<'r>, policy: &BanPolicy, retry: Retry) {
    let (zone, level) = (Rc::clone(&check.entry.zone), check.entry.settings.log_level);
    let limited_for = if let Retry::After(time) = retry { time } else { Nanos::ZERO };
    let id = check.id();
    let (length, history) = next_ban(&zone, id).map_or((policy.duration, None), |(length, it)| (length, Some(it)));
    let ban = Ban { ends_in: length, retry: length.max(limited_for) };
    let on_later_ban = move || {
        note_ban(&zone, id, history);
        zone.runtime().log(level, format_args!("{}", BanStart(ban, &zone.config.name)));
    };
    let Some(is_new) = check.zone().backend.strike(id, policy, ban, on_later_ban) else { return };
    if is_new {
        note_ban(check.zone(), id, history);
        host.log(level, format_args!("{}", BanStart(ban, check.name())));
    }
    if retry != Retry::Never {
        check.reservation.outcome.ruling = Admission::Banned(ban.retry);
    }
}

/// In a zone whose bans grow, the length of the key's next ban, and the history that it will then have.
fn next_ban(zone: &Zone, id: KeyId) -> Option<(Nanos, History)> {
    let growth = zone.config.ban_growth.as_ref()?;
    let earlier = zone.backend.history(id.key).map_or(0, |history| history.bans);
    let length = *growth.lengths.get(earlier as usize).or(growth.lengths.last())?;
    Some((length, History { bans: earlier + 1, ends_in: length + growth.memory }))
}

fn note_ban(zone: &Zone, id: KeyId, history: Option<History>) {
    zone.stats.as_ref().inspect(|stats| stats.count_ban());
    history.inspect(|history| zone.backend.set_history(id, *history));
}
