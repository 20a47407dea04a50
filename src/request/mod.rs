//! A request's way through the limits: checks, a decision, its verdict, and the log phase.

mod bans;
mod evaluate;
mod finish;
mod rules;
mod state;
mod stored;
mod tally;

pub use finish::on_log;
pub use state::{Applied, Decision, State};

use limit_traffic_core::{Clock, Verdict, decide};

use crate::config::Step;
use crate::nginx::{Next, NoMemory, Request};
use crate::report;
use crate::system::SystemClock;

/// The request gets a 500, and the log has the reason.
struct Failed;

impl From<NoMemory> for Failed {
    fn from(_: NoMemory) -> Self {
        Self
    }
}

pub fn on_rewrite(request: Request<'_>) -> Next {
    if request.is_main() { limit(request, Step::Rewrite) } else { Next::Continue }
}

#[inline]
pub fn on_pre_access(request: Request<'_>) -> Next {
    if can_use_access_phase(request) { Next::Continue } else { limit_access(request) }
}

#[inline]
pub fn on_access(request: Request<'_>) -> Next {
    if can_use_access_phase(request) { limit_access(request) } else { Next::Continue }
}

pub fn on_pre_content(request: Request<'_>) -> Next {
    if request.is_main() { limit(request, Step::PreContent) } else { Next::Continue }
}

/// nginx skips that phase for subrequests, and under `satisfy any` may skip or overrule a handler.
#[inline]
fn can_use_access_phase(request: Request<'_>) -> bool {
    request.is_main() && !request.satisfies_any()
}

#[inline]
fn limit_access(request: Request<'_>) -> Next {
    match limit(request, Step::Access) {
        Next::Continue => limit(request, Step::AfterWait),
        next => next,
    }
}

/// Ends the request with a 500. No limit applies to its error page.
#[cold]
pub fn fail(request: Request<'_>) -> Next {
    if let Some(state) = request.state().or_else(|| request.new_state().ok()) {
        state.close(request);
    }
    Next::FAIL
}

#[inline]
fn limit(request: Request<'_>, step: Step) -> Next {
    if request.location().plan(step).is_empty() {
        return Next::Continue;
    }
    decide_step(request, step).unwrap_or_else(|Failed| fail(request))
}

/// Called again when a store has answered, and after a wait, whose limits are then skipped as applied.
fn decide_step(request: Request<'_>, step: Step) -> Result<Next, Failed> {
    let state = request.state().map_or_else(|| request.new_state(), Ok)?;
    state.is_waiting.set(false);
    let decision = match state.pending(request) {
        // Its client has left, and this is its `post_action`.
        Some(decision) if stored::is_awaited(&decision.checks.borrow()) => return Ok(Next::Continue),
        Some(decision) => decision,
        None => match evaluate::checks(request, state, step)? {
            [] => return Ok(Next::Continue),
            checks => state.add(request, checks)?,
        },
    };
    let has_stored = decision.checks.borrow().iter().any(|applied| applied.stored.is_some());
    if has_stored {
        decision.awaited_by.set(Some(request));
        state.is_unfinished.set(true);
        if !stored::consult(request, decision)? {
            state.is_waiting.set(true);
            return Ok(Next::Wait);
        }
        decision.awaited_by.set(None);
        decision.made_at.set(SystemClock.recent());
    }
    let checks = &mut **decision.checks.borrow_mut();
    let verdict = decide(checks, &SystemClock);
    if has_stored {
        stored::conclude(checks);
    }
    report::log_decision(request, checks, verdict);

    let next = match verdict {
        Verdict::Pass => Next::Continue,
        Verdict::Delay { wait, .. } => {
            request.sleep_until(SystemClock.now() + wait)?;
            state.is_waiting.set(true);
            Next::Wait
        }
        Verdict::Refuse { by, .. } => {
            state.close(request);
            bans::count_refusals(request, checks);
            Next::Respond(checks[by].status())
        }
    };
    if decision.location.keeps_stats {
        tally::count_decision(checks);
    }
    Ok(next)
}
