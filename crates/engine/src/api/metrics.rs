//! `/metrics`, in Prometheus's text format. Keys never appear here.

use std::fmt::{Display, Write};

use limit_traffic_config::{Word, ZoneKind};
use limit_traffic_core::internal::Occupancy;

use super::reply::{self, Reply};
use super::steps::Pace;
use crate::bodies::LlmCalls;
use crate::engine::Engine;
use crate::rules::RuleSet;
use crate::stats::{Distribution, Figures, RESULTS, Stats};

/// Samples grouped under their family's heading, as the format demands.
#[derive(Default)]
struct Exposition {
    text: String,
    family: &'static str,
}

impl Exposition {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        let _ = write!(self.text, "# HELP limit_traffic_{name} {help}\n# TYPE limit_traffic_{name} {kind}\n");
    }

    fn sample(&mut self, suffix: &str, labels: impl Display, value: impl Display) {
        let _ = writeln!(self.text, "limit_traffic_{}{suffix}{{{labels}}} {value}", self.family);
    }

    fn histogram(&mut self, labels: &str, distribution: &Distribution) {
        for (bound, count) in &distribution.buckets {
            self.sample("_bucket", format_args!("{labels},le=\"{bound}\""), count);
        }
        self.sample("_bucket", format_args!("{labels},le=\"+Inf\""), distribution.count);
        self.sample("_sum", labels, distribution.seconds);
        self.sample("_count", labels, distribution.count);
    }
}

