//! Bans in a stored zone. They are enforced from the zone's own memory, which follows the store.

use limit_traffic_core::internal::{Ban, BanPolicy, Limit};
use limit_traffic_core::{Algorithm, Nanos, Period, Quota};
use limit_traffic_redis::{Action, BanChange, Digest, Name, Op};

use crate::nginx::{self, Level, Log};
use crate::report;
use crate::zone::Zone;

const READ_EVERY: Nanos = Nanos::from_millis(400);

/// Tells the other machines. The callback learns whether the store took the change.
pub fn change_ban(zone: &'static Zone, digest: Digest, change: BanChange, done: impl FnOnce(bool) + 'static) {
    let Some(client) = zone.store().and_then(|store| store.client()) else { return };
    if let Some(forget) = zone.options.ban.and_then(|policy| strikes(zone, digest, policy, Action::Reset)) {
        client.apply(&[forget], |_| {});
    }
    client.change_ban(zone.name.0, digest, change, done);
}

/// Counts a refusal together with the other machines', and starts `ban` if that earns it.
pub fn strike(zone: &'static Zone, digest: Digest, ban: Ban, level: Level) {
    let Some((client, policy)) = zone.store().and_then(|store| store.client()).zip(zone.options.ban) else { return };
    let Some(op) = strikes(zone, digest, policy, Action::Surcharge(1)) else { return };
    client.apply(&[op], move |answers| {
        let is_earned = answers.into_iter().flatten().any(|answer| answer.outcome.usage.count + 1 >= policy.after);
        if is_earned && ban.start(zone.ban_account(zone.key_of(digest))) == Ok(true) {
            zone.stats().inspect(|stats| stats.count_ban());
            report::log_ban(Log::main(), level, zone.name, ban);
            change_ban(zone, digest, BanChange::Start(ban), |_| {});
        }
    });
}

/// Refusals are counted as a fixed window is.
fn strikes(zone: &Zone, digest: Digest, policy: BanPolicy, action: Action) -> Option<Op> {
    let limit = Limit::Quota(Quota::new(policy.after, Period::new(policy.within)?, Algorithm::Fixed)?);
    Some(Op { name: Name { zone: zone.name.0, digest, meaning: BanPolicy::STRIKES }, limit, action })
}

/// One worker at a time copies in what has changed.
pub fn follow_bans(zone: &'static Zone) {
    if zone.store().is_some() && !nginx::is_exiting() && zone.ban_feed().turn.take(READ_EVERY) {
        read_on(zone);
    }
}

fn read_on(zone: &'static Zone) {
    let Some(client) = zone.store().and_then(|store| store.client()) else { return };
    let cursor = zone.ban_feed().cursor();
    client.read_bans(zone.name.0, cursor, move |news| {
        // Of two workers that read the same page, the slower must not undo what came after it.
        let Some(news) = news.filter(|_| zone.ban_feed().cursor() == cursor) else { return };
        for (digest, ban) in news.bans {
            let account = zone.ban_account(zone.key_of(digest));
            match ban {
                // A full zone counts what it has no room for, and warns.
                Some(ban) => {
                    BanPolicy::forget_strikes(account);
                    _ = ban.impose(account);
                }
                None => Ban::lift(account),
            }
        }
        zone.ban_feed().move_to(news.cursor);
        if news.has_more {
            read_on(zone);
        }
    });
}
