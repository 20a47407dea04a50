//! From a rules zone to a request's checks.

use std::rc::Rc;
use std::sync::LazyLock;

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{ConcurrencyLimit, Mode, Nanos, Ruling};
use limit_traffic_rules::RuleLimit;

use super::evaluate::{Subject, cost_of};
use super::stored::Source;
use super::{Applied, Failed, bans};
use crate::config::Planned;
use crate::nginx::{NoMemory, PoolVec, Request};
use crate::rules::{Edition, RuleBook};

/// Stands in where a rule has no limits. It is never asked.
static NO_LIMIT: LazyLock<Limit> = LazyLock::new(|| Limit::Concurrency(ConcurrencyLimit::new(0, 0, Nanos::ZERO)));

/// What a check keeps of its rule, which may be gone before the request ends.
#[derive(Clone, Copy)]
pub struct FromRule<'r> {
    pub name: &'r [u8],
    edition: u64,
    rule: usize,
    /// Which of the rule's limits it is, and how many there are.
    pub limit: usize,
    pub limits: usize,
    pub status: Option<u16>,
    pub has_own_cost: bool,
    /// What the use says that the request costs.
    pub request_cost: u64,
    pub stats_row: Option<usize>,
    /// Whether the rule's cost is counted with this limit: its first that is no dry run, or else its first.
    pub counts_cost: bool,
}

impl FromRule<'_> {
    /// Changes the unit delay of its conn limit, if that is still in force.
    pub fn adapt_unit_delay(&self, book: &RuleBook, change: impl FnOnce(Nanos) -> Nanos) {
        let edition = book.in_force();
        let rule = edition.rules.all().get(self.rule).filter(|_| edition.number == self.edition);
        if let Some(queue) = rule.and_then(|rule| rule.limits.get(self.limit)?.queue.as_ref()) {
            queue.unit_delay.set(change(queue.unit_delay.get()));
        }
    }
}

#[inline(never)]
pub fn add_checks<'r>(
    request: Request<'r>,
    planned: &'static Planned,
    book: &RuleBook,
    checks: &mut PoolVec<'r, Applied<'r>>,
) -> Result<(), Failed> {
    let (pool, zone, edition): (_, _, Rc<Edition>) = (request.pool(), planned.limit.zone, book.in_force());
    let mut values = pool.list(book.attributes.len())?;
    for (index, attribute) in book.attributes.iter().enumerate() {
        // Reading a variable may freeze its value, so one that no rule needs is left alone.
        values.push(if edition.rules.uses(index) { attribute.value.read(request)? } else { b"" })?;
    }
    let (values, mut matches, mut pushed) = (&*values.into_slice(), pool.list(4)?, Ok(()));
    edition.rules.matches(values, |found| pushed = pushed.and(matches.push(found)));
    pushed?;
    let matches = edition.rules.resolve(matches.into_slice());
    let request_cost = if matches.is_empty() { 0 } else { cost_of(request, planned)? };

    for index in matches.iter().map(|found| found.rule()) {
        let rule = &edition.rules.all()[index];
        let mut text = pool.list(64)?;
        let name = book.write_key(rule, |attribute| values[attribute], &mut text).map_err(|_| NoMemory)?;
        let subject = Subject::new(zone, text.into_slice());
        let from = FromRule {
            name: &subject.text[name],
            edition: edition.number,
            rule: index,
            limit: 0,
            limits: rule.limits.len(),
            status: None,
            has_own_cost: false,
            request_cost,
            stats_row: zone.stats().and_then(|stats| edition.stats_row(index, stats)),
            counts_cost: true,
        };
        let first_enforced = rule.limits.iter().position(|own| !own.dry_run).unwrap_or(0);
        if rule.limits.is_empty() {
            let mut watching = subject.apply(request, planned, &NO_LIMIT, 0, planned.mode)?;
            watching.rule = Some(pool.keep(from)?);
            watching.rule_by(Source::Free, Ruling::Unanswered { refuses: false }.into());
            bans::apply(&mut watching);
            checks.push(watching)?;
        }
        for (number, own) in rule.limits.iter().enumerate() {
            let limit = &*pool.keep(current_limit(own))?;
            let cost = if limit.takes_cost() { own.cost.unwrap_or(request_cost) } else { 1 };
            let mut applied =
                subject.apply(request, planned, limit, cost, if own.dry_run { Mode::Trial } else { planned.mode })?;
            applied.rule = Some(pool.keep(FromRule {
                limit: number,
                status: own.status,
                has_own_cost: own.cost.is_some(),
                counts_cost: number == first_enforced,
                ..from
            })?);
            bans::apply(&mut applied);
            checks.push(applied)?;
        }
    }
    Ok(())
}

fn current_limit(own: &RuleLimit) -> Limit {
    let adapted =
        |queue: &limit_traffic_rules::Queue| ConcurrencyLimit::new(queue.max, queue.burst, queue.unit_delay.get());
    own.queue.as_ref().map(adapted).map_or(own.limit, Limit::Concurrency)
}
