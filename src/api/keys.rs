//! `…/keys`: one key's state, resetting it, and charging it. Each replies with the state that results.

use limit_traffic_core::internal::{Ban, Lease, Limit, Tally, parse_count};
use limit_traffic_core::{Account, ConcurrencyLimit, Limiter, Nanos, Rate, RateLimit, Usage};
use limit_traffic_redis::{Action, BanChange, Op};
use serde_json::{Value, json};

use super::reply::{self, Fault, Served, seconds};
use super::subject::Subject;
use super::{Call, ban_rule, bans};
use crate::config::{self, Shape};
use crate::nginx::{Parked, Reply};
use crate::store::{self, Remote};
use crate::system::SystemClock;
use crate::zone::Zone;

/// One of a key's limits.
#[derive(Clone, Copy)]
struct Books {
    limit: Limit,
    /// False where only the use or a variable tells how much is allowed.
    is_bounded: bool,
    is_chargeable: bool,
}

struct Key {
    subject: Subject,
    books: Vec<Books>,
}

pub(super) fn show(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    Key::read(call, zone)?.answer(call, Vec::new())
}

pub(super) fn reset(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let key = Key::read(call, zone)?;
    let remaining = bans::remaining(&key.subject);
    Ban::lift(zone.ban_account(key.subject.key));
    ban_rule::forget(zone, key.subject.key);
    let counted: Vec<Limit> = key.limits().filter(|limit| !matches!(limit, Limit::Concurrency(_))).collect();
    for limit in &counted {
        limit.reset(key.account(limit));
        Lease::of(key.account(limit), limit).withdraw(u64::MAX, 0);
    }
    let Some(digest) = key.subject.digest else { return key.answer(call, Vec::new()) };
    let (parked, changes) = (call.request.park()?, key.ops(counted, Action::Reset));
    store::change_ban(zone, digest, BanChange::Lift { remaining }, remaining, move |is_lifted| match is_lifted {
        true => key.change_in_store(parked, changes),
        false => reply::send(&parked, Err(Fault::store(zone, ", so the key is reset on this machine only"))),
    });
    Ok(None)
}

pub(super) fn charge(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    let cost = call.query.take("cost").and_then(|cost| parse_count(&cost));
    let cost = cost.ok_or(Fault::bad("\"cost\" must be a number of units"))?;
    let key = Key::read(call, zone)?;
    let chargeable: Vec<Limit> =
        key.books.iter().filter(|books| books.is_chargeable).map(|books| books.limit).collect();
    if chargeable.is_empty() {
        return Err(Fault::bad("none of the key's limits takes a cost"));
    }
    for limit in chargeable.iter().filter(|_| key.subject.digest.is_none()) {
        limit.surcharge(key.account(limit), cost).map_err(|_| Fault::full(zone))?;
    }
    key.count_cost(cost);
    let changes = key.ops(chargeable, Action::Surcharge(cost));
    key.answer(call, changes)
}

impl Key {
    fn read(call: &mut Call<'_>, zone: &'static Zone) -> Result<Self, Fault> {
        let subject = Subject::read(call, zone)?;
        let one = |limit: Limit, is_bounded| vec![Books { limit, is_bounded, is_chargeable: limit.takes_cost() }];
        let books = match &zone.shape {
            Shape::Req { rate, .. } => {
                one(Limit::Rate(RateLimit::new(read_rate(call, rate)?, u64::MAX, u64::MAX)), false)
            }
            Shape::Conn { .. } => one(Limit::Concurrency(ConcurrencyLimit::new(u64::MAX, 0, Nanos::ZERO)), false),
            Shape::Count { quota, limit: None, .. } => one(Limit::Quota(*quota), true),
            Shape::Count { quota, .. } => {
                one(Limit::Quota(quota.with_limit(quota.algorithm().max_limit()).unwrap_or(*quota)), false)
            }
            Shape::Rules(book) => {
                let rule = subject.rule.ok_or(Fault::bad("\"rule\" is needed beside \"id\""))?;
                let of_rule = |own: &limit_traffic_rules::RuleLimit| Books {
                    limit: own.limit,
                    is_bounded: true,
                    is_chargeable: own.limit.takes_cost() && own.cost.is_none(),
                };
                book.in_force().rules.all()[rule].limits.iter().map(of_rule).collect()
            }
        };
        call.query.finish()?;
        bans::need_client(zone)?;
        Ok(Self { subject, books })
    }

