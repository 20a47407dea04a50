//! One worker's client of a store, and what it makes of the store's health.

use std::cell::{Cell, OnceCell};
use std::io;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use limit_traffic_config::{LogLevel, OnError, StoreConfig};
use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Shared;
use limit_traffic_redis::Event;

use super::health::Health;
use super::no_client::NoClient;
use crate::runtime::{Runtime, TICK};
use crate::schedule::Schedule;
use crate::store_client::StoreClient;

/// With a tick and a few round trips on top, a ban reaches every machine within 2 s.
const POLL_BANS_EVERY: Nanos = Nanos::from_millis(700);

pub struct Store {
    pub config: Rc<StoreConfig>,
    pub health: Health,
    runtime: Rc<dyn Runtime>,
    /// Started in each worker, on first use.
    client: OnceCell<Box<dyn StoreClient>>,
    poll_due: Shared<AtomicU64>,
    has_connected: Cell<bool>,
    /// Has a clone for everything that this worker must still send.
    debts: Rc<()>,
}

impl Store {
    pub fn new(config: Rc<StoreConfig>, runtime: Rc<dyn Runtime>) -> io::Result<Self> {
        let (health, poll_due) = (Health::new()?, Shared::zeroed(1)?);
        let (client, has_connected, debts) = Default::default();
        Ok(Self { config, health, runtime, client, poll_due, has_connected, debts })
    }

    /// The client, to queue calls on.
    pub fn client(&self) -> &dyn StoreClient {
        self.runtime.flush_soon();
        &**self.client.get_or_init(|| self.runtime.connect(&self.config).unwrap_or_else(|error| self.no_client(&error)))
    }

    fn no_client(&self, error: &io::Error) -> Box<dyn StoreClient> {
        let (name, policy) = (&self.config.name, self.config.on_error.name());
        let line =
            format_args!("could not start the client of store \"{name}\" ({error}), so on_error={policy} applies");
        self.runtime.log(LogLevel::Alert, line);
        self.health.note_breaker(self.runtime.worker_number(), true);
        Box::new(NoClient::default())
    }

    /// Other URLs alone are taken for the same data at a new address.
    pub fn has_data_of(&self, other: &Self) -> bool {
        self.config.name == other.config.name && self.config.client.prefix() == other.config.client.prefix()
    }

    /// What becomes of a limit whose call has failed. Anyone who sends enough can make a healthy
    /// store late, so that alone lifts no limit.
    pub fn fallback(&self) -> OnError {
        match self.config.on_error {
            OnError::Allow if !self.client().is_down() => OnError::Local,
            policy => policy,
        }
    }

    /// Whether this worker has connected since it was last asked, perhaps to a store that has lost its data.
    pub fn take_has_connected(&self) -> bool {
        self.has_connected.take()
    }

    /// Whether this worker is to ask for news of bans. One that is cut off leaves that to the others,
    /// unless none of them does it.
    pub fn claim_poll(&self) -> bool {
        let patience = if self.client().is_down() { TICK } else { Nanos::ZERO };
        !self.runtime.is_exiting()
            && Schedule(&self.poll_due[0]).claim(self.runtime.now() - patience, POLL_BANS_EVERY + patience)
    }

    /// Keeps an exiting worker alive for as long as the result is kept.
    pub fn owe(&self) -> Rc<()> {
        Rc::clone(&self.debts)
    }

    /// Whether exiting now would lose something.
    pub fn is_busy(&self) -> bool {
        self.client.get().is_some_and(|client| !client.is_idle()) || Rc::strong_count(&self.debts) > 1
    }

    pub fn flush(&self) {
        self.client.get().inspect(|client| client.flush(&mut |event| self.note(event)));
    }

    pub fn deliver(&self) {
        self.client.get().inspect(|client| client.deliver(&mut |event| self.note(event)));
    }

    fn note(&self, event: Event) {
        let (name, policy, worker) = (&self.config.name, self.config.on_error.name(), self.runtime.worker_number());
        match event {
            Event::Call { latency } => {
                self.health.count_call(worker, latency.map(|time| Nanos(time.as_nanos() as u64)))
            }
            Event::Down(reason) => {
                if self.health.note_breaker(worker, true) {
                    let reason = reason.replace(char::is_control, " ");
                    let line = format_args!("store \"{name}\" is down ({reason}), so on_error={policy} applies");
                    self.runtime.log(LogLevel::Error, line);
                }
            }
            Event::Up => {
                self.has_connected.set(true);
                if self.health.note_breaker(worker, false) {
                    self.runtime.log(LogLevel::Warn, format_args!("store \"{name}\" is up again"));
                }
            }
        }
    }
}
