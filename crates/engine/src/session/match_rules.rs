//! From a rules zone to a request's checks.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{ConcurrencyLimit, Mode};
use limit_traffic_rules::{BurstDelay, RuleLimit};

use super::parameters::{Failed, Parameters};
use crate::arena::{Arena, List, NoMemory};
use crate::backend::Terms;
use crate::check::{MatchedRule, RequestCheck};
use crate::host::Host;
use crate::names;
use crate::plan::PlanEntry;

/// False if no rule matches.
pub fn add_checks<'r, H: Host<'r>>(
    host: H,
    entry: &'r PlanEntry,
    checks: &mut List<RequestCheck<'r>, H::Arena>,
) -> Result<bool, Failed> {
    let (arena, zone) = (host.arena(), &entry.zone);
    let Some((set, version)) = zone.rules.as_ref().map(|set| (set, set.in_force())) else { return Ok(false) };
    let mut values = arena.list(set.attributes.len())?;
    for (index, attribute) in set.attributes.iter().enumerate() {
        // Reading a variable may freeze its value, so one that no rule needs is left alone.
        let value = if version.rules.uses(index) { host.evaluate(&attribute.value)? } else { b"" };
        values.push(if names::spelling(&zone.config, value, arena)?.is_empty() { b"" } else { value })?;
    }
    let (values, mut matches, mut pushed) = (values.into_slice(), arena.list(4)?, Ok(()));
    version.rules.matches(values, |found| pushed = pushed.and(matches.push(found)));
    pushed?;
    let matches = version.rules.resolve(matches.into_slice());
    if matches.is_empty() {
        return Ok(false);
    }
    let request_cost = Parameters { host, entry }.cost()?;
    // Patterns see the values as they were sent, and keys have the zone's spelling.
    for value in values.iter_mut() {
        *value = names::spelling(&zone.config, value, arena)?;
    }

    for index in matches.iter().map(|found| found.rule()) {
        let (rule, mut text) = (&version.rules.all()[index], arena.list(64)?);
        let name = set.write_key(rule, |attribute| values[attribute], &mut text).map_err(|_| NoMemory)?;
        let text = &*text.into_slice();
        let matched = MatchedRule {
            name: &text[name],
            version: version.number,
            index,
            limit: 0,
            limits: rule.limits.len(),
            status: None,
            has_own_cost: false,
            request_cost,
            stats_row: zone.stats.as_ref().and_then(|stats| version.stats_row(index, stats)),
            counts_cost: true,
        };
        add_rule(host, entry, &rule.limits, matched, text, checks)?;
    }
    Ok(true)
}

fn add_rule<'r, H: Host<'r>>(
    host: H,
    entry: &'r PlanEntry,
    limits: &[RuleLimit],
    matched: MatchedRule<'r>,
    text: &'r [u8],
    checks: &mut List<RequestCheck<'r>, H::Arena>,
) -> Result<(), NoMemory> {
    let (arena, backend) = (host.arena(), &entry.zone.backend);
    let id = backend.identify(text);
    let check = |terms, rule| {
        let reservation = backend.reserve(arena.keep(terms)?, id, arena, &host)?;
        Ok(RequestCheck { reservation, entry, text, rule: Some(arena.keep(rule)?) })
    };
    if limits.is_empty() || entry.is_ban() {
        // A rule without limits keeps statistics, and can be banned.
        let mut watching = check(Terms::without_limit(entry.settings.mode), matched)?;
        watching.reservation.abstain();
        return if watching.reservation.is_banned() || !entry.is_ban() { checks.push(watching) } else { Ok(()) };
    }
    let first_enforced = limits.iter().position(|own| !own.dry_run).unwrap_or(0);
    for (number, own) in limits.iter().enumerate() {
        let adapted = |delay: &BurstDelay| ConcurrencyLimit::new(delay.max, delay.burst, delay.unit_delay.get());
        let limit = own.burst_delay.as_ref().map(adapted).map_or(own.limit, Limit::Concurrency);
        let cost = if limit.takes_cost() { own.cost.unwrap_or(matched.request_cost) } else { 1 };
        let terms = Terms { limit, cost, mode: if own.dry_run { Mode::Trial } else { entry.settings.mode } };
        let (has_own_cost, counts_cost) = (own.cost.is_some(), number == first_enforced);
        checks.push(check(
            terms,
            MatchedRule { limit: number, status: own.status, has_own_cost, counts_cost, ..matched },
        )?)?;
    }
    Ok(())
}
