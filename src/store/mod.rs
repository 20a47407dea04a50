//! A worker's side of `limit_traffic_store`: the client, and what is kept locally of its answers.

mod bans;
mod health;
mod leases;
mod remote;

use std::cell::{Cell, OnceCell};
use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::internal::Shared;
use limit_traffic_core::{Clock, Nanos};
use limit_traffic_redis::{Client, Config, Event};

pub use bans::{BanState, catch_up, change_ban, copy_bans, forget_bans, known_keys, strike};
pub use leases::Fetch;
pub use remote::Remote;

use crate::nginx::{self, Level, Log, Word};
use crate::system::{self, SystemClock};
use crate::zone::Zone;
use health::Health;
use leases::Leases;

/// With a tick and a few round trips on top, a ban reaches every machine within 2 s.
const POLL_BANS_EVERY: Nanos = Nanos::from_millis(700);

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
    /// When a worker is next to ask for news of bans.
    poll_due: Shared<AtomicU64>,
    /// This worker has connected since its last tick, perhaps to a store that has lost its data.
    has_connected: Cell<bool>,
}

impl Store {
    pub fn new(name: Word, config: Config, on_error: OnError) -> io::Result<Self> {
        Ok(Self {
            name,
            on_error,
            health: Health::new()?,
            leases: Leases::default(),
            config,
            client: OnceCell::new(),
            poll_due: Shared::zeroed(1)?,
            has_connected: Cell::new(false),
        })
    }

    /// Whether the store of an earlier configuration had the same data. Its servers may have changed.
    pub fn continues(&self, old: &Self) -> bool {
        self.name == old.name && self.config.prefix() == old.config.prefix()
    }

    /// What becomes of a limit whose call has failed. Anyone who sends enough can make a healthy
    /// store late, so that alone lifts no limit.
    pub fn fallback(&self) -> OnError {
        match self.on_error {
            OnError::Allow if self.started().is_some_and(|client| !client.is_down()) => OnError::Local,
            policy => policy,
        }
    }

    /// The client, to queue calls on. `None` if it could not be started.
    pub fn client(&self) -> Option<&Client> {
        nginx::flush_soon();
        self.client.get_or_init(|| self.start().inspect_err(|error| self.log_no_client(error)).ok()).as_ref()
    }

    fn start(&self) -> io::Result<Client> {
        let (seed, bell) = (system::random_secret()? as u64, nginx::bell()?);
        #[cfg(feature = "panic-test")]
        let bell = {
            let panics = Cell::new(self.name.is("panic"));
            move || {
                bell();
                assert!(!panics.take(), "a test asked for a panic");
            }
        };
        system::with_signals_blocked(|| Client::start(self.config.clone(), seed, bell))
    }

    fn log_no_client(&self, error: &io::Error) {
        let (name, policy) = (self.name, self.on_error.name());
        let line =
            format_args!("could not start the client of store \"{name}\" ({error}), so on_error={policy} applies");
        Log::main().write(Level::Alert, line);
        self.health.note_breaker(true);
    }

    fn started(&self) -> Option<&Client> {
        self.client.get()?.as_ref()
    }

    pub fn keep_up(&'static self, zones: &[&'static Zone]) {
        let Some(client) = self.client() else { return };
        client.renew_slots();
        self.leases.hand_back();
        let own = || zones.iter().copied().filter(|zone| zone.store().is_some_and(|store| std::ptr::eq(store, self)));
        if self.has_connected.take() {
            own().filter_map(Zone::ban_state).for_each(|state| state.want(bans::Sweep::All));
        }
        if !nginx::is_exiting() && self.take_poll(client.is_down()) {
            bans::follow_bans(self, own().collect());
        }
    }

    /// A worker that is cut off leaves the poll to the others, unless none of them takes it.
    fn take_poll(&self, is_down: bool) -> bool {
        let (now, patience) = (SystemClock.now(), if is_down { crate::worker::TICK } else { Nanos::ZERO });
        let take = |due| (Nanos(due) + patience <= now).then_some((now + POLL_BANS_EVERY).0);
        self.poll_due[0].fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    pub fn flush(&self) {
        self.started().inspect(|client| client.flush(|event| self.note(event)));
    }

    pub fn deliver(&self) {
        self.started().inspect(|client| client.deliver(|event| self.note(event)));
    }

    fn note(&self, event: Event) {
        let (name, policy) = (self.name, self.on_error.name());
        match event {
            Event::Call { latency } => self.health.count_call(latency.map(|time| Nanos(time.as_nanos() as u64))),
            Event::Down(reason) => {
                if self.health.note_breaker(true) {
                    let reason = reason.replace(char::is_control, " ");
                    let line = format_args!("store \"{name}\" is down ({reason}), so on_error={policy} applies");
                    Log::main().write(Level::Error, line);
                }
            }
            Event::Up => {
                self.has_connected.set(true);
                if self.health.note_breaker(false) {
                    Log::main().write(Level::Warn, format_args!("store \"{name}\" is up again"));
                }
            }
        }
    }

    /// Whether exiting now would lose something.
    pub fn is_busy(&self) -> bool {
        self.started().is_some_and(|client| !client.is_idle()) || !self.leases.is_empty()
    }
}
