//! nginx's phases, as calls of a request's session.

use limit_traffic_config::{Config, LimitDirective, Stage, ZoneKind};
use limit_traffic_core::Clock;
use limit_traffic_engine::{Host, NoMemory, Plan, Progress, Report, Session};
use limit_traffic_nginx::{Next, Phase, Request};
use limit_traffic_system::clock;

use crate::conf::OurModule;
use crate::host::HttpHost;
use crate::{bandwidth, bodies, refusal};

/// The phases that some limit needs. The others cost nothing.
pub fn in_use(config: &Config) -> Vec<Phase> {
    let deciding =
        [(Stage::Rewrite, Phase::Rewrite), (Stage::Access, Phase::Access), (Stage::PreContent, Phase::PreContent)];
    // A bandwidth limit acts on the response, but must hear of a request before `return` can answer it.
    let phase_of =
        |limit: &LimitDirective| if limit.kind == ZoneKind::Bandwidth { Stage::Rewrite } else { limit.stage.phase() };
    let is_used = |stage: &Stage| config.limits.iter().any(|limit| phase_of(limit) == *stage);
    let log = (config.has_llm || config.limits.iter().any(|limit| limit.needs_log_phase())).then_some(Phase::Log);
    let body = config.reads_bodies.then_some(Phase::Body);
    deciding.iter().filter(|(stage, _)| is_used(stage)).map(|(_, phase)| *phase).chain(log).chain(body).collect()
}

/// The rewrite and precontent phases limit only a client's own request.
pub fn admit_main<M: OurModule>(request: Request<'_, M>, phase: Stage) -> Next<'_> {
    if !request.is_main() {
        return Next::Continue;
    }
    run(request, phase, |session, host, plan| session.admit(host, plan, phase))
}

pub fn admit_access<M: OurModule>(request: Request<'_, M>) -> Next<'_> {
    run(request, Stage::Access, Session::admit_access)
}

/// Applies the limits that the request's location has in `phase`. nginx comes back after each wait.
fn run<'r, M: OurModule>(
    request: Request<'r, M>,
    phase: Stage,
    admit: impl FnOnce(&'r Session<'r>, HttpHost<'r, M>, &'r Plan) -> Progress,
) -> Next<'r> {
    let Some(plan) = request.location().merged.plan.get().filter(|plan| plan.has_limits(phase)) else {
        return Next::Continue;
    };
    let Ok(session) = request.state_or_default() else { return Next::Respond(500) };
    let host = HttpHost(request);
    match admit(session, host, plan) {
        Progress::Continue => Next::Continue,
        Progress::Refuse(status) => refusal::answer(request, status, Report::cause_of_refusal),
        Progress::Sleep(moment) => {
            // Otherwise a wait that begins just after a suspend would be longer by all of it.
            clock::catch_up();
            // Counting from a moment keeps waiting requests in their order, however far the loop's time lags.
            Next::Sleep((moment - host.recent()).ceil_millis())
        }
        Progress::Park(moment) => Next::Park((moment - host.recent()).ceil_millis()),
        Progress::Suspend(ticket) => {
            let (suspension, waker) = request.suspend();
            ticket.when_ready(move || waker.wake());
            Next::Suspend(suspension)
        }
    }
}

/// No limit applies to the error page of a request that has failed.
pub fn fail<M: OurModule>(request: Request<'_, M>) {
    if let Ok(session) = request.state_or_default() {
        session.close(HttpHost(request).id());
    }
}

pub fn start_response<'r, M: OurModule>(request: Request<'r, M>, session: &Session<'r>) {
    // If there is no memory to watch the upstream, the slot is freed when the request ends.
    if session.start_response(HttpHost(request)) && request.watch_upstream().is_ok_and(|is_reading| !is_reading) {
        session.end_upstream(HttpHost(request));
    }
    if request.is_main() {
        bodies::start_response(request, session);
        bandwidth::start_response(request, session);
        let set = |name, value| request.set_header(name, value).map_err(|_| NoMemory);
        // A response without them is better than none.
        _ = session.report(request.pool()).and_then(|report| report.write_headers(HttpHost(request), set));
    }
}

pub fn finish<M: OurModule>(request: Request<'_, M>) {
    if let Some(session) = request.state().filter(|_| request.is_main()) {
        session.count_llm_call(HttpHost(request), &request.main_conf().loaded().engine);
        session.finish(HttpHost(request));
    }
}
