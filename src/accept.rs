//! A new connection, as a session with one phase.

use limit_traffic_config::Stage;
use limit_traffic_engine::{Plan, Progress};
use limit_traffic_nginx::{Request, Screening};

use crate::conf::{LocationConf, OurModule};
use crate::host::HttpHost;

/// `None` unless the server has limits with `phase=accept`.
pub fn plan_of(server: &LocationConf) -> Option<&Plan> {
    server.merged.plan.get().filter(|plan| plan.has_limits(Stage::Accept))
}

pub fn screen<M: OurModule>(request: Request<'_, M>) -> Screening {
    let Some(plan) = plan_of(request.location()) else { return Screening::Pass };
    let Ok(session) = request.state_or_default() else { return Screening::Close };
    match session.admit(HttpHost(request), plan, Stage::Accept) {
        Progress::Continue if session.holds_anything() => Screening::PassAndKeepState,
        Progress::Continue => Screening::Pass,
        // A limit that could make it wait is refused at load.
        Progress::Refuse(_) | Progress::Sleep(_) | Progress::Park(_) | Progress::Suspend(_) => Screening::Close,
    }
}
