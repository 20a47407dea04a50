//! `…/bans`: listing, imposing and lifting them.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Key, Period};
use limit_traffic_redis::{BanChange, Digest};
use serde_json::{Value, json};

use super::Call;
use super::reply::{self, Fault, Served, seconds};
use super::subject::{self, Subject};
use crate::nginx::{self, Parked, Reply};
use crate::store;
use crate::system::SystemClock;
use crate::zone::Zone;

const MOST_LISTED: usize = 10_000;
/// About a millisecond's work, after which the worker serves its other requests.
const SLOTS_IN_STEP: usize = 1 << 18;

pub(super) fn impose(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let length =
        call.query.take("for").and_then(Period::parse).ok_or(Fault::bad("\"for\" must be a time from 1ms to 1y"))?;
    let (subject, ban) = (read_subject(call, zone)?, Ban { ends_in: length.length(), retry: length.length() });
    let is_new = ban.impose(zone.ban_account(subject.key)).map_err(|_| Fault::full(zone))?;
    if let Some(stats) = zone.stats() {
        is_new.then(|| stats.count_ban());
        subject.label().inspect(|label| stats.label_ban(zone, subject.key, *label));
    }
    spread(call, &subject, BanChange::Impose(ban))
}

pub(super) fn lift(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let subject = read_subject(call, zone)?;
    Ban::lift(zone.ban_account(subject.key));
    spread(call, &subject, BanChange::Lift)
}

fn read_subject(call: &mut Call<'_>, zone: &'static Zone) -> Result<Subject, Fault> {
    let subject = Subject::read(call, zone)?;
    // A ban holds at every rate, but the parameters that name a key are the same in all routes.
    call.query.take("rate");
    call.query.finish()?;
    need_client(zone).map(|()| subject)
}

/// Without a client no callback would run, and a parked request would wait for ever.
pub fn need_client(zone: &Zone) -> Result<(), Fault> {
    if zone.store().is_some_and(|store| store.client().is_none()) { Err(Fault::store(zone, "")) } else { Ok(()) }
}

/// Replies once the store, if there is one, has the change too.
fn spread(call: &Call<'_>, subject: &Subject, change: BanChange) -> Served {
    let (zone, reply) = (subject.zone, reply::json(&describe(subject)));
    let Some(digest) = subject.digest else { return Ok(Some(reply)) };
    let parked = call.request.park()?;
    store::change_ban(zone, digest, change, move |is_made| {
        reply::send(
            &parked,
            is_made.then_some(reply).ok_or_else(|| Fault::store(zone, ", so the change holds on this machine only")),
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
    let listing = Listing { zone, parked: call.request.park()?, found: Vec::new(), total: 0 };
    if zone.store().is_some() {
        listing.read_store(0)
    } else {
        nginx::later(|| listing.scan(0))
    }
    Ok(None)
}

struct Listing {
    zone: &'static Zone,
    parked: Parked,
    found: Vec<(Key, Option<Digest>, Ban)>,
    total: usize,
}

impl Listing {
    fn add(&mut self, key: Key, digest: Option<Digest>, ban: Ban) {
        self.total += 1;
        if self.found.len() < MOST_LISTED {
            self.found.push((key, digest, ban));
        }
    }

    fn scan(mut self, from: usize) {
        let (table, now) = (&self.zone.memory().counts, SystemClock.now());
        let end = if Ban::may_exist(table, now) { table.slots().min(from + SLOTS_IN_STEP) } else { table.slots() };
        Ban::list(table, from..end, now).for_each(|(key, ban)| self.add(key, None, ban));
        if end < table.slots() { nginx::later(move || self.scan(end)) } else { self.parked.reply(&self.describe()) }
    }

    /// Only the store knows the digests, which are what lifts a ban everywhere.
    fn read_store(mut self, cursor: u64) {
        let zone = self.zone;
        let Some(client) = zone.store().and_then(|store| store.client()) else { return };
        client.read_bans(zone.name.0, cursor, move |news| {
            let Some(news) = news else { return reply::send(&self.parked, Err(Fault::store(zone, ""))) };
            for (digest, ban) in news.bans.into_iter().filter_map(|(digest, ban)| Some((digest, ban?))) {
                self.add(zone.key_of(digest), Some(digest), ban);
            }
            if news.has_more { self.read_store(news.cursor) } else { self.parked.reply(&self.describe()) }
        });
    }

    fn describe(&self) -> Reply {
        let mut found: Vec<_> = self.found.iter().collect();
        found.sort_by_key(|(.., ban)| std::cmp::Reverse(ban.ends_in));
        let entry = |(key, digest, ban): &(Key, Option<Digest>, Ban)| {
            let label = self.zone.stats().and_then(|stats| stats.ban_label(*key));
            let mut entry = subject::describe(self.zone, subject::id_of(*key, *digest), label);
            entry["banned_for"] = seconds(ban.ends_in).into();
            entry
        };
        reply::json(&json!({ "total": self.total, "bans": found.into_iter().map(entry).collect::<Value>() }))
    }
}
