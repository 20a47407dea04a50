//! Counters in the zone's own shared memory.

use std::rc::Rc;

use limit_traffic_core::internal::{Ban, Ledger, Limit, NetworkBans, NetworkFilter};
use limit_traffic_core::{Clock, Key, KeyHandle, Limiter, Nanos, Outcome, Receipt, Table};

use crate::runtime::Runtime;

pub struct Local {
    /// Rates, quotas and bans: in the state file if there is one, or else in nginx's memory.
    pub counts: Table,
    /// Conn slots: always in nginx's memory, so that they end with the processes that hold them.
    pub slots: Table,
    /// Which worker holds which conn slot.
    pub ledger: Option<Ledger>,
    /// It belongs to `counts`. Only a zone whose key is an address has one.
    pub network_filter: Option<NetworkFilter>,
    pub runtime: Rc<dyn Runtime>,
}

impl Local {
    pub fn table_of(&self, limit: &Limit) -> &Table {
        if matches!(limit, Limit::Concurrency(_)) { &self.slots } else { &self.counts }
    }

    /// The key's records under `limit`.
    pub fn handle(&self, key: Key, limit: &Limit) -> KeyHandle<'_> {
        KeyHandle { table: self.table_of(limit), key, clock: &*self.runtime }
    }

    /// Bans lie with the counts, also for a conn limit whose slots do not.
    pub fn ban_handle(&self, key: Key) -> KeyHandle<'_> {
        KeyHandle { table: &self.counts, key, clock: &*self.runtime }
    }

    pub fn ban_of(&self, key: Key) -> Option<Ban> {
        Ban::of(self.ban_handle(key))
    }

    /// `None` unless the zone's key is an address.
    pub fn network_bans(&self) -> Option<NetworkBans<'_>> {
        self.network_filter.as_ref().map(|filter| NetworkBans::of(&self.counts, filter, &*self.runtime))
    }

    /// The ban with this key, which may be a network's.
    pub(super) fn any_ban_of(&self, key: Key) -> Option<Ban> {
        self.network_bans().map_or_else(|| self.ban_of(key), |bans| bans.ban_of(key))
    }

    /// How long the ban with this key has left, if there is one.
    pub(super) fn ban_remaining(&self, key: Key) -> Nanos {
        self.any_ban_of(key).map_or(Nanos::ZERO, |ban| ban.ends_in)
    }

    /// What `commit` would say now.
    pub(super) fn look(&self, key: Key, limit: &Limit, cost: u64, clock: &dyn Clock) -> Outcome {
        limit.check(KeyHandle { table: self.table_of(limit), key, clock }, cost)
    }

    #[inline(always)]
    pub(super) fn commit(&self, key: Key, limit: &Limit, cost: u64, clock: &dyn Clock) -> Outcome {
        let handle = KeyHandle { table: self.table_of(limit), key, clock };
        match (limit, &self.ledger) {
            (Limit::Concurrency(limit), Some(ledger)) => ledger.take_slot(limit, handle),
            _ => limit.commit(handle, cost),
        }
    }

    /// Gives back what `commit` charged.
    pub(super) fn undo(&self, key: Key, limit: &Limit, receipt: Receipt) {
        match (limit, &self.ledger) {
            _ if receipt.is_empty() => {}
            (Limit::Concurrency(_), Some(ledger)) => ledger.release(self.handle(key, limit), receipt),
            _ => limit.undo(self.handle(key, limit), receipt),
        }
    }
}
