//! What a conn limit says about its queue, and about finding its own `max`.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Bounds, Order};

use super::{Expression, Value};

/// A conn limit whose slots are handed out by its zone's queues.
#[derive(Debug)]
pub struct QueuedLimit {
    /// How many requests of a key may be in progress.
    pub max: Max,
    /// `None` for a `max=auto` at which nobody waits.
    pub queue: Option<QueueSpec>,
}

impl QueuedLimit {
    /// `None` unless `max` is `auto`.
    pub fn bounds(&self) -> Option<Bounds> {
        if let Max::Auto(bounds) = self.max { Some(bounds) } else { None }
    }
}

/// A conn limit's `max`.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Max {
    Given(Value<u64>),
    Auto(Bounds),
}

/// `queue=`, and the parameters that need it.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct QueueSpec {
    /// How many may wait.
    pub room: Value<u64>,
    pub timeout: Nanos,
    pub priority: Value<i64>,
    pub fair: Option<Expression>,
    pub order: Order,
}
