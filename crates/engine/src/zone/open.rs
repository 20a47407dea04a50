//! Setting a zone up. The reload may still fail, so nothing here changes what is in use.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::OnceLock;

use limit_traffic_config::{LimitDirective, QueuedLimit, ZoneConfig, ZoneSpec};
use limit_traffic_core::Table;
use limit_traffic_core::internal::{Bounds, Ledger, NetworkFilter, Shared};
use limit_traffic_system::{StateFile, StateFileError, random_secret};

use super::parts::{Upkeep, Zone};
use super::queues::ZoneQueues;
use super::recent_lines::RecentLines;
use super::roster::Roster;
use crate::backend::{Backend, Local};
use crate::rules::{LoadError, RuleSet};
use crate::runtime::Runtime;
use crate::stats::Stats;
use crate::store::Store;

/// Why a zone could not be set up.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum OpenError {
    #[error("{0}")]
    StateFile(#[from] StateFileError),
    #[error("rules file \"{path}\" {1}, for the zone", path = .0.display())]
    Rules(PathBuf, LoadError),
    #[error("could not set up shared memory ({0})")]
    System(#[from] io::Error),
    #[error("out of memory")]
    NoMemory,
}

/// The memory that the host has mapped for a zone.
pub struct ZoneMemory<'a> {
    /// Makes the table in it, under the given secret if it is new. `None` if it is too small.
    pub table: &'a dyn Fn(u128) -> Option<Table>,
    /// The configuration before this one used the same memory.
    pub is_reused: bool,
    /// This is only a test of the configuration, which must write no state file.
    pub is_test: bool,
}

/// What a zone has from the rest of its configuration.
pub struct Surroundings {
    pub runtime: Rc<dyn Runtime>,
    pub store: Option<Rc<Store>>,
    pub keeps_stats: bool,
    pub has_log_interval: bool,
    pub uses: ZoneUses,
}

/// What the directives that apply a zone ask of it.
#[derive(Clone, Copy, Default)]
pub struct ZoneUses {
    /// The highest constant `cost`.
    highest_cost: u64,
    /// Some directive has `queue=` or `max=auto`.
    is_queued: bool,
    /// The bounds of the first `max=auto`.
    bounds: Option<Bounds>,
}

impl ZoneUses {
    pub fn add(&mut self, limit: &LimitDirective) {
        self.highest_cost = self.highest_cost.max(limit.cost.constant().unwrap_or(0));
        self.is_queued |= limit.queued().is_some();
        self.bounds = self.bounds.or(limit.queued().and_then(QueuedLimit::bounds));
    }
}

impl Zone {
    /// `previous` had the zone's name in the configuration before.
    pub fn open(
        config: Rc<ZoneConfig>,
        memory: &ZoneMemory<'_>,
        Surroundings { runtime, store, keeps_stats, has_log_interval, uses }: Surroundings,
        previous: Option<&Self>,
    ) -> Result<Self, OpenError> {
        let rules = match &config.spec {
            ZoneSpec::Rules { file, attributes } => {
                let rules = RuleSet::open(file, attributes, uses.highest_cost, Rc::clone(&runtime));
                Some(rules.map_err(|error| OpenError::Rules(file.clone(), error))?)
            }
            _ => None,
        };
        // With the same secret, keys keep their fingerprints and can be copied without their text.
        let secret = previous.map_or_else(|| new_secret(&config), |old| Ok(old.backend.local().counts.secret()))?;
        let reused = previous.filter(|_| memory.is_reused);
        let slots = (memory.table)(secret).ok_or(OpenError::NoMemory)?.on_full(config.on_full);
        let state_file = match &config.state_file {
            Some(path) if memory.is_test => StateFile::test(path).map(|()| None)?,
            Some(path) => {
                Some(StateFile::open(path, config.size, secret, previous.and_then(|old| old.state_file.as_ref()))?)
            }
            None => None,
        };
        let counts = state_file.as_ref().map_or(&slots, StateFile::table).clone().on_full(config.on_full);

        // Draining workers must not claim the upkeep of a table that they do not have.
        let same_tables = reused.filter(|old| match (&state_file, &old.state_file) {
            (Some(file), Some(old_file)) => {
                file.continues(old_file) && counts.cells() == old.backend.local().counts.cells()
            }
            _ => true,
        });
        let upkeep = same_tables.map_or_else(|| Shared::zeroed(Upkeep::WORDS), |old| Ok(old.upkeep.clone()))?;
        let earlier_stats = previous.and_then(|old| old.stats.as_ref());
        let stats = keeps_stats.then(|| Stats::new(&config, Rc::clone(&runtime), earlier_stats)).transpose()?;
        let network_filter = config.spec.address_form().map(|_| NetworkFilter::new(&counts)).transpose()?;
        let local = Local { counts, slots, ledger: ledger(&config, reused)?, network_filter, runtime };
        let backend = Backend::new(&config, local, store, previous.map(|old| &old.backend), memory.is_reused)?;
        let earlier_queues = previous.and_then(|old| old.queues.as_ref());
        let queues = uses.is_queued.then(|| ZoneQueues::open(earlier_queues, uses.bounds)).transpose()?;
        let recent_lines = has_log_interval.then(|| RecentLines::new(config.size)).transpose()?;
        let (address_prefixes, is_reused) = (Default::default(), reused.is_some());
        Ok(Self {
            config,
            backend,
            stats,
            rules,
            queues,
            recent_lines,
            address_prefixes,
            is_reused,
            state_file,
            upkeep,
        })
    }
}

/// Zones share a secret, so that a key is hashed once for several limits. A state file keeps its own.
fn new_secret(config: &ZoneConfig) -> io::Result<u128> {
    static SHARED: OnceLock<u128> = OnceLock::new();
    let fresh = random_secret()?;
    Ok(if config.state_file.is_some() { fresh } else { *SHARED.get_or_init(|| fresh) })
}

/// An old ledger stays even if the zone changes its kind, since draining workers still use it.
fn ledger(config: &ZoneConfig, reused: Option<&Zone>) -> io::Result<Option<Ledger>> {
    match reused.and_then(|old| old.backend.local().ledger.clone()) {
        None if config.spec.has_slots() => Roster::create().and_then(|()| Ledger::new()).map(Some),
        ledger => Ok(ledger),
    }
}
