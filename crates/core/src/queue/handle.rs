//! The queues of a zone, as one process uses them.

use std::cell::Cell;
use std::io;

use super::arrival::{Arrival, Occupancy, Position, TurnedAway};
use super::records::{HEADER, Id, NONE, OWNER, Records, words_for};
use super::seats::{SEATS, Seat, Seats};
use super::steps::Step;
use super::transaction::{Attempt, TransactionalMemory};
use crate::key::Key;
use crate::ledger::Owner;
use crate::time::{Clock, Nanos};

/// A step writes a few dozen words. The chance that its trees make it write more than this is below 2⁻¹⁰⁰.
const MOST_WRITES: usize = if cfg!(loom) { 48 } else { 512 };

/// The time, and a way to reach the processes that share the queues.
pub trait Workers: Clock {
    /// Soon has the process that [joined](Queues::join) with this address [take its news](Queues::take_news).
    fn wake(&self, address: u64);
}

/// A request's hold on its queue, until it [leaves](Queues::leave).
#[derive(Clone, Copy, Debug)]
pub struct Place {
    key: Key,
    request: Id,
}

/// A queue for each key. Clones and forked processes share them, and each must [join](Self::join) to use them.
pub struct Queues {
    memory: TransactionalMemory,
    seats: Seats,
    capacity: u64,
    secret: u64,
    seat: Cell<Option<Seat>>,
}

impl Clone for Queues {
    /// The seat stays with the original.
    fn clone(&self) -> Self {
        Self { memory: self.memory.clone(), seats: self.seats.clone(), seat: Cell::new(None), ..*self }
    }
}

impl Queues {
    /// Makes room for `capacity` requests, waiting or in progress. Clients must not know `secret`.
    pub fn new(capacity: usize, secret: u64) -> io::Result<Self> {
        let memory = TransactionalMemory::new(words_for(capacity), SEATS, MOST_WRITES)?;
        Ok(Self { memory, seats: Seats::new()?, capacity: capacity as u64, secret, seat: Cell::new(None) })
    }

    /// Call it in each process, after the fork. If it fails, each of its requests finds no memory.
    pub fn join(&self, owner: Owner, address: u64) -> bool {
        self.seat.set(self.seats.take(owner, address));
        self.seat.get().is_some()
    }

    /// Gives a request a slot, or a place to wait. Its [`position`](Self::position) tells which.
    pub fn arrive(&self, arrival: &Arrival, workers: &dyn Workers) -> Result<Place, TurnedAway> {
        let arrived = self.step(NONE, workers, |step, seat| step.arrive(seat, arrival, self.capacity));
        let place = Place { key: arrival.key, request: arrived.unwrap_or(Err(TurnedAway::NoMemory))? };
        self.dispatch(place, workers);
        Ok(place)
    }

    /// Look at it after each call about the place, and whenever there is news for it.
    pub fn position(&self, place: Place) -> Position {
        self.inspect(|records| records.position(place.request))
    }

    /// A request that was called has found the real slots taken, and waits again. `room` is as in [`Arrival`].
    /// It must [pass on](Self::pass_on) after a pause, since nobody else looks for a slot meanwhile.
    pub fn put_back(&self, place: Place, room: u64, workers: &dyn Workers) {
        self.step(place.request, workers, |step, _| step.put_back(room));
        self.dispatch(place, workers);
    }

    /// Has the next waiter look for a real slot, if this request was the one to do so. Call it when a request
    /// that was called has found a slot, and when one that was put back has paused.
    pub fn pass_on(&self, place: Place, workers: &dyn Workers) {
        self.step(place.request, workers, |step, _| step.pass_on());
        self.dispatch(place, workers);
    }

    /// Removes a request, whatever its position. Call it once. `held` is how long it has used its slot, if it has.
    pub fn leave(&self, place: Place, held: Option<Nanos>, workers: &dyn Workers) {
        self.step(place.request, workers, |step, _| step.leave(held));
        self.dispatch(Place { request: NONE, ..place }, workers);
    }

    /// Changes `max` for the waiters that follow it.
    pub fn set_max(&self, key: Key, max: u64, workers: &dyn Workers) {
        self.step(NONE, workers, |step, _| step.set_max(key, max));
        self.dispatch(Place { key, request: NONE }, workers);
    }

    /// The token of one of this process's requests whose position another has changed.
    pub fn take_news(&self, workers: &dyn Workers) -> Option<u64> {
        self.step(NONE, workers, |step, seat| step.take_news(seat))?
    }

    /// The requests of all keys.
    pub fn occupancy(&self) -> Occupancy {
        self.inspect(|records| records.occupancy(HEADER))
    }

    /// The requests of one key.
    pub fn occupancy_of(&self, key: Key) -> Occupancy {
        self.inspect(|records| match records.queue_of(key)? {
            NONE => Ok(Occupancy::default()),
            queue => records.occupancy(queue),
        })
    }

    /// Removes the requests of every owner that `is_dead`, and makes the calls that it had yet to make.
    /// Several processes may do this at once. False if this one cannot, since it has not joined.
    pub fn reap(&self, mut is_dead: impl FnMut(Owner) -> bool, workers: &dyn Workers) -> bool {
        let dead: Vec<Seat> = self.seats.taken().filter(|seat| is_dead(seat.owner)).collect();
        if dead.is_empty() || self.seat.get().is_none() {
            return dead.is_empty();
        }
        let is_orphan = |records: &Records<'_, '_>, id| {
            records.get(id, OWNER).map(|owner| owner != 0 && dead.iter().any(|seat| seat.owner.get() == owner))
        };
        for id in self.inspect(|records| records.allocated()) {
            self.step(id, workers, |step, _| if is_orphan(&step.records, id)? { step.leave(None) } else { Ok(()) });
        }
        let mut least = 0;
        while let Some(key) = self.inspect(|records| records.key_from(least)) {
            self.dispatch(Place { key, request: NONE }, workers);
            least = key.bits() + 1;
        }
        dead.into_iter().for_each(|seat| self.seats.free(seat));
        true
    }

    /// Calls the waiters that are due, each in a step of its own, so that no step grows large.
    fn dispatch(&self, place: Place, workers: &dyn Workers) {
        while self.step(place.request, workers, |step, _| step.dispatch(place.key)) == Some(true) {}
    }

    fn step<T>(
        &self,
        actor: Id,
        workers: &dyn Workers,
        change: impl Fn(&mut Step<'_, '_>, Seat) -> Attempt<T>,
    ) -> Option<T> {
        let (seat, now) = (self.seat.get()?, workers.recent());
        let (result, to_wake) = self.memory.change(seat.number, |transaction| {
            let mut step =
                Step { records: Records { transaction, secret: self.secret }, now, actor, to_wake: [None; 2] };
            Ok((change(&mut step, seat)?, step.to_wake))
        })?;
        to_wake.into_iter().flatten().for_each(|seat| workers.wake(self.seats.address(seat)));
        Some(result)
    }

    fn inspect<T>(&self, read: impl Fn(&Records<'_, '_>) -> Attempt<T>) -> T {
        self.memory.inspect(|transaction| read(&Records { transaction, secret: self.secret }))
    }
}
