//! A zone: its shared memory, and how that passes from one configuration to the next.

mod roster;
mod state_file;
mod upkeep;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::io;
use std::sync::OnceLock;

use limit_traffic_core::internal::{Ledger, Limit, Shared};
use limit_traffic_core::{Account, Clock, Key, Table};
use limit_traffic_redis::Digest;

pub use roster::Roster;
pub use state_file::{StateFileError, is_same_file, real_path};
pub use upkeep::Turn;

use crate::config::{ConfigError, Kind, Shape, ZoneOptions};
use crate::nginx::{self, Level, Log, Position, Word, ZoneMemory};
use crate::stats::Stats;
use crate::store::{self, BanState, Store};
use crate::system::{self, SystemClock};
use state_file::StateFile;
use upkeep::Upkeep;

pub struct Zone {
    pub name: Word,
    pub size: usize,
    pub shape: Shape,
    pub options: ZoneOptions,
    pub position: Position,
    pub keeps_stats: Cell<bool>,
    /// The `limit_traffic_addr_prefix` of each level that uses the zone.
    pub address_prefixes: RefCell<BTreeSet<[u8; 2]>>,
    store: OnceCell<&'static Store>,
    memory: OnceCell<Memory>,
}

pub struct Memory {
    /// Rates, quotas and bans: in the state file if there is one, or else in nginx's memory.
    pub counts: Table,
    /// Conn slots: always in nginx's memory, so that they end with the processes that hold them.
    pub slots: Table,
    is_reused: bool,
    state_file: Option<StateFile>,
    upkeep: Shared<Upkeep>,
    stats: Option<Stats>,
    ban_state: Option<BanState>,
}

impl Memory {
    #[inline]
    pub fn table_of(&self, limit: &Limit) -> &Table {
        if matches!(limit, Limit::Concurrency(_)) { &self.slots } else { &self.counts }
    }
}

impl Zone {
    pub fn new(name: Word, size: usize, shape: Shape, options: ZoneOptions, position: Position) -> Self {
        Self {
            name,
            size,
            shape,
            options,
            position,
            keeps_stats: Cell::new(false),
            address_prefixes: RefCell::default(),
            store: OnceCell::new(),
            memory: OnceCell::new(),
        }
    }

    pub fn keep_in(&self, store: &'static Store) {
        self.store.get_or_init(|| store);
    }

