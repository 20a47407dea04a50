//! A logged request, as the engine sees it.

use std::cell::Cell;
use std::net::IpAddr;
use std::rc::Rc;
use std::{fmt, iter};

use bump_scope::Bump;
use limit_traffic_config::{Expression, LogLevel};
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::{Attempt, Host, NoMemory, Progress, RequestId, Runtime, Session};
use self_cell::self_cell;

use super::world::World;
use crate::log::Span;
use crate::site::{Itineraries, Itinerary, Stop};

/// All that a request's session refers to. It is a copy, since a request may outlast its batch by hours. One after
/// another uses the same memory.
pub struct Memory {
    world: Rc<World>,
    arena: Bump,
    stops: Vec<Stop>,
    values: Vec<(u32, Span)>,
    text: Vec<u8>,
    /// How many stops it has passed.
    passed: Cell<usize>,
    token: u64,
    arrived: Nanos,
}

impl Memory {
    pub fn new(world: Rc<World>) -> Box<Self> {
        let (stops, values, text, passed) = Default::default();
        Box::new(Self { world, arena: Bump::new(), stops, values, text, passed, token: 0, arrived: Nanos::ZERO })
    }

    /// Makes it that of a request that arrives now.
    pub fn fill(&mut self, itinerary: Itinerary, all: &Itineraries, token: u64) {
        self.arena.reset();
        itinerary.stops.of(&all.stops).clone_into(&mut self.stops);
        self.values.clear();
        self.text.clear();
        for (id, value) in itinerary.values.of(&all.values) {
            self.values.push((*id, Span::new(self.text.len(), self.text.len() + value.range().len())));
            self.text.extend_from_slice(value.of(&all.text));
        }
        (self.passed, self.token, self.arrived) = (Cell::new(0), token, self.world.runtime.now());
    }
}

self_cell!(
    pub struct LoggedRequest {
        owner: Box<Memory>,

        #[not_covariant]
        dependent: Session,
    }
);

impl LoggedRequest {
    pub fn begin(memory: Box<Memory>) -> Self {
        Self::new(memory, |_| Session::default())
    }

    /// Goes on from stop to stop. `Continue` means that it has passed the last.
    pub fn admit(&self) -> Progress {
        self.with_dependent(|memory, session| {
            for stop in &memory.stops[memory.passed.get()..] {
                match session.admit(&**memory, &memory.world.plans[stop.scope as usize], stop.phase) {
                    Progress::Continue => memory.passed.update(|passed| passed + 1),
                    progress => return progress,
                }
            }
            Progress::Continue
        })
    }

    /// Tells `read` what its limits have done.
    pub fn findings(&self, mut read: impl FnMut(limit_traffic_engine::Finding<'_>)) {
        self.with_dependent(|memory, session| {
            session.report(&memory.arena).into_iter().flat_map(|report| report.findings()).for_each(&mut read);
        });
    }

    /// Whether its end matters to any limit.
    pub fn must_be_finished(&self) -> bool {
        self.with_dependent(|memory, session| {
            session.holds_anything()
                || memory.stops.last().is_some_and(|last| (last.values as usize) < memory.values.len())
        })
    }

    pub fn finish(self) -> Box<Memory> {
        self.with_dependent(|memory, session| {
            memory.passed.set(memory.stops.len());
            session.finish(&**memory);
        });
        self.into_owner()
    }
}

impl Clock for &Memory {
    fn now(&self) -> Nanos {
        self.world.runtime.now()
    }

    fn unix(&self) -> Nanos {
        self.world.runtime.unix()
    }
}

impl<'r> Host<'r> for &'r Memory {
    type Arena = &'r Bump;

    fn arena(self) -> &'r Bump {
        &self.arena
    }

    /// An expression's value may differ from stop to stop, so this is the latest that it has had.
    fn evaluate(self, expression: &Expression) -> Result<&'r [u8], NoMemory> {
        let known = self.stops.get(self.passed.get()).map_or(self.values.len(), |stop| stop.values as usize);
        let latest = self.values[..known].iter().rfind(|(id, _)| *id as usize == expression.id);
        Ok(latest.map_or(b"", |(_, value)| value.of(&self.text)))
    }

    /// Only bans of networks need it, and only the API makes those.
    fn address(self) -> Option<IpAddr> {
        None
    }

    fn id(self) -> RequestId {
        RequestId::MAIN
    }

    fn token(self) -> u64 {
        self.token
    }

    fn attempts(self) -> impl Iterator<Item = Attempt> {
        iter::empty()
    }

    fn age(self) -> Nanos {
        self.now() - self.arrived
    }

    fn logs(self, _: LogLevel) -> bool {
        false
    }

    fn log(self, level: LogLevel, message: fmt::Arguments<'_>) {
        self.world.runtime.log(level, message);
    }
}
