//! How a store is doing, as all workers together see it.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::internal::Shared;
use limit_traffic_redis::Event;

use super::Store;
use crate::nginx::{Level, Log};

pub struct Health {
    is_down: Shared<AtomicU64>,
}

impl Health {
    pub fn new() -> io::Result<Self> {
        Ok(Self { is_down: Shared::zeroed(1)? })
    }

    /// Each worker has a breaker of its own. The first to see a change logs it.
    pub(super) fn note(&self, store: &Store, event: Event) {
        let (name, policy) = (store.name, store.on_error.name());
        let changes_to = |is_down: bool| self.is_down[0].swap(is_down.into(), Relaxed) != u64::from(is_down);
        match event {
            Event::Down(reason) if changes_to(true) => {
                let reason = reason.replace(char::is_control, " ");
                let line = format_args!("store \"{name}\" is down ({reason}), so on_error={policy} applies");
                Log::main().write(Level::Error, line);
            }
            Event::Up if changes_to(false) => {
                Log::main().write(Level::Warn, format_args!("store \"{name}\" is up again"))
            }
            _ => {}
        }
    }
}
