//! `…/keys`: one key's state, resetting it, and charging it. Each replies with the state that results.

use limit_traffic_config::ZoneSpec;
use limit_traffic_core::internal::{Bandwidth, Limit, Tally, parse_count};
use limit_traffic_core::{ConcurrencyLimit, Nanos, Rate, RateLimit, Usage};
use limit_traffic_rules::RuleLimit;
use serde_json::{Value, json};

use super::call::Call;
use super::reply::{self, Fault, Reply, seconds};
use super::subject::Subject;
use crate::zone::ban_rule;

/// One of a key's limits.
#[derive(Clone, Copy)]
struct KeyLimit {
    limit: Limit,
    /// False where only the use or a variable tells how much is allowed.
    is_bounded: bool,
    is_chargeable: bool,
}

struct Key {
    call: Call,
    subject: Subject,
    limits: Vec<KeyLimit>,
}

pub async fn show(call: Call) -> Result<Reply, Fault> {
    Key::read(call)?.describe().await
}

pub async fn reset(call: Call) -> Result<Reply, Fault> {
    let key = Key::read(call)?;
    let (zone, id) = (&key.call.zone, key.subject.id);
    let ((on_lifted, lifted), (on_reset, reset)) = (key.call.pace.callback(), key.call.pace.callback());
    zone.backend.lift_ban(id, on_lifted);
    ban_rule::forget(zone.backend.local(), id.key);
    Bandwidth::reset(zone.backend.local().ban_handle(id.key));
    zone.backend.reset(id, &key.limits_where(|_| true), on_reset);
    lifted.await?.map_err(|_| Fault::store(zone, ", so the key is reset on this machine only"))?;
    reset.await?.map_err(Fault::of(zone))?;
    key.describe().await
}

pub async fn charge(mut call: Call) -> Result<Reply, Fault> {
    let cost = call.query.take("cost").and_then(|cost| parse_count(&cost));
    let cost = cost.ok_or(Fault::bad("\"cost\" must be a number of units"))?;
    let key = Key::read(call)?;
    let chargeable = key.limits_where(|limit| limit.is_chargeable);
    if chargeable.is_empty() {
        return Err(Fault::bad("none of the key's limits takes a cost"));
    }
    let (done, charged) = key.call.pace.callback();
    key.call.zone.backend.charge(key.subject.id, &chargeable, cost, done);
    charged.await?.map_err(Fault::of(&key.call.zone))?;
    key.count_cost(cost);
    key.describe().await
}

impl Key {
    fn read(mut call: Call) -> Result<Self, Fault> {
        let subject = Subject::read(&mut call)?;
        let one = |limit: Limit, is_bounded| vec![KeyLimit { limit, is_bounded, is_chargeable: limit.takes_cost() }];
        let limits = match &call.zone.config.spec {
            ZoneSpec::Req { rate, .. } => {
                let rate = rate.constant().or_else(|| call.query.take("rate").and_then(Rate::parse));
                let rate =
                    rate.ok_or(Fault::bad("the zone's rate is a variable, so \"rate\" must be one such as 10r/s"))?;
                one(Limit::Rate(RateLimit::new(rate, u64::MAX, u64::MAX)), false)
            }
            ZoneSpec::Conn { .. } => one(Limit::Concurrency(ConcurrencyLimit::new(u64::MAX, 0, Nanos::ZERO)), false),
            ZoneSpec::Count { quota, limit: None, .. } => one(Limit::Quota(*quota), true),
            ZoneSpec::Count { quota, .. } => {
                one(Limit::Quota(quota.with_limit(quota.algorithm().max_limit()).unwrap_or(*quota)), false)
            }
            ZoneSpec::Bandwidth { .. } => Vec::new(),
            ZoneSpec::Rules { .. } => {
                let (version, rule) = subject.rule.as_ref().ok_or(Fault::bad("\"rule\" is needed beside \"id\""))?;
                let of_rule = |own: &RuleLimit| KeyLimit {
                    limit: own.limit,
                    is_bounded: true,
                    is_chargeable: own.limit.takes_cost() && own.cost.is_none(),
                };
                version.rules.all()[*rule].limits.iter().map(of_rule).collect()
            }
        };
        call.query.finish()?;
        Ok(Self { call, subject, limits })
    }

    fn limits_where(&self, is_wanted: impl Fn(&KeyLimit) -> bool) -> Vec<Limit> {
        self.limits.iter().filter(|limit| is_wanted(limit)).map(|limit| limit.limit).collect()
    }

    fn count_cost(&self, cost: u64) {
        let (Some(stats), subject) = (&self.call.zone.stats, &self.subject) else { return };
        let row = subject.rule.as_ref().and_then(|(version, rule)| version.stats_row(*rule, stats));
        row.inspect(|row| stats.count_rule(*row, None, cost));
        subject.label().inspect(|label| stats.count_key(subject.id.key, *label, Tally { cost, ..Tally::default() }));
    }

    async fn describe(&self) -> Result<Reply, Fault> {
        let (zone, (done, usages)) = (&self.call.zone, self.call.pace.callback());
        zone.backend.usages(self.subject.id, &self.limits_where(|_| true), done);
        let usages = usages.await?.map_err(Fault::of(zone))?;
        let mut state = self.subject.describe(zone);
        state["limits"] = self.limits.iter().zip(usages).map(|(limit, usage)| describe_limit(limit, usage)).collect();
        if let ZoneSpec::Bandwidth { rate, .. } = &zone.config.spec {
            let ahead = seconds(Bandwidth::debt(zone.backend.local().ban_handle(self.subject.id.key)));
            let limit = json!({ "kind": "bandwidth", "used": ahead, "limit": rate.constant(), "remaining": null });
            state["limits"] = json!([limit]);
        }
        if let Some(queues) = &zone.queues {
            let (key, limit) = (self.subject.id.key, &mut state["limits"][0]);
            let occupancy = queues.queues.occupancy_of(key);
            limit["waiting"] = occupancy.waiting.into();
            limit["max"] = occupancy.max.or_else(|| queues.estimate(key)).into();
        }
        Ok(reply::json(&state))
    }
}

fn describe_limit(own: &KeyLimit, usage: Usage) -> Value {
    let allowance = own.limit.allowance(usage, 0);
    let mut state = match own.limit {
        Limit::Rate(rate) => {
            json!({ "kind": "req", "used": rate.excess(usage) as f64 / 1000.0, "reset": seconds(usage.ends_in) })
        }
        Limit::Concurrency(_) => json!({ "kind": "conn", "used": usage.count }),
        Limit::Quota(quota) => json!({
            "kind": "count", "window": quota.window().to_string(), "used": quota.used(usage),
            "reset": allowance.and_then(|allowance| allowance.reset).map(seconds),
        }),
    };
    let bounded = allowance.filter(|_| own.is_bounded);
    state["limit"] = bounded.map(|allowance| allowance.limit).into();
    state["remaining"] = bounded.map(|allowance| allowance.remaining).into();
    state
}
