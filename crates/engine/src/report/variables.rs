//! The `$limit_traffic_*` variables that tell of decisions.

use std::ops::Add;

use limit_traffic_config::{Word, ZoneKind};
use limit_traffic_core::internal::{Decidable, Limit};
use limit_traffic_core::{Admission, Mode, Nanos, Status, Verdict};

use super::summary::Report;
use super::thousandths::Thousandths;
use crate::arena::{Arena, NoMemory};
use crate::check::RequestCheck;
use crate::decision::Decision;
use crate::host::Host;
use crate::turn::Turn;

/// What a variable tells. `docs/reference/reports.md` describes each.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Variable {
    Status(Option<ZoneKind>),
    Zone,
    Delay,
    RetryAfter,
    Limit,
    Remaining,
    Reset,
    Max,
    Fallback,
    /// This and the next are a zone's own. They hold its name as it is spelled in a variable's.
    State(String),
    Cost(String),
}

const FIXED: [(&str, Variable); 12] = [
    ("limit_traffic_status", Variable::Status(None)),
    ("limit_traffic_req_status", Variable::Status(Some(ZoneKind::Req))),
    ("limit_traffic_conn_status", Variable::Status(Some(ZoneKind::Conn))),
    ("limit_traffic_count_status", Variable::Status(Some(ZoneKind::Count))),
    ("limit_traffic_zone", Variable::Zone),
    ("limit_traffic_delay", Variable::Delay),
    ("limit_traffic_retry_after", Variable::RetryAfter),
    ("limit_traffic_limit", Variable::Limit),
    ("limit_traffic_remaining", Variable::Remaining),
    ("limit_traffic_reset", Variable::Reset),
    ("limit_traffic_max", Variable::Max),
    ("limit_traffic_fallback", Variable::Fallback),
];

impl Variable {
    /// The variables that every configuration has, with their names.
    pub fn fixed() -> impl Iterator<Item = (String, Self)> {
        FIXED.into_iter().map(|(name, variable)| (name.to_owned(), variable))
    }

    /// A zone's own variables, with their names. Zones whose names differ only in punctuation or case are valid
    /// in stock, so they have the same.
    pub fn of_zone(zone: &Word) -> [(String, Self); 2] {
        let name: String = fit_for_variable(zone).collect();
        [
            (format!("limit_traffic_state_{name}"), Self::State(name.clone())),
            (format!("limit_traffic_cost_{name}"), Self::Cost(name)),
        ]
    }
}

