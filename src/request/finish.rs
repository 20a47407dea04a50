//! The end of a request: true costs are settled, and conn slots released.

use limit_traffic_core::internal::{Limit, parse_count};
use limit_traffic_core::{Clock, Nanos};

use super::evaluate::log_invalid;
use super::stored::Source;
use super::{Applied, Decision, State, tally};
use crate::config::{Recipe, Use, Value};
use crate::nginx::Request;
use crate::system::SystemClock;

/// How often a worker logs an invalid `settle` of one directive.
const LOG_EVERY: Nanos = Nanos::from_secs(60);

#[inline]
pub fn on_log(request: Request<'_>) {
    // With `log_subrequest on` this phase also runs when a subrequest ends.
    if let Some(state) = request.state().filter(|state| state.is_unfinished() && request.is_main()) {
        finish(request, state);
    }
}

fn finish<'r>(request: Request<'r>, state: &State<'r>) {
    // A client that left while it waited gets no refund, and tells nothing about latency.
    let has_run = |request| state.pausing(request).is_none();
    for decision in state.decisions().filter(|decision| decision.location.settles) {
        if has_run(request) && has_run(decision.request) {
            settle_decision(request, state, decision);
        }
    }
    state.release_slots();
}

#[inline(never)]
fn settle_decision<'r>(request: Request<'r>, state: &State<'r>, decision: &Decision<'r>) {
    let count = decision.checks.borrow().len();
    for index in 0..count {
        // The checks stay unborrowed meanwhile, since the cost may read our own variables.
        let planned = decision.checks.borrow()[index].planned;
        if let Some(cost) = planned.limit.settle.as_ref().map(|source| true_cost(request, planned.limit, source)) {
            let applied = &mut decision.checks.borrow_mut()[index];
            tally::count_settled(applied, cost);
            cost.inspect(|cost| settle(applied, *cost));
        }
        adapt_unit_delay(request, state, &decision.checks.borrow()[index]);
    }
}

/// `None` leaves the charge as it is.
fn true_cost(request: Request<'_>, limit: &Use, source: &Value<u64>) -> Option<u64> {
    match source {
        Value::Constant(cost) => Some(*cost),
        Value::Variable(template) => {
            let text = template.read(request).ok()?;
            let cost = parse_count(text);
            if cost.is_none() && !is_no_cost(text) && limit.next_settle_error.get() <= SystemClock.recent() {
                limit.next_settle_error.set(SystemClock.recent() + LOG_EVERY);
                log_invalid(request, limit, "settle", template, text);
            }
            cost
        }
    }
}

/// Empty, `off`, or what an upstream variable has for tries without a value: `-`, `-, -` or `- : -`.
fn is_no_cost(text: &[u8]) -> bool {
    text == b"off" || text.iter().all(|byte| b"-,: ".contains(byte))
}

fn settle(applied: &mut Applied<'_>, cost: u64) {
    match applied.source() {
        _ if !applied.check.is_granted() || !applied.check.outcome().ruling.admits() => {}
        _ if !applied.limit().takes_cost() || applied.rule.is_some_and(|rule| rule.has_own_cost) => {}
        Source::Store(receipt) => applied.settle_in_store(receipt, cost),
        Source::Local => {
            let receipt = applied.check.take_receipt();
            // A full zone is counted and warned of by the table; the response is already out.
            let _ = applied.limit().settle(applied.check.account(&SystemClock), receipt, cost);
        }
        _ => {}
    }
}

#[inline]
fn adapt_unit_delay(request: Request<'_>, state: &State<'_>, applied: &Applied<'_>) {
    let is_adaptive = matches!(applied.limit(), Limit::Concurrency(_))
        && !matches!(applied.planned.limit.recipe, Recipe::Constant(_));
    if is_adaptive && applied.check.is_granted() {
        let adapt = |unit: Nanos| Nanos(unit.0.midpoint((request.age() - state.completed_wait()).0));
        match applied.rule.zip(applied.zone().shape.rule_book()) {
            Some((rule, book)) => rule.adapt_unit_delay(book, adapt),
            None => applied.planned.limit.unit_delay.update(adapt),
        }
    }
}

impl State<'_> {
    /// Taking the receipt makes this happen once for each slot, however often it is called.
    pub fn release_slots(&self) {
        self.is_unfinished.set(false);
        for decision in self.all_decisions() {
            // A request that ends before its decision is made is charged nothing.
            let is_abandoned = !decision.is_made();
            for applied in decision.checks.borrow_mut().iter_mut() {
                if matches!(applied.limit(), Limit::Concurrency(_)) || is_abandoned {
                    applied.check.undo(&SystemClock);
                    if applied.stored.is_some() {
                        applied.give_back();
                    }
                }
            }
        }
    }
}
