//! Pacing a response by its location's bandwidth limits.

use limit_traffic_core::Clock;
use limit_traffic_engine::{self as engine, Plan, Session};
use limit_traffic_nginx::{EventLoop, Next, Pace, Request};

use crate::conf::OurModule;
use crate::host::HttpHost;
use crate::runtime::WorkerRuntime;

const SWITCHING_PROTOCOLS: u16 = 101;

/// Makes sure that the header filter is called, which it is only for a request with a session.
pub fn expect_response<M: OurModule>(request: Request<'_, M>) -> Next<'_> {
    match plan_of(request).map(|_| request.state_or_default()) {
        Some(Ok(session)) => session.expect_response(),
        Some(Err(_)) => return Next::Respond(500),
        None => {}
    }
    Next::Continue
}

/// The limits are those of the location that answers, as with `limit_rate`.
pub fn start_response<'r, M: OurModule>(request: Request<'r, M>, session: &Session<'r>) {
    // nginx makes only one try at sending the header of an upgrade, and what follows does not pass the filters.
    let plan = plan_of(request).filter(|_| request.response_status() != SWITCHING_PROTOCOLS);
    plan.inspect(|plan| session.start_pacing(HttpHost(request), plan, request.response_length()));
}

pub fn pace(event_loop: EventLoop, session: &Session<'_>, pending: u64, is_last: bool) -> Pace {
    match session.pacer().map(|pacer| pacer.pace(pending, is_last)) {
        Some(engine::Pace::WaitUntil(moment)) => {
            Pace::Wait((moment - WorkerRuntime(event_loop).recent()).ceil_millis())
        }
        Some(engine::Pace::Send(bytes)) => Pace::Send(bytes),
        None => Pace::Send(pending),
    }
}

fn plan_of<'r, M: OurModule>(request: Request<'r, M>) -> Option<&'r Plan> {
    request.location().merged.plan.get().filter(|plan| plan.has_bandwidths() && request.is_main())
}