fn label(name: &str, value: &Word) -> String {
    format!("{name}=\"{}\"", value.to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

pub async fn render(engine: &Engine, pace: &Pace) -> Reply {
    let mut out = Exposition::default();
    write_zones(&mut out, engine, pace).await;
    write_rules(&mut out, engine, pace).await;
    write_stores(&mut out, engine);
    write_backlogs(&mut out, engine);
    write_llm_calls(&mut out, engine);
    reply::text("text/plain; version=0.0.4; charset=utf-8", out.text)
}

async fn write_zones(out: &mut Exposition, engine: &Engine, pace: &Pace) {
    type Read = fn(&Figures) -> u64;
    const PLAIN: [(&str, &str, &str, Read); 6] = [
        ("keys", "gauge", "Live records in the zone; an estimate in zones over 1m.", |zone| zone.keys),
        ("capacity_keys", "gauge", "Records that the zone holds without forgetting any.", |zone| zone.capacity),
        ("evictions_total", "counter", "Live records that made way for new ones.", |zone| zone.evictions),
        ("overflows_total", "counter", "New records that found no room.", |zone| zone.overflows),
        ("banned_keys", "gauge", "Keys that are banned now; an estimate in zones over 1m.", |zone| zone.banned_keys),
        ("bans_total", "counter", "Bans that began on this machine.", |zone| zone.bans),
    ];
    let (mut zones, mut queues, mut bandwidths) = (Vec::new(), Vec::new(), Vec::new());
    for zone in engine.zones() {
        if let Some((stats, figures)) = zone.stats.as_ref().zip(zone.figures()) {
            queues.extend(zone.queues.as_ref().map(|zone| (zones.len(), zone.queues.occupancy())));
            bandwidths.extend((zone.config.spec.kind() == ZoneKind::Bandwidth).then_some(zones.len()));
            zones.push((label("zone", &zone.config.name), stats, figures));
        }
        pace.keep().await;
    }

    out.family("requests_total", "counter", "Requests that the zone applied to, by what it did to them.");
    for (zone, _, figures) in &zones {
        for ((_, result), count) in RESULTS.iter().zip(figures.requests) {
            out.sample("", format_args!("{zone},result=\"{result}\""), count);
        }
    }
    out.family("delay_seconds", "histogram", "Waits that the zone imposed.");
    zones.iter().for_each(|(zone, stats, _)| out.histogram(zone, &stats.delays.read()));
    for (name, kind, help, read) in PLAIN {
        out.family(name, kind, help);
        zones.iter().for_each(|(zone, _, figures)| out.sample("", zone, read(figures)));
    }
    out.family("bytes_total", "counter", "Bytes that were sent under the bandwidth zone.");
    bandwidths.into_iter().for_each(|index| out.sample("", &zones[index].0, zones[index].2.bytes));
    write_queues(out, queues.iter().map(|(index, occupancy)| (&*zones[*index].0, *occupancy, &zones[*index].2)));
}

fn write_queues<'a>(out: &mut Exposition, zones: impl Iterator<Item = (&'a str, Occupancy, &'a Figures)> + Clone) {
    type Read = fn(Occupancy, &Figures) -> Option<u64>;
    const FAMILIES: [(&str, &str, &str, Read); 5] = [
        ("queue_waiters", "gauge", "Requests that wait in the zone's queues.", |now, _| Some(now.waiting)),
        ("queue_slots_in_use", "gauge", "Requests that have a slot from them.", |now, _| Some(now.in_progress)),
        ("queue_max", "gauge", "The max of the latest request, given or estimated.", |now, _| now.max),
        ("queue_waits_total", "counter", "Requests that have had to wait.", |_, zone| Some(zone.waits)),
        ("queue_timeouts_total", "counter", "Waits that have timed out.", |_, zone| Some(zone.timeouts)),
    ];
    for (name, kind, help, read) in FAMILIES {
        out.family(name, kind, help);
        for (zone, occupancy, figures) in zones.clone() {
            read(occupancy, figures).inspect(|value| out.sample("", zone, value));
        }
    }
}

async fn write_rules(out: &mut Exposition, engine: &Engine, pace: &Pace) {
    let sets = engine
        .zones()
        .filter_map(|zone| Some((label("zone", &zone.config.name), zone.rules.as_ref()?, zone.stats.as_ref()?)));
    let sets: Vec<(String, &RuleSet, &Stats)> = sets.collect();

    let mut costs = Exposition::default();
    out.family("rule_requests_total", "counter", "Requests that the rule applied to, by what it did to them.");
    costs.family("rule_cost_total", "counter", "Cost of the requests that the rule admitted, as settled.");
    for (zone, set, stats) in &sets {
        for rule in set.in_force().rules.all() {
            // A rule's name needs no escaping.
            let (labels, figures) = (format!("{zone},rule=\"{}\"", rule.name), stats.of_rule(&rule.name));
            for ((_, result), count) in RESULTS.iter().zip(figures.requests) {
                // With thousands of rules, series that stay at zero would be most of the reply.
                if count > 0 || *result == "passed" {
                    out.sample("", format_args!("{labels},result=\"{result}\""), count);
                }
            }
            costs.sample("", labels, figures.cost);
            pace.keep().await;
        }
    }
    out.text += &costs.text;
    out.family("rules", "gauge", "Rules in force.");
    sets.iter().for_each(|(zone, set, _)| out.sample("", zone, set.in_force().rules.all().len()));
    out.family("rules_last_load_successful", "gauge", "0 while the rules file is bad and older rules stay in force.");
    sets.iter().for_each(|(zone, set, _)| out.sample("", zone, u8::from(set.error().is_none())));
    out.family("rules_loaded_timestamp_seconds", "gauge", "When the rules in force were read.");
    sets.iter().for_each(|(zone, set, _)| out.sample("", zone, set.loaded_at()));
}

fn write_llm_calls(out: &mut Exposition, engine: &Engine) {
    let Some(calls) = engine.llm_calls.borrow().as_ref().map(LlmCalls::read) else { return };
    out.family("llm_requests_total", "counter", "LLM calls that passed their limits, by where their usage came from.");
    calls.for_each(|(source, count)| out.sample("", format_args!("usage=\"{}\"", source.name()), count));
}

fn write_stores(out: &mut Exposition, engine: &Engine) {
    let stores: Vec<_> =
        engine.stores.iter().map(|store| (label("store", &store.config.name), &store.health)).collect();
    out.family("store_up", "gauge", "0 while a worker's circuit breaker is open and on_error applies.");
    stores.iter().for_each(|(store, health)| out.sample("", store, u8::from(health.is_up())));
    out.family("store_call_duration_seconds", "histogram", "Script calls that the store answered in time.");
    stores.iter().for_each(|(store, health)| out.histogram(store, &health.latencies()));
    out.family("store_errors_total", "counter", "Script calls that failed, were late or could not be sent.");
    stores.iter().for_each(|(store, health)| out.sample("", store, health.errors()));
}

fn write_backlogs(out: &mut Exposition, engine: &Engine) {
    out.family("backlog_overflows_total", "counter", "Charges and refunds that the zone could not keep for its store.");
    for zone in engine.zones() {
        zone.backend.backlog_overflows().inspect(|count| out.sample("", label("zone", &zone.config.name), count));
    }
}
