//! The end of a request: true costs are settled, and conn slots released.

use std::ptr;

use limit_traffic_config::{LimitSpec, Value};
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Decidable, Limit, parse_count};

use super::parameters::Parameters;
use super::state::{Pause, Session, State};
use crate::backend;
use crate::check::RequestCheck;
use crate::decision::Decision;
use crate::host::{Host, RequestId};
use crate::plan::PlanEntry;
use crate::report;

/// How often a worker logs an invalid `settle` of one directive.
const LOG_EVERY: Nanos = Nanos::from_secs(60);

impl<'r> Session<'r> {
    /// Settles and releases, once the client's request has its response.
    pub fn finish(&self, host: impl Host<'r>) {
        if self.state.get() == State::Finished {
            return;
        }
        // A client that left while it waited has no true cost, and tells nothing about latency.
        let has_run = |request| self.wait_of(request).is_none();
        for decision in self.decisions().filter(|decision| decision.stage.settles) {
            if has_run(RequestId::MAIN) && has_run(decision.request) {
                self.settle(host, decision);
            }
        }
        self.slots_of(RequestId::MAIN).for_each(|turn| turn.measure(host.attempts()));
        self.release();
    }

    fn settle(&self, host: impl Host<'r>, decision: &Decision<'r>) {
        for check in decision.checks.iter().filter(|check| !check.reservation.is_refunded()) {
            if let Some(cost) = check.entry.directive.config.settle.as_ref().map(|it| true_cost(host, check.entry, it))
            {
                report::count_settled(check, cost);
                if let Some(cost) = cost.filter(|_| check.rule.is_none_or(|rule| !rule.has_own_cost)) {
                    check.zone().backend.settle(&check.reservation, cost);
                }
            }
            if matches!(check.limit(), Limit::Concurrency(_)) && check.is_granted() {
                adapt_unit_delay(check, host.age() - self.completed_delay());
            }
        }
    }

    /// How long the request was made to wait, without the delay of a subrequest that was cut short.
    fn completed_delay(&self) -> Nanos {
        let is_cut_short = |decision| {
            self.waits().any(|wait| matches!(*wait.pause.borrow(), Pause::Delay(delayed) if ptr::eq(delayed, decision)))
        };
        self.decisions().filter(|decision| !is_cut_short(*decision)).fold(Nanos::ZERO, |sum, it| sum + it.delay())
    }

    /// Whether [`release`](Self::release) may have anything to do.
    pub fn holds_anything(&self) -> bool {
        self.holds_anything.get()
    }

    /// Frees the conn slots, and gives back what was charged for a decision that was never made. It
    /// needs no host, since a request can end without one. A second call does nothing.
    pub fn release(&self) {
        self.state.set(State::Finished);
        if !self.holds_anything.replace(false) {
            return;
        }
        for decision in self.decisions().filter(|decision| decision.stage.holds_slots) {
            for check in decision.checks.iter().filter(|check| matches!(check.limit(), Limit::Concurrency(_))) {
                check.zone().backend.release(&check.reservation);
            }
        }
        for wait in self.waits() {
            if let Pause::Store { checks, inquiry, .. } = wait.pause.replace(Pause::Over) {
                backend::collect(checks, inquiry);
                backend::abandon(checks);
            }
        }
        self.pacer.take().inspect(|pacer| pacer.end());
        if self.latest_turn.get().is_some() {
            self.end_turns();
        }
    }

    #[inline(never)]
    fn end_turns(&self) {
        for turn in self.turns() {
            // A client that left a queue keeps its debt at a rate, or it could send requests as fast as it drops them.
            if !turn.is_decided() {
                self.refund(turn.of.request, |limit| matches!(limit, Limit::Quota(_)));
            }
            turn.end();
        }
    }
}

/// `None` leaves the charge as it is.
fn true_cost<'r>(host: impl Host<'r>, entry: &PlanEntry, source: &Value<u64>) -> Option<u64> {
    let Value::Variable(expression) = source else { return source.constant() };
    let text = host.evaluate(expression).ok()?;
    let (cost, next_error) = (parse_count(text), &entry.directive.next_settle_error);
    if cost.is_none() && !is_no_cost(text) && next_error.get() <= host.recent() {
        next_error.set(host.recent() + LOG_EVERY);
        Parameters { host, entry }.log_invalid("settle", expression, text);
    }
    cost
}

/// Empty, `off`, or what an upstream variable has for tries without a value: `-`, `-, -` or `- : -`.
fn is_no_cost(text: &[u8]) -> bool {
    text == b"off" || text.iter().all(|byte| b"-,: ".contains(byte))
}

/// Moves the wait of a conn limit with a burst halfway to a request's `latency`.
fn adapt_unit_delay(check: &RequestCheck<'_>, latency: Nanos) {
    let adapt = |unit: Nanos| Nanos(unit.0.midpoint(latency.0));
    let directive = &check.entry.directive;
    if matches!(directive.config.spec, LimitSpec::Concurrency { .. }) {
        directive.unit_delay.update(adapt);
    } else if let Some((matched, set)) = check.rule.zip(check.zone().rules.as_ref()) {
        let version = set.in_force();
        let rule = version.rules.all().get(matched.index).filter(|_| version.number == matched.version);
        if let Some(delay) = rule.and_then(|rule| rule.limits.get(matched.limit)?.burst_delay.as_ref()) {
            delay.unit_delay.set(adapt(delay.unit_delay.get()));
        }
    }
}
