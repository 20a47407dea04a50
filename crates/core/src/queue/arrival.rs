//! What a request tells a queue, and what it is told.

use crate::key::Key;

/// Which of one client's waiters of one priority goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// The oldest.
    #[default]
    Fifo,
    /// The newest, once the queue has not been empty for about one request's time.
    Adaptive,
}

/// A request that wants a slot.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    /// Each key has its own queue and slots.
    pub key: Key,
    /// It gets a slot only while fewer than this are taken.
    pub max: u64,
    /// While it waits, it follows the `max` of later arrivals and of [`set_max`](super::Queues::set_max).
    pub follows_max: bool,
    /// How many may wait, itself included.
    pub room: u64,
    /// Higher ones go first.
    pub priority: i64,
    /// The client that it counts for when slots are shared out.
    pub client: Key,
    /// The queue takes the order of its latest arrival.
    pub order: Order,
    /// What [`take_news`](super::Queues::take_news) calls it.
    pub token: u64,
}

/// Where a request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// It has lost its place to another.
    Displaced,
    /// It waits.
    Waiting,
    /// It has a slot.
    Called,
}

/// Why a request got no place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TurnedAway {
    /// Its queue is full, and it can displace nobody.
    QueueFull,
    /// The queues together hold as many requests as they can.
    NoMemory,
}

/// The requests of one queue, or of all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Occupancy {
    /// How many wait.
    pub waiting: u64,
    /// How many have a slot.
    pub in_progress: u64,
    /// The latest `max`, if there has been one.
    pub max: Option<u64>,
}
