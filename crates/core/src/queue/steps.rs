//! The changes that a queue goes through, each within one transaction.
//!
//! A request that has been called may find that others, such as another machine, hold the real slots. It is then put
//! back, and becomes the queue's *scout*. While there is one, a waiter is called only in place of a request that
//! ends, or when the scout passes its job on: after a pause, or because it has got a slot and there may be more.

use super::arrival::{Arrival, Occupancy, Order, Position, TurnedAway};
use super::order::{CLIENTS, QUEUES};
use super::records::{
    CHILDREN, HEADER, IN_PROGRESS, Id, MAX, NAME, NONE, OWNER, RANK, Records, STAMP, WAITING, header, of_seat, queue,
    request, seat,
};
use super::seats::Seat;
use super::transaction::Attempt;
use super::tree::Tree;
use crate::key::Key;
use crate::time::Nanos;

/// The scout of a queue that needs a new one.
const VACANT: Id = u32::MAX as Id;

/// A seat's requests that others have called or displaced, and which do not know it yet.
const NEWS: Tree = Tree { root: seat::NEWS, children: CHILDREN[2], key: |r, id| Ok([r.get(id, STAMP)?, 0, 0]) };

/// One transaction on the queues.
pub struct Step<'a, 't> {
    pub records: Records<'a, 't>,
    pub now: Nanos,
    /// The request on whose behalf it is made. That needs no news, since it looks at its position afterwards.
    pub actor: Id,
    /// The seats to wake once it has taken effect. A step calls one request and displaces one, at most.
    pub to_wake: [Option<usize>; 2],
}

impl Step<'_, '_> {
    /// A request that is turned away changes nothing.
    pub fn arrive(&mut self, seat: Seat, arrival: &Arrival, capacity: u64) -> Attempt<Result<Id, TurnedAway>> {
        if self.records.get(HEADER, header::REQUESTS)? >= capacity {
            return Ok(Err(TurnedAway::NoMemory));
        }
        let queue = self.add_request(seat, arrival)?;
        let Occupancy { waiting, in_progress, .. } = self.records.occupancy(queue)?;
        // A scout that has been called is asking for its slot, and is still ahead of a newcomer.
        let has_scout = self.records.get(queue, queue::SCOUT)? != NONE;
        if waiting == 0 && !has_scout && in_progress < arrival.max {
            return self.records.reposition(self.actor, Position::Called, self.now).map(|()| Ok(self.actor));
        }
        self.records.reposition(self.actor, Position::Waiting, self.now)?;
        // A newcomer with a higher priority and a higher `max` than the others need not wait.
        if !has_scout {
            self.call_next(queue)?;
        }
        self.make_room(queue, arrival.room)?;
        if self.records.position(self.actor)? == Position::Displaced {
            self.records.transaction.discard();
            self.to_wake = [None; 2];
            return Ok(Err(TurnedAway::QueueFull));
        }
        Ok(Ok(self.actor))
    }

    /// The actor, which has been called, waits again in its old place.
    pub fn put_back(&mut self, room: u64) -> Attempt<()> {
        if self.records.position(self.actor)? != Position::Called {
            return Ok(());
        }
        let queue = self.records.get(self.actor, request::QUEUE)?;
        self.records.reposition(self.actor, Position::Waiting, self.now)?;
        self.records.set(queue, queue::SCOUT, self.actor)?;
        self.make_room(queue, room)?;
        self.free_if_idle(queue)
    }

    /// The actor stops being the scout, if it is.
    pub fn pass_on(&mut self) -> Attempt<()> {
        if self.records.position(self.actor)? == Position::Displaced {
            return Ok(());
        }
        self.dismiss_scout(self.records.get(self.actor, request::QUEUE)?, self.actor)
    }

    /// Removes the actor, and hands its slot to the next waiter. `held` is how long it has used the slot.
    pub fn leave(&mut self, held: Option<Nanos>) -> Attempt<()> {
        let (records, request) = (&mut self.records, self.actor);
        let (position, queue) = (records.position(request)?, records.get(request, request::QUEUE)?);
        NEWS.remove(records, of_seat(records.get(request, request::SEAT)?), request)?;
        if position != Position::Displaced {
            self.take_out(queue, request)?;
            if position == Position::Called {
                held.map_or(Ok(()), |held| self.note_time(queue, held))?;
                self.call_next(queue)?;
            }
            self.free_if_idle(queue)?;
        }
        self.records.add(HEADER, header::REQUESTS, -1)?;
        self.records.free(request)
    }

    pub fn set_max(&mut self, key: Key, max: u64) -> Attempt<()> {
        self.records.set(HEADER, MAX, max)?;
        match self.records.queue_of(key)? {
            NONE => Ok(()),
            queue => self.records.set(queue, MAX, max),
        }
    }

    /// Calls one waiter, if one is due. Returns whether another may be.
    pub fn dispatch(&mut self, key: Key) -> Attempt<bool> {
        let queue = self.records.queue_of(key)?;
        if queue == NONE {
            return Ok(false);
        }
        match self.records.get(queue, queue::SCOUT)? {
            NONE => Ok(self.call_next(queue)? != NONE),
            VACANT => {
                self.call_next(queue).and_then(|next| self.records.set(queue, queue::SCOUT, next)).map(|()| false)
            }
            _ => Ok(false),
        }
    }

