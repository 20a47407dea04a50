//! `…/bans`: listing, imposing and lifting them.

use std::collections::HashSet;

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Nanos, Period};
use limit_traffic_redis::BanChange;
use serde_json::Value;

use super::ban_list::BanList;
use super::reply::{self, Fault, Served, seconds};
use super::steps::{self, Pace};
use super::subject::Subject;
use super::{Call, ban_rule};
use crate::nginx::Reply;
use crate::store;
use crate::system::SystemClock;
use crate::zone::Zone;

const SLOTS_AT_ONCE: usize = 1 << 14;

pub(super) fn impose(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let length =
        call.query.take("for").and_then(Period::parse).ok_or(Fault::bad("\"for\" must be a time from 1ms to 1y"))?;
    let (subject, ban) = (read_subject(call, zone)?, Ban { ends_in: length.length(), retry: length.length() });
    let remaining = remaining(&subject);
    let is_new = ban.impose(zone.ban_account(subject.key)).map_err(|_| Fault::full(zone))?;
    if let Some(stats) = zone.stats() {
        is_new.then(|| stats.count_ban());
        subject.label().inspect(|label| stats.label_ban(zone, subject.key, *label));
    }
    subject.label().inspect(|label| ban_rule::remember(zone, subject.key, label.text));
    spread(call, &subject, BanChange::Impose(ban), remaining)
}

pub(super) fn lift(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let subject = read_subject(call, zone).or_else(|fault| read_outdated(call, zone).ok_or(fault))?;
    let remaining = remaining(&subject);
    Ban::lift(zone.ban_account(subject.key));
    ban_rule::forget(zone, subject.key);
    spread(call, &subject, BanChange::Lift { remaining }, remaining)
}

/// How long the key's ban has left, if it has one.
pub fn remaining(subject: &Subject) -> Nanos {
    Ban::of(subject.zone.ban_account(subject.key)).map_or(Nanos::ZERO, |ban| ban.ends_in)
}

fn read_subject(call: &mut Call<'_>, zone: &'static Zone) -> Result<Subject, Fault> {
    let subject = Subject::read(call, zone)?;
    // A ban holds at every rate, but the parameters that name a key are the same in all routes.
    call.query.take("rate");
    call.query.finish()?;
    need_client(zone).map(|()| subject)
}

/// A query that was once listed lifts its ban, even if the zone no longer makes such a key.
fn read_outdated(call: &Call<'_>, zone: &'static Zone) -> Option<Subject> {
    let is_banned = |subject: &Subject| Ban::of(zone.ban_account(subject.key)).is_some();
    Subject::as_listed(call, zone).filter(|subject| is_banned(subject) && need_client(zone).is_ok())
}

/// Without a client no callback would run, and a parked request would wait for ever.
pub fn need_client(zone: &Zone) -> Result<(), Fault> {
    if zone.store().is_some_and(|store| store.client().is_none()) { Err(Fault::store(zone, "")) } else { Ok(()) }
}

/// Replies once the store, if there is one, has the change too.
fn spread(call: &Call<'_>, subject: &Subject, change: BanChange, remaining: Nanos) -> Served {
    let (zone, reply) = (subject.zone, reply::json(&describe(subject)));
    let Some(digest) = subject.digest else { return Ok(Some(reply)) };
    let parked = call.request.park()?;
    store::change_ban(zone, digest, change, remaining, move |is_made| {
        reply::send(
            &parked,
            is_made
                .then_some(reply)
                .ok_or_else(|| Fault::store(zone, ", so until it does the change holds on this machine only")),
        );
    });
    Ok(None)
}

/// The key, and for how much longer it is banned.
pub fn describe(subject: &Subject) -> Value {
    let mut state = subject.describe();
    state["banned_for"] = Ban::of(subject.zone.ban_account(subject.key)).map(|ban| seconds(ban.ends_in)).into();
    state
}

pub(super) fn list(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    call.query.finish()?;
    need_client(zone)?;
    if zone.store().is_none() {
        return steps::answer(call.request, scan(zone));
    }
    let parked = call.request.park()?;
    store::catch_up(zone, move |is_current| match is_current {
        true => steps::answer_parked(parked, Box::pin(list_stored(zone))),
        false => reply::send(&parked, Err(Fault::store(zone, ""))),
    });
    Ok(None)
}

async fn scan(zone: &'static Zone) -> Reply {
    let (mut list, table, mut pace) = (BanList::new(zone).await, &zone.memory().counts, Pace::start());
    let slots = if Ban::may_exist(table, SystemClock.now()) { table.slots() } else { 0 };
    for from in (0..slots).step_by(SLOTS_AT_ONCE) {
        Ban::list(table, from..from + SLOTS_AT_ONCE, SystemClock.now()).for_each(|(key, ban)| list.add(key, None, ban));
        pace.keep().await;
    }
    list.reply().await
}

/// Like `scan` it lists what this machine enforces, but with the digests that lift a ban everywhere.
async fn list_stored(zone: &'static Zone) -> Reply {
    let (mut list, mut pace, mut seen) = (BanList::new(zone).await, Pace::start(), HashSet::new());
    for (_, key, digest) in store::known_keys(zone, 0..usize::MAX) {
        if let Some(ban) = Ban::of(zone.ban_account(key)).filter(|_| seen.insert(key)) {
            list.add(key, Some(digest), ban);
        }
        pace.keep().await;
    }
    list.reply().await
}
