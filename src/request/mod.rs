//! A request's way through the limits: checks, a decision, its verdict, and the log phase.

mod bans;
mod evaluate;
mod finish;
mod plain;
mod rules;
mod state;
mod stored;
mod tally;

pub use finish::on_log;
pub use state::{Applied, Decision, State};

use limit_traffic_core::{Clock, Mode, Verdict, decide};

use crate::config::{Planned, Step};
use crate::nginx::{Next, NoMemory, Request};
use crate::report;
use crate::system::SystemClock;
use state::Pause;

/// The request gets a 500, and the log has the reason.
struct Failed;

impl From<NoMemory> for Failed {
    fn from(_: NoMemory) -> Self {
        Self
    }
}

pub fn on_rewrite(request: Request<'_>) -> Next {
    if request.is_main() { limit_rarely(request, Step::Rewrite) } else { Next::Continue }
}

#[inline(always)]
pub fn on_access(request: Request<'_>) -> Next {
    let location = request.location();
    match limit(request, Step::Access) {
        Next::Continue if !location.plan(Step::AfterWait).is_empty() => limit_rarely(request, Step::AfterWait),
        next => next,
    }
}

pub fn on_pre_content(request: Request<'_>) -> Next {
    if request.is_main() { limit_rarely(request, Step::PreContent) } else { Next::Continue }
}

/// Ends the request with a 500. No limit applies to its error page.
#[cold]
pub fn fail(request: Request<'_>) -> Next {
    if let Some(state) = request.state().or_else(|| request.new_state().ok()) {
        state.close(request);
    }
    Next::FAIL
}

/// One copy of `limit` for the less usual steps.
#[inline(never)]
fn limit_rarely(request: Request<'_>, step: Step) -> Next {
    limit(request, step)
}

#[inline(always)]
fn limit(request: Request<'_>, step: Step) -> Next {
    let next = match request.location().plan(step) {
        [] => return Next::Continue,
        [planned @ Planned { plain: Some(plain), .. }] => plain::decide_alone(request, planned, plain),
        plan => decide_step(request, plan),
    };
    next.unwrap_or_else(|Failed| fail(request))
}

/// Called again when a store has answered, and after a wait, whose limits are then skipped as applied.
#[inline(never)]
fn decide_step(request: Request<'_>, plan: &'static [Planned]) -> Result<Next, Failed> {
    let state = match request.state() {
        None => request.new_state()?,
        Some(state) => {
            state.end_delay(request);
            match state.pending(request) {
                // Its client has left, and this is its `post_action`.
                Some(decision) if stored::is_awaited(&decision.checks.borrow()) => return Ok(Next::Continue),
                Some(decision) => return decide_with_stores(request, state, decision),
                None => state,
            }
        }
    };
    let checks = evaluate::checks(request, state, plan)?;
    if checks.is_empty() {
        return Ok(Next::Continue);
    }
    checks.iter().for_each(|applied| state.note(applied.planned));
    let location = request.location();
    let decision = state.add(request.pool().reserve()?, request, location, checks);
    if location.has_store && decision.checks.borrow().iter().any(|applied| applied.stored.is_some()) {
        return decide_with_stores(request, state, decision);
    }
    let passes = decide(&mut decision.checks.borrow_mut(), &SystemClock) == Verdict::Pass;
    if passes && !location.has_dry_run && !location.keeps_stats {
        Ok(Next::Continue)
    } else {
        carry_out(request, state, decision)
    }
}

#[inline(never)]
fn decide_with_stores<'r>(request: Request<'r>, state: &State<'r>, decision: &Decision<'r>) -> Result<Next, Failed> {
    decision.pause.set(Some(Pause::Store));
    state.is_unfinished.set(true);
    if !stored::consult(request, decision)? {
        return Ok(Next::Wait);
    }
    decision.pause.set(None);
    decision.made_at.set(SystemClock.recent());
    decide(&mut decision.checks.borrow_mut(), &SystemClock);
    stored::conclude(&mut decision.checks.borrow_mut());
    carry_out(request, state, decision)
}

#[inline(never)]
fn carry_out<'r>(request: Request<'r>, state: &State<'r>, decision: &Decision<'r>) -> Result<Next, Failed> {
    let checks = &mut **decision.checks.borrow_mut();
    let verdict = Verdict::of(checks, Mode::Enforce);
    report::log_decision(request, checks, verdict);
    let next = match verdict {
        Verdict::Pass => Next::Continue,
        Verdict::Delay { wait, .. } => {
            request.sleep_until(SystemClock.now() + wait)?;
            decision.pause.set(Some(Pause::Delay));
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
