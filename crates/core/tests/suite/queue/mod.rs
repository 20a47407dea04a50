//! Queues: their order, and what becomes of them when processes are killed.

mod kills;
mod model;
mod order;

use std::cell::{Cell, RefCell};

use limit_traffic_core::internal::{Arrival, Order, Owner, Queues, Workers};
use limit_traffic_core::{Clock, Key, Nanos};

use crate::support::START;

/// A clock, and the addresses that have been woken.
#[derive(Default)]
struct Bystander {
    elapsed: Cell<Nanos>,
    woken: RefCell<Vec<u64>>,
}

impl Clock for Bystander {
    fn now(&self) -> Nanos {
        START + self.elapsed.get()
    }

    fn unix(&self) -> Nanos {
        self.now()
    }
}

impl Workers for Bystander {
    fn wake(&self, address: u64) {
        self.woken.borrow_mut().push(address);
    }
}

/// The handle of the process whose id and address are `number`.
fn joined(queues: &Queues, number: u64) -> Queues {
    let own = queues.clone();
    assert!(own.join(Owner::new(number).unwrap(), number));
    own
}

fn arrival(max: u64, room: u64) -> Arrival {
    let (key, client) = (Key::from_bits(1), Key::from_bits(1));
    Arrival { key, max, follows_max: false, room, priority: 0, client, order: Order::Fifo, token: 0 }
}