    /// The token of a request of `seat` that has news.
    pub fn take_news(&mut self, seat: Seat) -> Attempt<Option<u64>> {
        let holder = of_seat(seat.number as u64);
        match NEWS.first(&self.records, holder)? {
            NONE => Ok(None),
            request => NEWS.remove(&mut self.records, holder, request).and(self.records.get(request, NAME)).map(Some),
        }
    }

    /// Makes the actor a new request that has no position yet, and returns its queue.
    fn add_request(&mut self, seat: Seat, arrival: &Arrival) -> Attempt<Id> {
        let queue = self.find_or_add(&QUEUES, HEADER, arrival.key, 0)?;
        let stamp = self.records.transaction.number();
        let client = self.find_or_add(&CLIENTS, queue, arrival.client, stamp)?;
        self.actor = self.records.allocate()?;
        self.records.add(HEADER, header::REQUESTS, 1)?;
        let fields = [
            (HEADER, MAX, arrival.max),
            (queue, MAX, arrival.max),
            (queue, queue::IS_ADAPTIVE, (arrival.order == Order::Adaptive).into()),
            (self.actor, OWNER, seat.owner.get()),
            (self.actor, NAME, arrival.token),
            (self.actor, RANK, arrival.priority.abs_diff(i64::MIN)),
            (self.actor, STAMP, stamp),
            (self.actor, MAX, if arrival.follows_max { 0 } else { arrival.max }),
            (self.actor, request::SEAT, seat.number as u64),
            (self.actor, request::QUEUE, queue),
            (self.actor, request::CLIENT, client),
        ];
        fields.into_iter().try_for_each(|(id, field, value)| self.records.set(id, field, value)).map(|()| queue)
    }

    fn find_or_add(&mut self, tree: &Tree, holder: Id, name: Key, stamp: u64) -> Attempt<Id> {
        let found = tree.find(&self.records, holder, name.bits())?;
        if found != NONE {
            return Ok(found);
        }
        let added = self.records.allocate()?;
        self.records.set(added, NAME, name.bits())?;
        self.records.set(added, STAMP, stamp)?;
        tree.insert(&mut self.records, holder, added).map(|()| added)
    }

    /// Gives the next waiter a slot, if its `max` allows. Returns that waiter.
    fn call_next(&mut self, queue: Id) -> Attempt<Id> {
        let next = self.records.next_waiter(queue, self.now)?;
        if next == NONE {
            return Ok(NONE);
        }
        let max = match self.records.get(next, MAX)? {
            0 => self.records.get(queue, MAX)?,
            own => own,
        };
        if self.records.get(queue, IN_PROGRESS)? >= max {
            return Ok(NONE);
        }
        self.records.reposition(next, Position::Called, self.now)?;
        self.tell(next).map(|()| next)
    }

    /// Displaces one waiter if the actor has made them more than `room`.
    fn make_room(&mut self, queue: Id, room: u64) -> Attempt<()> {
        if self.records.position(self.actor)? != Position::Waiting || self.records.get(queue, WAITING)? <= room {
            return Ok(());
        }
        let displaced = if room == 0 { self.actor } else { self.records.waiter_to_displace(queue, self.actor)? };
        self.take_out(queue, displaced)?;
        self.tell(displaced)
    }

    fn take_out(&mut self, queue: Id, request: Id) -> Attempt<()> {
        self.records.reposition(request, Position::Displaced, self.now)?;
        self.dismiss_scout(queue, request)
    }

    fn dismiss_scout(&mut self, queue: Id, request: Id) -> Attempt<()> {
        let is_scout = self.records.get(queue, queue::SCOUT)? == request;
        if is_scout { self.records.set(queue, queue::SCOUT, VACANT) } else { Ok(()) }
    }

    fn tell(&mut self, request: Id) -> Attempt<()> {
        if request == self.actor {
            return Ok(());
        }
        let number = self.records.get(request, request::SEAT)?;
        // A process that has other news has been woken for that, and takes all that it finds.
        if self.records.get(of_seat(number), seat::NEWS)? == NONE {
            self.to_wake = [Some(number as usize), self.to_wake[0]];
        }
        NEWS.remove(&mut self.records, of_seat(number), request)?;
        NEWS.insert(&mut self.records, of_seat(number), request)
    }

    fn note_time(&mut self, queue: Id, held: Nanos) -> Attempt<()> {
        let usual = self.records.get(queue, queue::USUAL_TIME)?;
        self.records.set(queue, queue::USUAL_TIME, if usual == 0 { held.0 } else { usual - usual / 8 + held.0 / 8 })
    }

    fn free_if_idle(&mut self, queue: Id) -> Attempt<()> {
        if self.records.get(queue, queue::CLIENTS)? != NONE {
            return Ok(());
        }
        QUEUES.remove(&mut self.records, HEADER, queue)?;
        self.records.free(queue)
    }
}

impl Records<'_, '_> {
    pub fn queue_of(&self, key: Key) -> Attempt<Id> {
        QUEUES.find(self, HEADER, key.bits())
    }

    /// The lowest key from `least` on that has a queue.
    pub fn key_from(&self, least: u64) -> Attempt<Option<Key>> {
        match QUEUES.first_from(self, HEADER, least)? {
            NONE => Ok(None),
            queue => Ok(Some(Key::from_bits(self.get(queue, NAME)?))),
        }
    }

    /// `holder` is a queue or the header.
    pub fn occupancy(&self, holder: Id) -> Attempt<Occupancy> {
        let max = Some(self.get(holder, MAX)?).filter(|max| *max > 0);
        Ok(Occupancy { waiting: self.get(holder, WAITING)?, in_progress: self.get(holder, IN_PROGRESS)?, max })
    }
}
