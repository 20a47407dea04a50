//! The phases of `stream`, as calls of the engine's session.

use limit_traffic_config::Stage;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::Progress;
use limit_traffic_nginx::{Stream, StreamNext};
use limit_traffic_system::clock;

use super::host::StreamHost;
use crate::conf::OurModule;

/// A wait for a store needs no timer, since the store's own time-out ends it.
const UNTIL_WOKEN: u64 = u64::MAX;

/// Applies the limits that the session's server has in `phase`. nginx comes back after each wait.
pub fn admit<M: OurModule>(stream: Stream<'_, M>, phase: Stage) -> StreamNext {
    let Some(plan) = stream.server().merged.plan.get().filter(|plan| plan.has_limits(phase)) else {
        return StreamNext::Continue;
    };
    let Ok(session) = stream.state_or_default() else { return StreamNext::Close(500) };
    let host = StreamHost(stream);
    // Only a queue knows a session by its own id, so that its news ends no other wait.
    let (in_queue, elsewhere) = (stream.id(), stream.id() + 1);
    let until = |moment: Nanos, id| StreamNext::Wait { milliseconds: (moment - host.recent()).ceil_millis(), id };
    match session.admit(host, plan, phase) {
        Progress::Continue => StreamNext::Continue,
        Progress::Refuse(status) => StreamNext::Close(status),
        Progress::Sleep(moment) => {
            clock::catch_up();
            until(moment, elsewhere)
        }
        Progress::Park(moment) => until(moment, in_queue),
        Progress::Suspend(ticket) => {
            let event_loop = stream.event_loop();
            ticket.when_ready(move || event_loop.unpark(elsewhere));
            StreamNext::Wait { milliseconds: UNTIL_WOKEN, id: elsewhere }
        }
    }
}

/// Applies the limits with `phase=preread`, and then the bandwidths.
pub fn admit_to_content<M: OurModule>(stream: Stream<'_, M>) -> StreamNext {
    let plan = stream.server().merged.plan.get().filter(|plan| plan.has_bandwidths() && stream.is_tcp());
    match (admit(stream, Stage::PreContent), plan) {
        (StreamNext::Continue, Some(plan)) => stream.state_or_default().map_or(StreamNext::Close(500), |session| {
            session.start_pacing(StreamHost(stream), plan, None);
            StreamNext::Continue
        }),
        (next, _) => next,
    }
}