    fn limits(&self) -> impl Iterator<Item = Limit> {
        self.books.iter().map(|books| books.limit)
    }

    fn account(&self, limit: &Limit) -> Account<'static> {
        Account { table: self.subject.zone.memory().table_of(limit), key: self.subject.key, clock: &SystemClock }
    }

    fn remote(&self, limit: Limit) -> Option<Remote> {
        let zone = self.subject.zone;
        Some(Remote { store: zone.store()?, zone, digest: self.subject.digest?, limit })
    }

    /// None in a local zone.
    fn ops(&self, limits: impl IntoIterator<Item = Limit>, action: Action) -> Vec<Op> {
        limits.into_iter().filter_map(|limit| Some(self.remote(limit)?.op(action))).collect()
    }

    fn count_cost(&self, cost: u64) {
        let (zone, subject) = (self.subject.zone, &self.subject);
        let Some(stats) = zone.stats() else { return };
        let row =
            zone.shape.rule_book().zip(subject.rule).and_then(|(book, rule)| book.in_force().stats_row(rule, stats));
        row.inspect(|row| stats.count_rule(*row, None, cost));
        subject.label().inspect(|label| stats.count_key(subject.key, *label, Tally { cost, ..Tally::default() }));
    }

    fn answer(self, call: &Call<'_>, changes: Vec<Op>) -> Served {
        if self.subject.digest.is_none() || self.books.is_empty() {
            let usages = self.limits().map(|limit| limit.check(self.account(&limit), 1).usage).collect();
            return Ok(Some(self.describe(usages)));
        }
        self.change_in_store(call.request.park()?, changes);
        Ok(None)
    }

    /// Makes the changes, and then reads the state.
    fn change_in_store(self, parked: Parked, changes: Vec<Op>) {
        let (zone, is_reading) = (self.subject.zone, changes.is_empty());
        let ops = if is_reading { self.ops(self.limits(), Action::Look) } else { changes };
        let Some(client) = zone.store().and_then(|store| store.client()).filter(|_| !ops.is_empty()) else {
            return reply::send(&parked, Ok(self.describe(Vec::new())));
        };
        client.apply(&ops, move |answers| match (answers, is_reading) {
            (None, true) => reply::send(&parked, Err(Fault::store(zone, ""))),
            (None, false) => reply::send(&parked, Err(Fault::store(zone, ", and may or may not have made the change"))),
            (Some(_), false) => self.change_in_store(parked, Vec::new()),
            (Some(answers), true) => {
                reply::send(&parked, Ok(self.describe(answers.iter().map(|answer| answer.outcome.usage).collect())));
            }
        });
    }

    fn describe(&self, usages: Vec<Usage>) -> Reply {
        let mut state = bans::describe(&self.subject);
        state["limits"] = self.books.iter().zip(usages).map(|(books, usage)| describe_books(books, usage)).collect();
        reply::json(&state)
    }
}

fn read_rate(call: &mut Call<'_>, rate: &config::Value<Rate>) -> Result<Rate, Fault> {
    let given = || call.query.take("rate").and_then(Rate::parse);
    rate.constant()
        .or_else(given)
        .ok_or(Fault::bad("the zone's rate is a variable, so \"rate\" must be one such as 10r/s"))
}

fn describe_books(books: &Books, usage: Usage) -> Value {
    let standing = books.limit.standing(usage, 0).filter(|_| books.is_bounded);
    let mut state = match books.limit {
        Limit::Rate(rate) => {
            json!({ "kind": "req", "used": rate.excess(usage) as f64 / 1000.0, "reset": seconds(usage.ends_in) })
        }
        Limit::Concurrency(_) => json!({ "kind": "conn", "used": usage.count }),
        Limit::Quota(quota) => json!({
            "kind": "count", "window": quota.window().to_string(), "used": quota.used(usage),
            "reset": books.limit.standing(usage, 0).and_then(|standing| standing.reset).map(seconds),
        }),
    };
    state["limit"] = standing.map(|standing| standing.limit).into();
    state["remaining"] = standing.map(|standing| standing.remaining).into();
    state
}
