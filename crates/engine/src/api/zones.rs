//! Zones, stores, heaviest keys and rules as JSON.

use limit_traffic_config::{Word, ZoneKind};
use limit_traffic_core::Clock;
use limit_traffic_core::internal::Occupancy;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::call::Call;
use super::list::list;
use super::reply::{self, Fault, Reply};
use super::steps::Pace;
use super::subject;
use crate::engine::Engine;
use crate::stats::{Figures, RESULTS, Stats};
use crate::store::Store;
use crate::zone::Zone;

/// Serialized as an object with a member for each result.
struct Requests([u64; RESULTS.len()]);

impl Serialize for Requests {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(RESULTS.iter().map(|(_, name)| name).zip(self.0))
    }
}

pub async fn describe_all(engine: &Engine, may_write: bool, pace: &Pace) -> Reply {
    let stores: Value = engine.stores.iter().map(|store| describe_store(store)).collect();
    let head = json!({ "clock": reading(&*engine.runtime), "write": may_write, "stores": stores });
    list(pace, head, "zones", engine.zones().map(|zone| describe(zone))).await
}

/// When counters were read. A caller's own clock would add the time that the reply took to arrive.
fn reading(clock: &dyn Clock) -> f64 {
    reply::seconds(clock.now())
}

pub fn show(mut call: Call) -> Result<Reply, Fault> {
    call.query.finish()?;
    Ok(reply::json(&describe(&call.zone)))
}

fn describe(zone: &Zone) -> Value {
    let Some((stats, figures)) = zone.stats.as_ref().zip(zone.figures()) else { return Value::Null };
    let (config, delays) = (&zone.config, stats.delays.read());
    json!({
        "name": config.name.to_string(),
        "kind": config.spec.kind().name(),
        "key": config.spec.key().map(|key| key.text.to_string()),
        "size": config.size,
        "top": config.top,
        "settings": settings(zone),
        "requests": Requests(figures.requests),
        "delay_seconds": delays.seconds,
        "bytes": (config.spec.kind() == ZoneKind::Bandwidth).then_some(figures.bytes),
        "keys": figures.keys,
        "capacity": figures.capacity,
        "sampled": zone.backend.local().counts.census_share(),
        "evictions": figures.evictions,
        "overflows": figures.overflows,
        "banned_keys": figures.banned_keys,
        "bans": figures.bans,
        "rules_error": zone.rules.as_ref().and_then(|rules| rules.error()),
        "queue": zone.queues.as_ref().map(|zone| describe_queue(zone.queues.occupancy(), &figures)),
        "backlog_overflows": zone.backend.backlog_overflows(),
        "store": zone.backend.store().map(|store| describe_store(store)),
    })
}

fn describe_queue(Occupancy { waiting, in_progress, max }: Occupancy, figures: &Figures) -> Value {
    json!({
        "waiting": waiting, "in_progress": in_progress, "max": max, "waits": figures.waits, "timeouts": figures.timeouts,
    })
}

/// The directive's parameters, as written.
fn settings(zone: &Zone) -> Map<String, Value> {
    let written = zone.config.written.iter().map(Word::to_string);
    let pairs = written.filter_map(|word| word.split_once('=').map(|(name, value)| (name.to_owned(), value.into())));
    pairs.filter(|(name, _)| name != "zone").collect()
}

fn describe_store(store: &Store) -> Value {
    let latencies = store.health.latencies();
    json!({
        "name": store.config.name.to_string(),
        "up": store.health.is_up(),
        "on_error": store.config.on_error.name(),
        "calls": latencies.count,
        "call_seconds": latencies.seconds,
        "errors": store.health.errors(),
    })
}

pub async fn top(mut call: Call) -> Result<Reply, Fault> {
    call.query.finish()?;
    let zone = &call.zone;
    let entries = zone.stats.as_ref().map(Stats::heaviest).unwrap_or_default().into_iter().map(|(label, tally)| {
        let mut entry = subject::describe(zone, label.id, Some(label));
        (entry["requests"], entry["cost"], entry["refusals"]) =
            (tally.requests.into(), tally.cost.into(), tally.refusals.into());
        entry["dry_run_refusals"] = tally.dry_run_refusals.into();
        entry
    });
    Ok(list(&call.pace, json!({ "size": zone.config.top }), "top", entries).await)
}

#[derive(Serialize)]
struct RuleInForce<'a> {
    name: &'a str,
    rule: Option<&'a RawValue>,
    requests: Requests,
    cost: u64,
}

pub async fn rules(mut call: Call) -> Result<Reply, Fault> {
    let is_brief = match call.query.take("lists").as_deref() {
        None | Some(b"on") => false,
        Some(b"off") => true,
        Some(_) => return Err(Fault::bad("\"lists\" must be \"on\" or \"off\"")),
    };
    call.query.finish()?;
    let zone = &call.zone;
    let no_rules = || Fault::new(404, format!("zone \"{}\" is not a rules zone", zone.config.name));
    let (set, stats) = zone.rules.as_ref().zip(zone.stats.as_ref()).ok_or_else(no_rules)?;
    let (file, version, clock) = (set.file().display().to_string(), set.in_force(), reading(zone.runtime()));
    let head = json!({ "file": file, "loaded_at": set.loaded_at(), "error": set.error(), "clock": clock });
    let rules = version.rules.all().iter().map(|rule| {
        let figures = stats.of_rule(&rule.name);
        let json = rule.json_without_lists.as_ref().filter(|_| is_brief).unwrap_or(&rule.json);
        let (name, rule) = (&*rule.name, serde_json::from_str(json).ok());
        RuleInForce { name, rule, requests: Requests(figures.requests), cost: figures.cost }
    });
    Ok(list(&call.pace, head, "rules", rules).await)
}
