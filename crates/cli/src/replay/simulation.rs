//! nginx's event loop on the log's clock: requests arrive, wait, are decided and end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use anyhow::Result;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_engine::Progress;
use slab::Slab;

use super::request::{LoggedRequest, Memory};
use super::tally::{Logged, Tally};
use super::world::World;
use crate::limits::Limits;
use crate::log::Arrival;
use crate::site::Router;

struct Active {
    request: LoggedRequest,
    /// Until it is decided.
    logged: Option<Logged>,
    service: Nanos,
    /// The number of the one timer that still counts for it.
    timer: u64,
}

pub struct Simulation {
    pub tally: Tally,
    world: Rc<World>,
    /// By their tokens.
    active: Slab<Active>,
    /// When each is due, its number, and its request's token.
    timers: BinaryHeap<Reverse<(Nanos, u64, usize)>>,
    last_timer: u64,
    /// A request refers into its memory, which therefore stays in its box.
    #[expect(clippy::vec_box)]
    spare: Vec<Box<Memory>>,
}

impl Simulation {
    pub fn new(limits: &Limits, tally: Tally) -> Result<Self> {
        let (active, timers, last_timer, spare) = Default::default();
        Ok(Self { tally, world: Rc::new(World::new(limits)?), active, timers, last_timer, spare })
    }

    /// `unix` is when it arrives, which is no earlier than any before it.
    pub fn arrive(&mut self, arrival: &Arrival<'_, Router>, unix: Nanos) {
        let itinerary = arrival.entry.own;
        if itinerary.stops.is_empty() {
            return;
        }
        let moment = self.world.runtime.moment_of(unix);
        self.run_until(moment);
        self.world.runtime.advance_to(moment);
        self.world.runtime.set_unix(unix);

        let mut memory = self.spare.pop().unwrap_or_else(|| Memory::new(Rc::clone(&self.world)));
        memory.fill(itinerary, &arrival.batch.shared, self.active.vacant_key() as u64);
        let logged = Some(Logged { batch: Rc::clone(arrival.batch), index: arrival.index, unix });
        let token = self.active.insert(Active {
            request: LoggedRequest::begin(memory),
            logged,
            service: arrival.entry.service,
            timer: 0,
        });
        self.go_on(token);
    }

    /// Lets the requests that still wait be decided. Returns how many values were not valid, and the first.
    pub fn finish(&mut self) -> Option<(u64, String)> {
        self.run_until(Nanos(u64::MAX));
        self.world.runtime.invalid_values.take()
    }

    fn run_until(&mut self, end: Nanos) {
        while let Some(Reverse((due, timer, token))) = self.timers.peek().copied().filter(|it| it.0.0 <= end) {
            self.timers.pop();
            if self.active.get(token).is_some_and(|active| active.timer == timer) {
                self.world.runtime.advance_to(due);
                self.go_on(token);
            }
        }
    }

    fn set_timer(&mut self, token: usize, due: Nanos) {
        self.last_timer += 1;
        self.active[token].timer = self.last_timer;
        self.timers.push(Reverse((due, self.last_timer, token)));
    }

    fn go_on(&mut self, token: usize) {
        let (active, now) = (&mut self.active[token], self.world.runtime.now());
        let next = match active.logged.as_ref().map(|logged| (logged, active.request.admit())) {
            Some((_, Progress::Sleep(until) | Progress::Park(until))) => Some(until),
            Some((logged, progress)) => {
                self.tally.count(logged, &active.request, now, active.service);
                active.logged = None;
                (matches!(progress, Progress::Continue) && active.request.must_be_finished())
                    .then(|| now + active.service)
            }
            None => None,
        };
        match next {
            Some(due) => self.set_timer(token, due),
            None => self.spare.push(self.active.remove(token).request.finish()),
        }
        if self.world.runtime.is_woken.take() {
            self.world.engine.deliver_news();
        }
        for token in self.world.runtime.unparked.take().into_iter().map(|token| token as usize) {
            if self.active.get(token).is_some_and(|active| active.logged.is_some()) {
                self.set_timer(token, now);
            }
        }
    }
}
