//! The `$limit_traffic_*` variables.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Mode, Nanos, Ruling, Status, Verdict};

use super::Thousandths;
use super::address::client_address;
use super::summary::{Figures, retry_after};
use crate::config::{ConfigError, Kind};
use crate::nginx::{Conf, NoMemory, Request};
use crate::request::{Applied, Decision, State};
use crate::zone::Zone;

#[derive(Clone, Copy)]
pub enum Variable {
    Status(Option<Kind>),
    Zone,
    Delay,
    RetryAfter,
    Limit,
    Remaining,
    Reset,
    State(&'static Zone),
    Address,
}

const VARIABLES: [(&str, Variable); 11] = [
    ("limit_traffic_status", Variable::Status(None)),
    ("limit_traffic_req_status", Variable::Status(Some(Kind::Req))),
    ("limit_traffic_conn_status", Variable::Status(Some(Kind::Conn))),
    ("limit_traffic_count_status", Variable::Status(Some(Kind::Count))),
    ("limit_traffic_zone", Variable::Zone),
    ("limit_traffic_delay", Variable::Delay),
    ("limit_traffic_retry_after", Variable::RetryAfter),
    ("limit_traffic_limit", Variable::Limit),
    ("limit_traffic_remaining", Variable::Remaining),
    ("limit_traffic_reset", Variable::Reset),
    ("limit_traffic_addr", Variable::Address),
];

pub fn add_variables(conf: &Conf) -> Result<(), ConfigError> {
    VARIABLES.into_iter().try_for_each(|(name, variable)| conf.add_variable(name, variable))
}

/// Zones whose names differ only in punctuation or case are valid in stock, so they share one.
pub fn add_state_variable(conf: &Conf, others: &[&Zone], zone: &'static Zone) -> Result<(), ConfigError> {
    if others.iter().any(|other| share_variable(other, zone)) {
        return Ok(());
    }
    conf.add_variable(
        &format!("limit_traffic_state_{}", variable_name(zone).collect::<String>()),
        Variable::State(zone),
    )
}

fn variable_name(zone: &Zone) -> impl Iterator<Item = char> {
    zone.name.0.iter().map(|byte| if byte.is_ascii_alphanumeric() { byte.to_ascii_lowercase().into() } else { '_' })
}

fn share_variable(one: &Zone, other: &Zone) -> bool {
    variable_name(one).eq(variable_name(other))
}

impl Variable {
    /// `None` is an unset variable.
    pub fn read<'r>(&self, request: Request<'r>) -> Result<Option<&'r [u8]>, NoMemory> {
        let pool = request.pool();
        let number = |number: Option<u64>| number.map(|number| pool.format(number)).transpose();
        match (self, request.state().filter(|state| state.decisions().next().is_some())) {
            (Self::Address, _) => client_address(request).map(Some),
            (_, None) => Ok(None),
            (Self::Status(kind), Some(state)) => Ok(status(state, *kind).map(|status| status_name(status).as_bytes())),
            (Self::Zone, Some(state)) => cause(state, |applied| pool.format(applied.label())).transpose(),
            (Self::Delay, Some(state)) => pool.format(Thousandths(delay(state).millis())).map(Some),
            (Self::RetryAfter, Some(state)) => number(retry_after(state)),
            (Self::Limit, Some(state)) => number(Figures::headline(state).map(|figures| figures.standing.limit)),
            (Self::Remaining, Some(state)) => {
                number(Figures::headline(state).map(|figures| figures.standing.remaining))
            }
            (Self::Reset, Some(state)) => {
                let epoch =
                    state.main_decisions().next().is_some_and(|latest| latest.location.settings.headers().epoch);
                number(Figures::headline(state).and_then(|figures| figures.reset(epoch)))
            }
            (Self::State(zone), Some(state)) => zone_state(request, state, zone),
        }
    }
}

fn status_name(status: Status) -> &'static str {
    match status {
        Status::Passed => "PASSED",
        Status::Delayed => "DELAYED",
        Status::Rejected => "REJECTED",
        Status::DelayedDryRun => "DELAYED_DRY_RUN",
        Status::RejectedDryRun => "REJECTED_DRY_RUN",
    }
}

fn kind_of(limit: &Limit) -> Kind {
    match limit {
        Limit::Rate(_) => Kind::Req,
        Limit::Concurrency(_) => Kind::Conn,
        Limit::Quota(_) => Kind::Count,
    }
}

fn status(state: &State<'_>, kind: Option<Kind>) -> Option<Status> {
    let of_decision = |decision: &Decision<'_>| {
        let checks = decision.checks.borrow();
        let of_kind = checks
            .iter()
            .filter(|applied| kind.is_none_or(|kind| applied.has_limit() && kind == kind_of(applied.limit())));
        of_kind.map(|applied| applied.check.status()).max()
    };
    state.decisions().filter_map(of_decision).max()
}

/// The wait, or the one that a dry run would have made.
fn delay(state: &State<'_>) -> Nanos {
    match status(state, None) {
        Some(Status::DelayedDryRun) => cause(state, |applied| applied.check.wait()).unwrap_or_default(),
        _ => state.wait(),
    }
}

/// Reads the check behind `$limit_traffic_status`.
fn cause<'r, T>(state: &State<'r>, read: impl FnOnce(&Applied<'r>) -> T) -> Option<T> {
    let overall = status(state, None);
    for decision in state.decisions() {
        let checks = decision.checks.borrow();
        for mode in [Mode::Enforce, Mode::Rehearse, Mode::Trial] {
            if let Verdict::Delay { by, .. } | Verdict::Refuse { by, .. } = Verdict::of(&checks, mode)
                && Some(checks[by].check.status()) == overall
            {
                return Some(read(&checks[by]));
            }
        }
    }
    None
}

fn zone_state<'r>(request: Request<'r>, state: &State<'r>, zone: &Zone) -> Result<Option<&'r [u8]>, NoMemory> {
    for decision in state.decisions() {
        let checks = decision.checks.borrow();
        let Some(applied) = checks.iter().find(|applied| applied.has_limit() && share_variable(applied.zone(), zone))
        else {
            continue;
        };
        let (outcome, pool) = (applied.check.outcome(), request.pool());
        return match applied.limit() {
            // The limiter was not asked.
            _ if matches!(outcome.ruling, Ruling::Banned(_) | Ruling::Full | Ruling::Unanswered { .. }) => {
                return Ok(None);
            }
            Limit::Rate(rate) => pool.format(Thousandths(rate.excess(outcome.usage))),
            Limit::Concurrency(_) => pool.format(outcome.usage.count + applied.charged()),
            quota => {
                pool.format(quota.standing(outcome.usage, applied.charged()).map_or(0, |standing| standing.remaining))
            }
        }
        .map(Some);
    }
    Ok(None)
}