    #[inline]
    pub fn store(&self) -> Option<&'static Store> {
        self.store.get().copied()
    }

    #[inline]
    pub fn stats(&self) -> Option<&Stats> {
        self.memory().stats.as_ref()
    }

    /// In a stored zone.
    pub fn ban_state(&self) -> Option<&BanState> {
        self.memory().ban_state.as_ref()
    }

    /// The key with this text, and in a stored zone its digest.
    #[inline]
    pub fn identify(&self, text: &[u8]) -> (Key, Option<Digest>) {
        match self.store().map(|_| Digest::of(text)) {
            None => (self.memory().counts.key(text), None),
            Some(digest) => (self.key_of(digest), Some(digest)),
        }
    }

    /// In a stored zone a key is made from its digest, which is all that other machines tell of it.
    pub fn key_of(&self, digest: Digest) -> Key {
        self.memory().counts.key(&digest.0)
    }

    /// Bans lie with the counts, also for a conn limit whose slots do not.
    #[inline]
    pub fn ban_account(&self, key: Key) -> Account<'_> {
        Account { table: &self.memory().counts, key, clock: &SystemClock }
    }

    /// nginx opens every zone before it serves a request.
    #[inline]
    pub fn memory(&self) -> &Memory {
        self.memory.get().expect("the zone is open")
    }

    /// Sets up the memory. The reload may still fail, so this changes nothing that is in use.
    pub fn open(&self, memory: ZoneMemory, previous: Option<&Self>) -> Result<(), ConfigError> {
        if let Some(book) = self.shape.rule_book() {
            book.open().map_err(|error| ConfigError::Rules(book.file.clone(), error.into()))?;
        }
        let previous = previous.map(Self::memory);
        // With the same secret, keys keep their fingerprints and can be copied without their text.
        let secret = previous.map_or_else(|| self.new_secret(), |previous| Ok(previous.counts.secret()))?;
        let reused = previous.filter(|_| memory.is_reused);

        // An old ledger stays even if the zone changes its kind, since draining workers still use it.
        let ledger = match reused.and_then(|reused| reused.slots.ledger()) {
            Some(ledger) => Some(ledger.clone()),
            None => matches!(self.shape.kind(), Kind::Conn | Kind::Rules).then(Ledger::new).transpose()?,
        };
        if ledger.is_some() {
            Roster::create()?;
        }
        let table = memory.into_table(secret).ok_or(ConfigError::NoMemory)?.on_full(self.options.on_full);

        let state_file = match &self.options.state_file {
            Some(path) if nginx::is_config_test() => StateFile::test(path).map(|()| None)?,
            Some(path) => {
                let in_use = previous.and_then(|previous| previous.state_file.as_ref());
                Some(StateFile::open(path, self.size, secret, in_use)?)
            }
            None => None,
        };
        let counts = state_file.as_ref().map_or(&table, StateFile::table).clone().on_full(self.options.on_full);
        // Draining workers must not take the turns of a table that they do not have.
        let same_tables = reused.filter(|reused| match (&state_file, &reused.state_file) {
            (Some(new), Some(old)) => new.continues(old) && counts.slots() == reused.counts.slots(),
            _ => true,
        });
        let upkeep = same_tables.map_or_else(|| Shared::zeroed(1), |previous| Ok(previous.upkeep.clone()))?;
        let slots = table.with_ledger(ledger);
        let earlier_stats = previous.and_then(|previous| previous.stats.as_ref());
        let stats = self.keeps_stats.get().then(|| Stats::new(self, earlier_stats)).transpose()?;
        let ban_state = match reused.and_then(|reused| reused.ban_state.clone()) {
            None => self.store().map(|_| BanState::new(counts.slots())).transpose()?,
            reused => reused,
        };
        let is_reused = reused.is_some();
        self.memory.get_or_init(|| Memory { counts, slots, is_reused, state_file, upkeep, stats, ban_state });
        Ok(())
    }

    /// Zones share one, so that a key is hashed once for several limits. A state file is known by its own.
    fn new_secret(&self) -> io::Result<u128> {
        static SHARED: OnceLock<u128> = OnceLock::new();
        let fresh = system::random_secret()?;
        Ok(if self.options.state_file.is_some() { fresh } else { *SHARED.get_or_init(|| fresh) })
    }

    /// Brings the old counts over, now that the reload can no longer fail.
    pub fn take_over(&self, previous: Option<&Self>, log: Log<'_>) {
        let memory = self.memory();
        let mut lost = memory.state_file.as_ref().map_or(0, StateFile::fill);
        // A copy of a lease would be spent a second time. The store has the counts.
        let source = previous.filter(|previous| previous.options.lease == 0);
        // A stored zone derives its keys in another way, so copies would be listed and never match.
        let source = source.filter(|previous| previous.store().is_some() == self.store().is_some()).map(Self::memory);
        if let Some(previous) = source.filter(|previous| memory.lacks_counts_of(previous)) {
            let now = SystemClock.now();
            lost += memory.counts.absorb(&previous.counts, now, now);
        }
        if let Some(Err(error)) = memory.state_file.as_ref().map(StateFile::install) {
            log.write(Level::Critical, error);
        }
        if lost > 0 {
            let name = self.name;
            log.write(
                Level::Warn,
                format_args!("zone \"{name}\" is too small for its old keys: {lost} were forgotten"),
            );
        }
        if let Some(cause) = previous.and_then(|previous| self.cause_of_fresh_start(previous)) {
            log.write(Level::Warn, format_args!("zone \"{}\" leaves its counts and bans behind: {cause}", self.name));
        }
        previous.inspect(|previous| self.continue_figures(previous));
        memory.skip_old_losses();
        if let Some(previous) = previous.filter(|_| !memory.is_reused && self.store().is_some()) {
            store::copy_bans(previous, self);
        }
        if self.store().zip(previous.and_then(Self::store)).is_some_and(|(new, old)| !new.continues(old)) {
            store::forget_bans(self);
        }
    }

    /// Why a reload cannot keep what `previous` has counted, if it cannot.
    fn cause_of_fresh_start(&self, previous: &Self) -> Option<&'static str> {
        let (memory, old) = (self.memory(), previous.memory());
        match (previous.store(), self.store()) {
            (None, Some(_)) => Some("\"store=\" was added"),
            (Some(_), None) => Some("\"store=\" was removed"),
            (Some(old), Some(new)) => (!new.continues(old))
                .then_some("\"store=\" changed (unless both stores have the same servers and prefix)"),
            _ if old.state_file.as_ref().is_some_and(|file| !file.is_intact()) => Some("its state file was truncated"),
            _ if memory.counts.secret() != old.counts.secret() => Some("it takes those of another state file"),
            _ => None,
        }
    }

    fn continue_figures(&self, previous: &Self) {
        let (memory, old) = (self.memory(), previous.memory());
        let is_readable = old.state_file.as_ref().is_none_or(StateFile::is_intact);
        if let Some(stats) = self.stats().filter(|_| is_readable && !std::ptr::eq(&*memory.upkeep, &*old.upkeep)) {
            stats.carry_losses(old.losses(), memory.losses());
        }
        if let Some((store, old)) = self.store().zip(previous.store()).filter(|(store, old)| store.name == old.name) {
            store.health.continue_from(&old.health);
        }
    }
}

impl Memory {
    fn lacks_counts_of(&self, previous: &Self) -> bool {
        let is_elsewhere = match (&self.state_file, &previous.state_file) {
            (_, Some(old)) if !old.is_intact() => false,
            (Some(new), Some(old)) => !new.continues(old),
            (None, None) => !self.is_reused,
            _ => true,
        };
        // A state file from some other run has a secret of its own, and is taken as it is.
        is_elsewhere && self.counts.secret() == previous.counts.secret()
    }
}
