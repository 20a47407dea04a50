//! What the engine needs of the process that it runs in.

use std::{fmt, io};

use limit_traffic_config::{LogLevel, StoreConfig};
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Workers;

use crate::store_client::StoreClient;

/// How often a worker calls [`Engine::tick`](crate::Engine::tick). It is short enough that a dead
/// worker's slots are back within a second.
pub const TICK: Nanos = Nanos::from_millis(250);

/// One worker's event loop, clock and log.
pub trait Runtime: Workers {
    /// Writes a line that concerns no one request. Text from outside comes escaped.
    fn log(&self, level: LogLevel, message: fmt::Arguments<'_>);

    /// Runs `job` once the loop has seen to its requests, which lets long work go in short steps.
    fn later(&self, job: Box<dyn FnOnce()>);

    /// Has [`Engine::flush`](crate::Engine::flush) called at the end of this turn of the loop.
    fn flush_soon(&self);

    /// This worker's number, counted from 0.
    fn worker_number(&self) -> usize;

    /// Whether this worker only finishes its requests.
    fn is_exiting(&self) -> bool;

    /// The address by which any worker can have [`Engine::deliver_news`](crate::Engine::deliver_news) called in this one.
    fn listen_to_workers(&self) -> io::Result<u64>;

    /// Soon ends the [`Park`](crate::Progress::Park) of the request with this token, if it is parked.
    fn unpark(&self, token: u64);

    /// A client of the store, for whose answers the loop calls [`Engine::deliver`](crate::Engine::deliver).
    fn connect(&self, store: &StoreConfig) -> io::Result<Box<dyn StoreClient>>;
}
