//! nginx's phases, as calls of a request's session.

use limit_traffic_config::Stage;
use limit_traffic_core::Clock;
use limit_traffic_engine::{Host, NoMemory, Plan, Progress, Report, Session};
use limit_traffic_nginx::{Next, Request};
use limit_traffic_system::clock;

use crate::conf::OurModule;
use crate::host::HttpHost;
use crate::{bandwidth, bodies, refusal};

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
