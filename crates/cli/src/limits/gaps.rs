//! The limits that a log cannot show. Each is left out of the replay, and named.

use anyhow::{Context, Result};
use limit_traffic_config::{Expression, LimitDirective, QueuedLimit, Stage, Word, ZoneConfig, ZoneKind, ZoneSpec};
use limit_traffic_core::internal::Limit;
use limit_traffic_rules::Rules;
use serde::Serialize;

use super::read::Limits;
use crate::check::read_rules;
use crate::log::Format;
use crate::variables::{Compiler, Gap, Resolver};

/// A limit that is not replayed.
#[derive(Serialize)]
pub struct Omission {
    pub zone: String,
    /// The file and line of its directive.
    pub position: String,
    pub reason: String,
}

/// Takes the limits that cannot be replayed out of the locations. `unreachable` says why no request of the log can come
/// to a scope. Returns them, and for each of the configuration's limits what is evaluated for it.
pub fn leave_out(
    limits: &mut Limits,
    compiler: &mut Compiler<'_>,
    format: &Format,
    unreachable: impl Fn(usize) -> Option<Gap>,
) -> Result<(Vec<Omission>, Vec<Vec<Expression>>)> {
    let config = &limits.config;
    let rules: Vec<_> = config.zones.iter().map(|zone| rules_of(zone)).collect::<Result<_>>()?;
    let (mut omissions, mut inputs) = (Vec::new(), Vec::new());
    for (index, limit) in config.limits.iter().enumerate() {
        let (zone, rules) = (&config.zones[limit.zone], rules[limit.zone].as_ref());
        let own = inputs_of(limit, zone, rules);
        let settle = limit.settle.as_ref().and_then(|settle| settle.expression());
        let gap = cause_of_kind(limit, rules, format).map(|cause| Gap(cause.into()));
        let gap = gap.or_else(|| unreachable(limits.scopes[index]));
        if let Some(Gap(reason)) =
            gap.or_else(|| own.iter().chain(settle).find_map(|it| compiler.template(&it.text).err()))
        {
            omissions.push(Omission { zone: zone.name.to_string(), position: limit.position.to_string(), reason });
            limits.locations.iter_mut().for_each(|location| location.limits.retain(|it| it.directive != index));
        }
        inputs.push(own);
    }
    omissions.extend(limits.of_stream.iter().map(|directive| {
        let named = directive.arguments.iter().find_map(|word| word.strip_prefix(b"zone=").map(Word::new));
        let zone = named.or(directive.arguments.first().cloned()).map(|name| name.to_string()).unwrap_or_default();
        Omission { zone, position: directive.position.to_string(), reason: "it is in \"stream\"".into() }
    }));
    Ok((omissions, inputs))
}

fn rules_of(zone: &ZoneConfig) -> Result<Option<Rules>> {
    let ZoneSpec::Rules { file, attributes } = &zone.spec else { return Ok(None) };
    let names: Vec<_> = attributes.iter().map(|attribute| &*attribute.name).collect();
    read_rules(file, &names).map(Some).with_context(|| format!("zone \"{}\" in {}", zone.name, zone.position))
}

/// An attribute that no rule names need not be in the log.
fn inputs_of(limit: &LimitDirective, zone: &ZoneConfig, rules: Option<&Rules>) -> Vec<Expression> {
    let attributes = zone.spec.names().count();
    let is_used = |index: usize| index >= attributes || rules.is_none_or(|rules| rules.uses(index));
    limit.inputs(zone).enumerate().filter(|(index, _)| is_used(*index)).map(|(_, it)| it.clone()).collect()
}

fn cause_of_kind(limit: &LimitDirective, rules: Option<&Rules>, format: &Format) -> Option<&'static str> {
    let mut of_rules = rules.into_iter().flat_map(Rules::all).flat_map(|rule| &rule.limits);
    let has_slots = limit.kind == ZoneKind::Conn
        || (limit.kind == ZoneKind::Rules && of_rules.any(|own| matches!(own.limit, Limit::Concurrency(_))));
    match limit.kind {
        ZoneKind::Bandwidth => Some("a log does not show how fast a client could have read"),
        _ if limit.stage == Stage::Accept => Some("\"phase=accept\" limits connections, which a log does not show"),
        _ if limit.queued().and_then(QueuedLimit::bounds).is_some() => {
            Some("\"max=auto\" follows the back end's latency, which the limit would have changed")
        }
        _ if has_slots && format.known.request_time.is_none() => {
            Some("the log lacks $request_time, which tells how many requests were in progress")
        }
        _ => None,
    }
}
