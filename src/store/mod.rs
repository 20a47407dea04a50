//! A worker's side of `limit_traffic_store`: the client, and what is kept locally of its answers.

mod bans;
mod health;
mod leases;
mod remote;

use std::cell::OnceCell;
use std::io;

use limit_traffic_redis::{Client, Config};

pub use bans::{change_ban, follow_bans, strike};
pub use remote::Remote;

use crate::nginx::{self, Level, Log, Word};
use crate::system;
use health::Health;
use leases::Leases;

/// What becomes of a limit while its store fails.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnError {
    Local,
    Allow,
    Reject,
}

impl OnError {
    pub const ALL: [Self; 3] = [Self::Local, Self::Allow, Self::Reject];

    pub fn name(self) -> &'static str {
        ["local", "allow", "reject"][self as usize]
    }
}

pub struct Store {
    pub name: Word,
    pub on_error: OnError,
    pub health: Health,
    pub leases: Leases,
    config: Config,
    /// Started in each worker, on first use.
    client: OnceCell<Option<Client>>,
}

impl Store {
    pub fn new(name: Word, config: Config, on_error: OnError) -> io::Result<Self> {
        Ok(Self { name, on_error, health: Health::new()?, leases: Leases::default(), config, client: OnceCell::new() })
    }

    /// The client, to queue calls on. `None` if it could not be started.
    pub fn client(&self) -> Option<&Client> {
        nginx::flush_soon();
        self.client.get_or_init(|| self.start().inspect_err(|error| self.log_no_client(error)).ok()).as_ref()
    }

    fn start(&self) -> io::Result<Client> {
        let (seed, bell) = (system::random_secret()? as u64, nginx::bell()?);
        system::with_signals_blocked(|| Client::start(self.config.clone(), seed, bell))
    }

    fn log_no_client(&self, error: &io::Error) {
        let (name, policy) = (self.name, self.on_error.name());
        let line =
            format_args!("could not start the client of store \"{name}\" ({error}), so on_error={policy} applies");
        Log::main().write(Level::Alert, line);
    }

    fn started(&self) -> Option<&Client> {
        self.client.get()?.as_ref()
    }

    pub fn keep_up(&self) {
        self.client().map(Client::renew_slots);
        self.leases.hand_back();
    }

    pub fn flush(&self) {
        self.started().inspect(|client| client.flush(|event| self.health.note(self, event)));
    }

    pub fn deliver(&self) {
        self.started().inspect(|client| client.deliver(|event| self.health.note(self, event)));
    }

    /// Whether exiting now would lose something.
    pub fn is_busy(&self) -> bool {
        self.started().is_some_and(|client| !client.is_idle()) || !self.leases.is_empty()
    }
}
