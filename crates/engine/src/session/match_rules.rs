//! From a rules zone to a request's checks.

use std::cmp::Reverse;
use std::io::Write;

use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{ConcurrencyLimit, Mode};
use limit_traffic_rules::{BurstDelay, Rule};

use super::parameters::{Failed, Parameters};
use crate::arena::{Arena, List, NoMemory};
use crate::backend::Terms;
use crate::check::{MatchedRule, RequestCheck};
use crate::host::Host;
use crate::names;
use crate::plan::PlanEntry;
use crate::rules::RuleSet;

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
    let parameters = Parameters { host, entry };
    let (request_cost, mode) = (parameters.cost()?, parameters.mode()?);
    // Patterns see the values as they were sent, and keys have the zone's spelling.
    for value in values.iter_mut() {
        *value = names::spelling(&zone.config, value, arena)?;
    }

    let (first, mut counters) = (checks.as_mut_slice().len(), 0);
    for index in matches.iter().map(|found| found.rule()) {
        let (rule, mut text) = (&version.rules.all()[index], arena.list(64)?);
        let name = set.write_key(rule, |attribute| values[attribute], &mut text).map_err(|_| NoMemory)?;
        let text = &*text.into_slice();
        let matched = MatchedRule {
            name: &text[name],
            id: zone.backend.identify(text),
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
        counters += rule.limits.iter().filter(|own| own.counter.is_some()).count();
        RuleMatch { entry, rule, matched, text, mode }.add_checks(host, checks)?;
    }
    if counters > 1 {
        charge_counters_once(&mut checks.as_mut_slice()[first..]);
    }
    Ok(true)
}

/// A rule that applies to the request. `text` is its key's, and `mode` the directive's.
struct RuleMatch<'r, 'v> {
    entry: &'r PlanEntry,
    rule: &'v Rule,
    matched: MatchedRule<'r>,
    text: &'r [u8],
    mode: Mode,
}

impl<'r> RuleMatch<'r, '_> {
    fn add_checks<H: Host<'r>>(self, host: H, checks: &mut List<RequestCheck<'r>, H::Arena>) -> Result<(), NoMemory> {
        let (Self { entry, rule, matched, text, mode }, arena) = (self, host.arena());
        let backend = &entry.zone.backend;
        let check = |terms, id, rule| {
            let reservation = backend.reserve(arena.keep(terms)?, id, arena, &host)?;
            Ok(RequestCheck { reservation, entry, text, rule: Some(arena.keep(rule)?) })
        };
        let identify_counter = |counter| {
            let mut key = arena.list(64)?;
            RuleSet::counter_key(counter, text)
                .iter()
                .try_for_each(|piece| key.write_all(piece))
                .map_err(|_| NoMemory)?;
            Ok(backend.identify(key.into_slice()))
        };
        if rule.limits.is_empty() || entry.is_ban() {
            // A rule without limits keeps statistics, and can be banned.
            let mut watching = check(Terms::without_limit(mode), matched.id, matched)?;
            watching.reservation.abstain();
            return if watching.reservation.is_banned() || !entry.is_ban() { checks.push(watching) } else { Ok(()) };
        }
        let first_enforced = rule.limits.iter().position(|own| !own.dry_run).unwrap_or(0);
        // A dry run has no figures for a peek to show.
        for (number, own) in rule.limits.iter().enumerate().filter(|(_, own)| !own.dry_run || mode != Mode::Peek) {
            let adapted = |delay: &BurstDelay| ConcurrencyLimit::new(delay.max, delay.burst, delay.unit_delay.get());
            let limit = own.burst_delay.as_ref().map(adapted).map_or(own.limit, Limit::Concurrency);
            let cost = if limit.takes_cost() { own.cost.unwrap_or(matched.request_cost) } else { 1 };
            let terms = Terms { limit, cost, mode: if own.dry_run { Mode::Trial } else { mode } };
            let (has_own_cost, counts_cost) = (own.cost.is_some(), number == first_enforced);
            let matched = MatchedRule { limit: number, status: own.status, has_own_cost, counts_cost, ..matched };
            let counter = own.counter.as_deref().map(identify_counter).transpose()?;
            let mut check = check(terms, counter.unwrap_or(matched.id), matched)?;
            if let Some(ban) =
                counter.filter(|_| mode != Mode::Peek).and_then(|_| backend.local().ban_of(matched.id.key))
            {
                check.reservation.ban(ban);
            }
            checks.push(check)?;
        }
        Ok(())
    }
}

/// Where rules that share a count apply together, only the lowest limit that is enforced is checked.
fn charge_counters_once(checks: &mut [RequestCheck<'_>]) {
    let count = |check: &RequestCheck<'_>| (check.reservation.key, check.limit().tag());
    let strictness = |check: &RequestCheck<'_>| (check.mode() != Mode::Trial, Reverse(check.limit().terms(1).allowed));
    for index in 0..checks.len() {
        let rank = |index: usize| (strictness(&checks[index]), Reverse(index));
        if (0..checks.len()).any(|other| count(&checks[other]) == count(&checks[index]) && rank(other) > rank(index)) {
            checks[index].reservation.abstain();
        }
    }
}
