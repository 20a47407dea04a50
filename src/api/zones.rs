//! Zones, stores, heaviest keys and rules as JSON.

use limit_traffic_core::Clock;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::reply::{self, Fault, Served};
use super::{Call, steps, subject};
use crate::config::MainConf;
use crate::nginx::{Reply, Word};
use crate::stats::{RESULTS, Stats};
use crate::store::Store;
use crate::system::SystemClock;
use crate::zone::Zone;

/// Serialized as an object with a member for each result.
struct Requests([u64; RESULTS.len()]);

impl Serialize for Requests {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(RESULTS.iter().map(|(_, name)| name).zip(self.0))
    }
}

pub async fn describe_all(main: &MainConf) -> Reply {
    let stores: Value = main.stores.iter().map(|store| describe_store(store)).collect();
    reply::list(json!({ "clock": clock(), "stores": stores }), "zones", main.zones.iter().map(|zone| describe(zone)))
        .await
}

/// When counters were read. A caller's own clock would add the time that the reply took to arrive.
fn clock() -> f64 {
    reply::seconds(SystemClock.now())
}

pub(super) fn show(call: &mut Call<'_>, zone: &Zone) -> Served {
    call.query.finish()?;
    Ok(Some(reply::json(&describe(zone))))
}

fn describe(zone: &Zone) -> Value {
    let Some(stats) = zone.stats() else { return Value::Null };
    let (figures, delays) = (stats.of_zone(zone), stats.delays.read());
    json!({
        "name": zone.name.to_string(),
        "kind": zone.shape.kind().name(),
        "key": zone.shape.key().map(|key| key.text.to_string()),
        "size": zone.size,
        "top": zone.options.top,
        "settings": settings(zone),
        "requests": Requests(figures.requests),
        "delay_seconds": delays.seconds,
        "keys": figures.keys,
        "capacity": figures.capacity,
        "sampled": zone.memory().counts.census_share(),
        "evictions": figures.evictions,
        "overflows": figures.overflows,
        "banned_keys": figures.banned_keys,
        "bans": figures.bans,
        "rules_error": zone.shape.rule_book().and_then(|book| book.error()),
        "store": zone.store().map(describe_store),
    })
}

/// The directive's parameters, as written.
fn settings(zone: &Zone) -> Map<String, Value> {
    let written = zone.options.written.iter().map(Word::to_string);
    let pairs = written.filter_map(|word| word.split_once('=').map(|(name, value)| (name.to_owned(), value.into())));
    pairs.filter(|(name, _)| name != "zone").collect()
}

fn describe_store(store: &Store) -> Value {
    let latencies = store.health.latencies();
    json!({
        "name": store.name.to_string(),
        "up": store.health.is_up(),
        "on_error": store.on_error.name(),
        "calls": latencies.count,
        "call_seconds": latencies.seconds,
        "errors": store.health.errors(),
    })
}

pub(super) fn top(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    call.query.finish()?;
    let entries = zone.stats().map(Stats::heaviest).unwrap_or_default().into_iter().map(|(label, tally)| {
        let mut entry = subject::describe(zone, label.id, Some(label));
        (entry["requests"], entry["cost"], entry["refusals"]) =
            (tally.requests.into(), tally.cost.into(), tally.refusals.into());
        entry["dry_run_refusals"] = tally.dry_run_refusals.into();
        entry
    });
    steps::answer(call.request, reply::list(json!({ "size": zone.options.top }), "top", entries))
}

#[derive(Serialize)]
struct RuleInForce<'a> {
    name: &'a str,
    rule: Option<&'a RawValue>,
    requests: Requests,
    cost: u64,
}

pub(super) fn rules(call: &mut Call<'_>, zone: &'static Zone) -> Served {
    call.query.finish()?;
    let no_rules = || Fault::new(404, format!("zone \"{}\" is not a rules zone", zone.name));
    let (book, stats) = zone.shape.rule_book().zip(zone.stats()).ok_or_else(no_rules)?;
    let (file, edition) = (book.file.display().to_string(), book.in_force());
    let head = json!({ "file": file, "loaded_at": book.loaded_at(), "error": book.error(), "clock": clock() });
    steps::answer(call.request, async move {
        let rules = edition.rules.all().iter().map(|rule| {
            let figures = stats.of_rule(&rule.name);
            let (name, rule) = (&*rule.name, serde_json::from_str(&rule.json).ok());
            RuleInForce { name, rule, requests: Requests(figures.requests), cost: figures.cost }
        });
        reply::list(head, "rules", rules).await
    })
}
