//! What a zone consists of.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

use limit_traffic_config::ZoneConfig;
use limit_traffic_core::internal::{Label, Shared};
use limit_traffic_system::StateFile;

use super::queues::ZoneQueues;
use super::recent_lines::RecentLines;
use crate::backend::{Backend, KeyId};
use crate::rules::RuleSet;
use crate::runtime::Runtime;
use crate::stats::{Figures, Stats};

pub struct Zone {
    pub config: Rc<ZoneConfig>,
    pub backend: Backend,
    pub stats: Option<Stats>,
    pub rules: Option<RuleSet>,
    /// Only if some limit on the zone has `queue=` or `max=auto`.
    pub queues: Option<ZoneQueues>,
    /// Only if the configuration has a `limit_traffic_log_interval`.
    pub recent_lines: Option<RecentLines>,
    /// The `limit_traffic_addr_prefix` of each location that uses the zone.
    pub address_prefixes: RefCell<BTreeSet<[u8; 2]>>,
    /// The configuration before this one had the same memory from nginx.
    pub(super) is_reused: bool,
    pub(super) state_file: Option<StateFile>,
    pub(super) upkeep: Shared<AtomicU64>,
}

/// The words of a zone's `upkeep`, by which workers share its periodic jobs.
#[derive(Clone, Copy)]
pub(super) enum Upkeep {
    ReapDue,
    /// The count of deaths up to which dead workers' slots have been released.
    ReapedDeaths,
    StampDue,
    FilterDue,
    WarningDue,
    /// Evictions and overflows that need no further warning.
    KnownLosses,
}

impl Upkeep {
    pub const WORDS: usize = Self::KnownLosses as usize + 1;
}

impl Zone {
    pub fn runtime(&self) -> &dyn Runtime {
        &*self.backend.local().runtime
    }

    pub(super) fn upkeep(&self, word: Upkeep) -> &AtomicU64 {
        &self.upkeep[word as usize]
    }

    /// The records that were evicted, and those that found no room.
    pub(super) fn losses(&self) -> [u64; 2] {
        let local = self.backend.local();
        let slot_overflows = if self.state_file.is_some() { local.slots.overflows() } else { 0 };
        [local.counts.evictions(), local.counts.overflows() + slot_overflows]
    }

    /// `None` if no statistics are kept.
    pub fn figures(&self) -> Option<Figures> {
        let stats = self.stats.as_ref()?;
        Some(stats.figures(self.backend.local().counts.census(self.runtime().now()), self.losses()))
    }

    /// Keeps what the API's list needs to know of a banned key, whose text is given.
    pub fn describe_ban(&self, id: KeyId, text: &[u8]) {
        let (Some(stats), local) = (&self.stats, self.backend.local()) else { return };
        stats.label_ban(id.key, Label { id: id.number(), text, is_whole: true }, |key| local.ban_of(key).is_some());
        if self.rules.is_some() {
            super::ban_rule::remember(local, id.key, text);
        }
    }
}
