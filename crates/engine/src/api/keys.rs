//! `…/keys`: one key's state, and resetting, charging or crediting it. Each replies with the state that results.

use limit_traffic_config::ZoneSpec;
use limit_traffic_core::Usage;
use limit_traffic_core::internal::{Bandwidth, Limit, Tally, parse_count};
use serde_json::json;

use super::call::Call;
use super::key_limits::KeyLimit;
use super::reply::{self, Fault, Reply, seconds};
use super::subject::Subject;
use crate::backend::KeyId;
use crate::zone::ban_rule;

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
    let (on_lifted, lifted) = key.call.pace.callback();
    zone.backend.lift_ban(id, on_lifted);
    ban_rule::forget(zone.backend.local(), id.key);
    Bandwidth::reset(zone.backend.local().ban_handle(id.key));
    let begin_reset = |(id, limits): (KeyId, Vec<Limit>)| {
        let (done, reset) = key.call.pace.callback();
        zone.backend.reset(id, &limits, done);
        reset
    };
    let resets: Vec<_> = key.counts(|_| true).map(begin_reset).collect();
    lifted.await?.map_err(|_| Fault::store(zone, ", so the key is reset on this machine only"))?;
    for reset in resets {
        reset.await?.map_err(Fault::of(zone))?;
    }
    key.describe().await
}

pub async fn charge(mut call: Call) -> Result<Reply, Fault> {
    let cost = call.query.take("cost").unwrap_or_default();
    let (is_credit, units) = cost.strip_prefix(b"-").map_or((false, &cost[..]), |units| (true, units));
    let units = parse_count(units).ok_or(Fault::bad("\"cost\" must be a number of units"))?;
    let key = Key::read(call)?;
    let zone = &key.call.zone;
    if !key.limits.iter().any(|limit| limit.is_chargeable) {
        return Err(Fault::bad("none of the key's limits takes a cost"));
    }
    if !is_credit && key.limits.iter().any(|limit| !limit.has_calendar) && key.usages().await?[0].count == 0 {
        let advice = "give \"time_zone\" and \"anchor\" where the zone has them from variables";
        return Err(Fault::bad(format!("the key has no open window, so {advice}")));
    }
    for (id, limits) in key.counts(|limit| limit.is_chargeable) {
        let (done, changed) = key.call.pace.callback();
        match is_credit {
            true => zone.backend.credit(id, &limits, units, done),
            false => zone.backend.charge(id, &limits, units, done),
        }
        changed.await?.map_err(Fault::of(zone))?;
    }
    // Counters only ever grow.
    if !is_credit {
        key.count_cost(units);
    }
    key.describe().await
}

impl Key {
    fn read(mut call: Call) -> Result<Self, Fault> {
        let subject = Subject::read(&mut call)?;
        let limits = KeyLimit::read_all(&mut call, &subject)?;
        call.query.finish()?;
        Ok(Self { call, subject, limits })
    }

    /// The wanted limits in their order, in runs that count under one key.
    fn counts(&self, is_wanted: fn(&KeyLimit) -> bool) -> impl Iterator<Item = (KeyId, Vec<Limit>)> {
        let runs = self.limits.chunk_by(|one, next| one.id.key == next.id.key);
        runs.map(move |run| (run[0].id, run.iter().filter(|it| is_wanted(it)).map(|it| it.limit).collect()))
    }

    async fn usages(&self) -> Result<Vec<Usage>, Fault> {
        let mut all = Vec::new();
        for (id, limits) in self.counts(|_| true) {
            let (done, usages) = self.call.pace.callback();
            self.call.zone.backend.usages(id, &limits, done);
            all.extend(usages.await?.map_err(Fault::of(&self.call.zone))?);
        }
        Ok(all)
    }

    fn count_cost(&self, cost: u64) {
        let (Some(stats), subject) = (&self.call.zone.stats, &self.subject) else { return };
        let row = subject.rule.as_ref().and_then(|(version, rule)| version.stats_row(*rule, stats));
        row.inspect(|row| stats.count_rule(*row, None, cost));
        subject.label().inspect(|label| stats.count_key(subject.id.key, *label, Tally { cost, ..Tally::default() }));
    }

    async fn describe(&self) -> Result<Reply, Fault> {
        let (zone, usages) = (&self.call.zone, self.usages().await?);
        let mut state = self.subject.describe(zone);
        state["limits"] = self.limits.iter().zip(usages).map(|(limit, usage)| limit.describe(usage)).collect();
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
