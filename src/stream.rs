//! A TCP connection or a UDP session, as the engine sees it.

use std::net::IpAddr;
use std::{fmt, iter};

use limit_traffic_config::{Expression, LogLevel, Stage};
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::{Attempt, Host, NoMemory, Progress, RequestId};
use limit_traffic_nginx::{Pool, Stream, StreamNext};
use limit_traffic_system::clock;

use crate::address;
use crate::conf::{Compiled, OurModule};
use crate::runtime::{WorkerRuntime, nginx_level};
use crate::variables::Variable;

/// A store's own time-out ends the wait long before.
const UNTIL_WOKEN: u64 = u64::MAX;

pub struct StreamHost<'r, M>(pub Stream<'r, M>);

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

impl<M> Clone for StreamHost<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for StreamHost<'_, M> {}

impl<M: OurModule> Clock for StreamHost<'_, M> {
    fn now(&self) -> Nanos {
        WorkerRuntime(self.0.event_loop()).now()
    }

    fn recent(&self) -> Nanos {
        WorkerRuntime(self.0.event_loop()).recent()
    }

    fn unix(&self) -> Nanos {
        WorkerRuntime(self.0.event_loop()).unix()
    }
}

impl<'r, M: OurModule> Host<'r> for StreamHost<'r, M> {
    type Arena = Pool<'r>;

    fn arena(self) -> Pool<'r> {
        self.0.pool()
    }

    fn evaluate(self, expression: &Expression) -> Result<&'r [u8], NoMemory> {
        match &self.0.main_conf().loaded().templates[expression.id] {
            Compiled::Stream(template) => template.read(self.0).map_err(|_| NoMemory),
            Compiled::Http(_) => {
                address::foreign_key(expression, self.0.client(), self.0.server().merged.location(), self.arena())
            }
        }
    }

    fn address(self) -> Option<IpAddr> {
        self.0.client().address()
    }

    fn id(self) -> RequestId {
        RequestId::MAIN
    }

    fn token(self) -> u64 {
        self.0.id() as u64
    }

    fn attempts(self) -> impl Iterator<Item = Attempt> {
        iter::empty()
    }

    fn age(self) -> Nanos {
        Nanos::from_millis(self.0.age())
    }

    fn logs(self, level: LogLevel) -> bool {
        self.0.log().takes(nginx_level(level))
    }

    fn log(self, level: LogLevel, message: fmt::Arguments<'_>) {
        self.0.log().write(nginx_level(level), message);
    }
}

impl<'r, M: OurModule> StreamHost<'r, M> {
    /// `None` leaves the variable unset.
    pub fn read_variable(self, variable: &Variable) -> Result<Option<&'r [u8]>, NoMemory> {
        match variable {
            Variable::Address(lengths) => {
                address::network(self.0.client(), *lengths, self.0.server().merged.location(), self.arena()).map(Some)
            }
            Variable::Report(variable) => {
                let report = self.0.state().map(|session| session.report(self.arena())).transpose()?;
                report.unwrap_or_default().read(variable, self)
            }
            Variable::Llm(_) | Variable::Field(_) => Ok(None),
        }
    }
}