fn fit_for_variable(zone: &Word) -> impl Iterator<Item = char> {
    zone.iter().map(|byte| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' })
}

impl<'r> Report<'r> {
    /// The variable's value. `None` if it is unset.
    pub fn read(self, variable: &Variable, host: impl Host<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
        let arena = host.arena();
        let number = |number: Option<u64>| number.map(|number| arena.format(number)).transpose();
        match variable {
            _ if self.decisions().next().is_none() && self.open_wait().is_none() => Ok(None),
            Variable::Status(kind) => Ok(self.status(*kind).map(|status| status_name(status).as_bytes())),
            Variable::Zone => match self.open_wait() {
                Some(turn) => Ok(Some(&turn.of.entry.zone.config.name)),
                None => self.cause().map(|check| arena.format(check.name())).transpose(),
            },
            Variable::Max => number(self.max()),
            Variable::Delay => arena.format(Thousandths(self.delay(host.recent()).millis())).map(Some),
            Variable::RetryAfter => number(self.retry_after()),
            Variable::Limit => number(self.headline(&host).map(|figures| figures.allowance.limit)),
            Variable::Remaining => number(self.headline(&host).map(|figures| figures.allowance.remaining)),
            Variable::Reset => {
                let epoch = self.headers().is_some_and(|headers| headers.epoch);
                number(self.headline(&host).and_then(|figures| figures.reset(epoch, &host)))
            }
            Variable::Fallback => {
                Ok(self.checks().find_map(|check| check.reservation.fallback()).map(|it| it.name().as_bytes()))
            }
            Variable::State(name) => {
                let is_theirs = |check: &&RequestCheck<'_>| {
                    let has_abstained = matches!(check.admission(), Admission::Unanswered { .. });
                    check.has_limit() && is_of_zone(check, name) && !has_abstained
                };
                self.checks().find(is_theirs).map_or(Ok(None), |check| state(check, arena))
            }
            Variable::Cost(name) => number(self.cost(name)),
        }
    }

    /// A rules zone may have charged several limits. Those with a cost of their own count only if there is no other.
    fn cost(self, zone: &str) -> Option<u64> {
        let of_decision = |decision: &Decision<'_>| {
            let theirs = decision.checks.iter().filter(|check| check.has_limit() && is_of_zone(check, zone));
            let takes_cost =
                |it: &RequestCheck<'_>| it.limit().takes_cost() && it.rule.is_none_or(|it| !it.has_own_cost);
            theirs.map(|check| (takes_cost(check), check.reservation.final_cost())).max().map(|(_, cost)| cost)
        };
        self.decisions().filter_map(of_decision).reduce(u64::saturating_add)
    }

    fn checks(self) -> impl Iterator<Item = &'r RequestCheck<'r>> {
        self.decisions().flat_map(|decision| decision.checks)
    }

    fn status(self, kind: Option<ZoneKind>) -> Option<Status> {
        let is_of_kind =
            |check: &&RequestCheck<'_>| kind.is_none_or(|it| check.has_limit() && it == kind_of(check.limit()));
        let waiting = self.open_wait().filter(|_| kind.is_none_or(|it| it == ZoneKind::Conn)).map(|_| Status::Delayed);
        self.checks().filter(is_of_kind).map(Decidable::status).chain(waiting).max()
    }

    /// The turn of a client that has left while it waited in a queue, and so has no decision there.
    fn open_wait(self) -> Option<&'r Turn<'r>> {
        self.turns().find(|turn| turn.has_waited() && !turn.is_decided())
    }

    /// The `max` of the conn limit that refused, else of the last queue, else of the last conn limit.
    fn max(self) -> Option<u64> {
        let refusing = self.checks().filter(|check| check.status() == Status::Rejected).find_map(RequestCheck::max);
        let queued = self.turns().next().map(|turn| turn.max.get());
        refusing.or(queued).or_else(|| self.checks().find_map(RequestCheck::max))
    }

    /// The wait, or the one that a dry run would have made.
    fn delay(self, now: Nanos) -> Nanos {
        let delays = self.decisions().filter(|decision| !decision.stage.is_queued).map(Decision::delay);
        match self.status(None) {
            Some(Status::DelayedDryRun) => self.cause().map_or(Nanos::ZERO, Decidable::wait),
            _ => delays.chain(self.turns().map(|turn| turn.waited(now))).fold(Nanos::ZERO, Add::add),
        }
    }

    /// The check behind `$limit_traffic_status`.
    fn cause(self) -> Option<&'r RequestCheck<'r>> {
        let overall = self.status(None);
        let modes = |decision| [Mode::Enforce, Mode::Rehearse, Mode::Trial].map(|mode| (decision, mode));
        self.decisions().flat_map(modes).find_map(|(decision, mode)| match Verdict::of(decision.checks, mode) {
            Verdict::Delay { by, .. } | Verdict::Refuse { by, .. } => {
                Some(&decision.checks[by]).filter(|check| Some(check.status()) == overall)
            }
            Verdict::Pass => None,
        })
    }
}

fn is_of_zone(check: &RequestCheck<'_>, name: &str) -> bool {
    fit_for_variable(&check.zone().config.name).eq(name.chars())
}

/// The status as `$limit_traffic_status` has it.
pub fn status_name(status: Status) -> &'static str {
    match status {
        Status::Passed => "PASSED",
        Status::Delayed => "DELAYED",
        Status::Rejected => "REJECTED",
        Status::DelayedDryRun => "DELAYED_DRY_RUN",
        Status::RejectedDryRun => "REJECTED_DRY_RUN",
    }
}

fn kind_of(limit: &Limit) -> ZoneKind {
    match limit {
        Limit::Rate(_) => ZoneKind::Req,
        Limit::Concurrency(_) => ZoneKind::Conn,
        Limit::Quota(_) => ZoneKind::Count,
    }
}

fn state<'r>(check: &RequestCheck<'r>, arena: impl Arena<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
    let usage = check.outcome().usage;
    match check.limit() {
        // The limiter was not asked.
        _ if !matches!(check.admission(), Admission::Admit(_) | Admission::Refuse(_)) => return Ok(None),
        Limit::Rate(rate) => arena.format(Thousandths(rate.excess(usage))),
        Limit::Concurrency(_) => arena.format(usage.count + check.charged()),
        quota => arena.format(quota.allowance(usage, check.charged()).map_or(0, |allowance| allowance.remaining)),
    }
    .map(Some)
}
