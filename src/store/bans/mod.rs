//! Bans in a stored zone. They are enforced from the zone's own memory, which follows the store.
//!
//! A change is made here first, and stays `unconfirmed` until the store has it. `follow` reads other
//! machines' changes, and `sweep` sends what the store has missed or lost.

mod follow;
mod state;
mod sweep;
mod unconfirmed;

use std::ops::Range;

use limit_traffic_core::internal::{Ban, BanPolicy, Limit};
use limit_traffic_core::{Algorithm, Key, Nanos, Period, Quota};
use limit_traffic_redis::{Action, BanChange, BanWrite, Client, Digest, Name, Op};

pub use follow::{catch_up, follow_bans};
pub use state::{BanState, Sweep};

use crate::nginx::{Level, Log};
use crate::report;
use crate::zone::Zone;
use unconfirmed::Unconfirmed;

fn parts_of(zone: &Zone) -> Option<(&Client, &BanState)> {
    zone.store()?.client().zip(zone.ban_state())
}

/// Tells the other machines of a change that has been made here to a ban that had `remaining` to run.
/// The callback learns whether the store took it; if not, it is sent again later.
pub fn change_ban(
    zone: &'static Zone,
    digest: Digest,
    change: BanChange,
    remaining: Nanos,
    done: impl FnOnce(bool) + 'static,
) {
    let unconfirmed = Unconfirmed::note(zone.ban_account(zone.key_of(digest)), change, remaining);
    remember(zone, digest);
    let Some((client, _)) = parts_of(zone) else { return };
    if let Some(forget) = zone.options.ban.and_then(|policy| strikes(zone, digest, policy, Action::Reset)) {
        client.apply(&[forget], |_| {});
    }
    write(zone, vec![(BanWrite { digest, change, age: Nanos::ZERO }, Some(unconfirmed))], done);
}

fn write(zone: &'static Zone, writes: Vec<(BanWrite, Option<Unconfirmed>)>, done: impl FnOnce(bool) + 'static) {
    let Some((client, state)) = parts_of(zone) else { return };
    client.write_bans(zone.name.0, &writes.iter().map(|(write, _)| *write).collect::<Vec<_>>(), move |written| {
        let Some(written) = written else {
            state.want(Sweep::Unconfirmed);
            return done(false);
        };
        state.note_written(written.cursor);
        for ((write, unconfirmed), ban) in writes.into_iter().zip(written.bans) {
            if unconfirmed.is_some_and(|it| it.confirm(zone.ban_account(zone.key_of(write.digest)))) {
                adopt(zone, write.digest, ban);
            }
        }
        // What the store said of these keys while they were unconfirmed was passed over.
        state.rewind(written.cursor);
        done(true);
    });
}

/// Makes the key's ban what the store says, unless the store has yet to hear of a change made here.
fn adopt(zone: &Zone, digest: Digest, ban: Option<Ban>) {
    let account = zone.ban_account(zone.key_of(digest));
    match ban {
        _ if Unconfirmed::of(account).is_some() => {}
        Some(ban) => {
            BanPolicy::forget_strikes(account);
            // A full zone counts what it has no room for, and warns.
            _ = ban.impose(account);
            remember(zone, digest);
        }
        None => Ban::lift(account),
    }
}

fn remember(zone: &Zone, digest: Digest) {
    let Some(state) = zone.ban_state() else { return };
    let is_needed = |key| Ban::of(zone.ban_account(key)).is_some() || Unconfirmed::of(zone.ban_account(key)).is_some();
    state.digests.insert(u128::from_be_bytes(digest.0), |bits| zone.key_of(Digest(bits.to_be_bytes())), is_needed);
}

/// The keys in some places of the zone's digests, each with its place. Not all of them are banned.
pub fn known_keys(zone: &Zone, places: Range<usize>) -> impl Iterator<Item = (usize, Key, Digest)> {
    let digests = zone.ban_state().into_iter().flat_map(move |state| state.digests.in_places(places.clone()));
    digests.map(|(place, bits)| (place, Digest(bits.to_be_bytes()))).map(|(place, it)| (place, zone.key_of(it), it))
}

/// Brings the bans of a zone over to the table that replaces its own.
pub fn copy_bans(old: &Zone, new: &Zone) {
    for (_, key, digest) in known_keys(old, 0..usize::MAX) {
        let (from, to) = (old.ban_account(key), new.ban_account(new.key_of(digest)));
        let (ban, unconfirmed) = (Ban::of(from), Unconfirmed::of(from));
        ban.map(|ban| ban.impose(to));
        unconfirmed.inspect(|unconfirmed| unconfirmed.write(to));
        if ban.is_some() || unconfirmed.is_some() {
            remember(new, digest);
        }
    }
}

/// Ends the bans of a zone that now has another store, which would otherwise be sent them.
pub fn forget_bans(zone: &Zone) {
    for (_, key, _) in known_keys(zone, 0..usize::MAX) {
        Ban::lift(zone.ban_account(key));
        Unconfirmed::of(zone.ban_account(key)).map(|unconfirmed| unconfirmed.confirm(zone.ban_account(key)));
    }
}

/// Counts a refusal together with the other machines', and starts `ban` if that earns it.
pub fn strike(zone: &'static Zone, digest: Digest, ban: Ban, level: Level) {
    let Some(((client, _), policy)) = parts_of(zone).zip(zone.options.ban) else { return };
    let Some(op) = strikes(zone, digest, policy, Action::Surcharge(1)) else { return };
    client.apply(&[op], move |answers| {
        let is_earned = answers.into_iter().flatten().any(|answer| answer.outcome.usage.count + 1 >= policy.after);
        if is_earned && ban.start(zone.ban_account(zone.key_of(digest))) == Ok(true) {
            zone.stats().inspect(|stats| stats.count_ban());
            report::log_ban(Log::main(), level, zone.name, ban);
            change_ban(zone, digest, BanChange::Start(ban), Nanos::ZERO, |_| {});
        }
    });
}

/// Refusals are counted as a fixed window is.
fn strikes(zone: &Zone, digest: Digest, policy: BanPolicy, action: Action) -> Option<Op> {
    let limit = Limit::Quota(Quota::new(policy.after, Period::new(policy.within)?, Algorithm::Fixed)?);
    Some(Op { name: Name { zone: zone.name.0, digest, meaning: BanPolicy::STRIKES }, limit, action })
}
