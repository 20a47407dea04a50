//! `…/bans`: listing, imposing and lifting them.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Clock, Key, Period};
use limit_traffic_redis::{BanChange, Digest};
use serde_json::{Value, json};

use super::Call;
use super::reply::{self, Fault, Served, seconds};
use super::steps::{self, Pace};
use super::subject::{self, Subject};
use crate::nginx::{Parked, Reply};
use crate::store;
use crate::system::SystemClock;
use crate::zone::Zone;

const MOST_LISTED: usize = 10_000;
const SLOTS_AT_ONCE: usize = 1 << 14;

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
    let listing = Listing { zone, found: Vec::new(), total: 0 };
    if zone.store().is_none() {
        return steps::answer(call.request, listing.scan());
    }
    listing.read_store(call.request.park()?, 0);
    Ok(None)
}

struct Listing {
    zone: &'static Zone,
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

    async fn scan(mut self) -> Reply {
        let (table, mut pace) = (&self.zone.memory().counts, Pace::start());
        let slots = if Ban::may_exist(table, SystemClock.now()) { table.slots() } else { 0 };
        for from in (0..slots).step_by(SLOTS_AT_ONCE) {
            let bans = Ban::list(table, from..from + SLOTS_AT_ONCE, SystemClock.now());
            bans.for_each(|(key, ban)| self.add(key, None, ban));
            pace.keep().await;
        }
        self.describe().await
    }

    /// Only the store knows the digests, which are what lifts a ban everywhere.
    fn read_store(mut self, parked: Parked, cursor: u64) {
        let zone = self.zone;
        let Some(client) = zone.store().and_then(|store| store.client()) else { return };
        client.read_bans(zone.name.0, cursor, move |news| {
            let Some(news) = news else { return reply::send(&parked, Err(Fault::store(zone, ""))) };
            for (digest, ban) in news.bans.into_iter().filter_map(|(digest, ban)| Some((digest, ban?))) {
                self.add(zone.key_of(digest), Some(digest), ban);
            }
            match news.has_more {
                true => self.read_store(parked, news.cursor),
                false => steps::answer_parked(parked, Box::pin(self.describe())),
            }
        });
    }

    async fn describe(mut self) -> Reply {
        self.found.sort_unstable_by_key(|(.., ban)| std::cmp::Reverse(ban.ends_in));
        let entries = self.found.into_iter().map(|(key, digest, ban)| {
            let label = self.zone.stats().and_then(|stats| stats.ban_label(key));
            let mut entry = subject::describe(self.zone, subject::id_of(key, digest), label);
            entry["banned_for"] = seconds(ban.ends_in).into();
            entry
        });
        reply::list(json!({ "total": self.total }), "bans", entries).await
    }
}
