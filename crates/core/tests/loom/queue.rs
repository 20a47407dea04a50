//! Handing a slot over. A thread that is preempted until the others have finished stands for one that was killed.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::internal::{Arrival, Order, Owner, Place, Position, Queues, Workers};
use limit_traffic_core::{Clock, Nanos};

use crate::support::{KEY, NOW, explore, race};

/// A queue with one slot and room for two waiters, and a bit for each worker that has been woken.
#[derive(Clone)]
struct Shared(Queues, Arc<AtomicU64>);

impl Clock for Shared {
    fn now(&self) -> Nanos {
        NOW
    }

    fn unix(&self) -> Nanos {
        NOW
    }
}

impl Workers for Shared {
    fn wake(&self, address: u64) {
        self.1.fetch_or(1 << address, SeqCst);
    }
}

impl Shared {
    /// Worker 1 has the slot.
    fn new() -> (Self, Place) {
        let shared = Self(Queues::new(3, 7).unwrap(), Arc::default());
        let held = shared.arrive_in(1);
        (shared, held)
    }

    fn worker(&self, number: u64) -> &Queues {
        assert!(self.0.join(Owner::new(number).unwrap(), number));
        &self.0
    }

    fn arrive_in(&self, worker: u64) -> Place {
        let (order, token) = (Order::Fifo, worker);
        let arrival = Arrival { key: KEY, max: 1, follows_max: false, room: 2, priority: 0, client: KEY, order, token };
        self.worker(worker).arrive(&arrival, self).unwrap()
    }

    fn leave_in(&self, worker: u64, place: Place) {
        self.worker(worker).leave(place, None, self);
    }

    fn is_told(&self, worker: u64) -> bool {
        self.1.load(SeqCst) & 1 << worker != 0 && self.worker(worker).take_news(self) == Some(worker)
    }

    #[track_caller]
    fn assert_only_has_slot(&self, place: Place, waiting: u64) {
        let occupancy = self.0.occupancy();
        assert_eq!((self.0.position(place), occupancy.in_progress, occupancy.waiting), (Position::Called, 1, waiting));
    }
}

#[test]
fn a_request_that_comes_as_the_slot_is_freed_has_it_or_is_told_of_it() {
    explore(2, || {
        let (shared, held) = Shared::new();
        let [_, arrived] = race(&shared, [Some(held), None], |shared, held| {
            held.inspect(|held| shared.leave_in(1, *held));
            held.is_none().then(|| shared.arrive_in(2)).map(|place| (place, shared.0.position(place)))
        });
        let (place, first_look) = arrived.unwrap();
        shared.assert_only_has_slot(place, 0);
        assert!(first_look == Position::Called || shared.is_told(2), "the waiter is stranded");
    });
}

#[test]
fn a_freed_slot_goes_to_the_waiter_and_not_to_a_newcomer() {
    explore(1, || {
        let (shared, held) = Shared::new();
        let waiter = shared.arrive_in(2);
        race(&shared, [Some(held), None], |shared, held| match held {
            Some(held) => shared.leave_in(1, held),
            None => _ = shared.arrive_in(3),
        });
        shared.assert_only_has_slot(waiter, 1);
        assert!(shared.is_told(2));
    });
}

#[test]
fn a_waiter_that_gives_up_as_it_is_called_passes_the_slot_on() {
    explore(1, || {
        let (shared, held) = Shared::new();
        let [first, second] = [2, 3].map(|worker| shared.arrive_in(worker));
        race(&shared, [(1, held), (2, first)], |shared, (worker, place)| shared.leave_in(worker, place));
        shared.assert_only_has_slot(second, 0);
        assert!(shared.is_told(3) && shared.worker(2).take_news(&shared).is_none());
    });
}

#[test]
fn two_reapers_hand_a_dead_workers_slot_over_once() {
    explore(1, || {
        let (shared, _) = Shared::new();
        let [first, _] = [2, 3].map(|worker| shared.arrive_in(worker));
        race(&shared, [2, 3], |shared, worker| shared.worker(worker).reap(|owner| owner.get() == 1, shared));
        shared.assert_only_has_slot(first, 1);
        assert!(shared.is_told(2));
    });
}
