//! Receipts, by which a change to a quota is made exactly once even if its reply is lost.
//!
//! A call that changes a quota leaves a receipt in the store. If the reply comes, a later call deletes that. If not,
//! a [`Correction`] reads it, and makes up or takes back what the call did. `lua/receipts.lua` has the store's side.

use std::collections::HashMap;
use std::time::Duration;

use limit_traffic_core::Nanos;
use redis::cluster_routing::Slot as HashSlot;

/// A refund or surcharge whose sender may still hear of it must be this old before another process corrects it.
pub const CORRECT_AFTER: Nanos = Nanos::from_secs(2);
/// The receipt of one that took longer is kept, since such a correction may be on its way.
pub(crate) const SURELY_UNCORRECTED: Duration = Duration::from_secs(1);

/// The longest outage after which the store still knows whether a call ran.
const LIFE: Nanos = Nanos::from_secs(86_400);
/// In a cluster only a call to the same hash slot can delete a receipt, so each worker leaves one in each.
const LIFE_IN_CLUSTER: Nanos = Nanos::from_secs(3600);
/// Lua can pass only so many arguments on.
const MOST_DELETED_AT_ONCE: usize = 1024;

/// Names one op in the receipt of its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The call's number. Each process counts on from a random one.
    pub call: u64,
    /// How many ops came before it in the call.
    pub position: u16,
}

/// A job got no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unanswered {
    /// It surely did not run.
    NotRun,
    /// It may have run. This is the trace of its first op.
    MayHaveRun(Trace),
}

impl Unanswered {
    /// The trace of the job's op with this index, if that may have run.
    pub fn trace(self, index: usize) -> Option<Trace> {
        let Self::MayHaveRun(first) = self else { return None };
        Some(Trace { position: first.position + index as u16, ..first })
    }
}

/// What an op on a quota should have done. Sending it again changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Correction {
    /// The op. For a change that was never sent, any trace will do that no other op has.
    pub trace: Trace,
    /// Whether it should have run. If not, it was a commit, and what it charged is taken back.
    pub is_wanted: bool,
    /// The units that it adds, or below zero takes off.
    pub amount: i64,
    /// Until the window that it is meant for ends.
    pub ends_in: Nanos,
    /// The request's entry in a log; or for a refund the store's mark of the window, if that is known. Otherwise 0.
    pub mark: u64,
}

/// One process's receipts that are no longer needed.
pub(crate) struct Receipts {
    is_cluster: bool,
    /// By the hash slot that they lie in. A store that is no cluster has just one.
    confirmed: HashMap<Option<HashSlot>, Vec<Vec<u8>>>,
}

impl Receipts {
    pub fn new(is_cluster: bool) -> Self {
        Self { is_cluster, confirmed: HashMap::new() }
    }

    /// The arguments that `limits.lua` takes after its input, for a call that leaves a receipt under `key`.
    pub fn arguments(&mut self, key: Option<&[u8]>) -> Vec<Vec<u8>> {
        let life = if self.is_cluster { LIFE_IN_CLUSTER } else { LIFE };
        let mut arguments = vec![key.unwrap_or_default().into(), life.millis().to_string().into_bytes()];
        let hash_slot = key.map(|key| self.hash_slot_of(key));
        if let Some(confirmed) = hash_slot.and_then(|it| self.confirmed.get_mut(&it)) {
            arguments.extend(confirmed.drain(confirmed.len().saturating_sub(MOST_DELETED_AT_ONCE)..));
        }
        arguments
    }

    /// Has a later call delete the receipt.
    pub fn confirm(&mut self, key: Vec<u8>) {
        self.confirmed.entry(self.hash_slot_of(&key)).or_default().push(key);
    }

    fn hash_slot_of(&self, key: &[u8]) -> Option<HashSlot> {
        self.is_cluster.then(|| HashSlot::for_key(key))
    }
}
