//! Counters in a store. Every answer is cached in the zone, which is where `on_error=local` starts from.

use std::rc::Rc;

use limit_traffic_config::{LogLevel, Word};
use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Admission, Key, KeyHandle};
use limit_traffic_redis::{Action, Answer, Digest, Name, Op};

use super::backlog::{self, ZoneBacklog};
use super::local::Local;
use crate::store::Store;

pub struct Stored {
    pub zone: Word,
    pub local: Local,
    pub store: Rc<Store>,
    /// Only in a zone that may have quotas.
    pub backlog: Option<ZoneBacklog>,
}

impl Stored {
    /// A key is made from its digest, which is all that other machines tell of it.
    pub fn key_of(&self, digest: Digest) -> Key {
        self.local.counts.key(&digest.0)
    }

    pub fn counter(self: &Rc<Self>, digest: Digest, limit: Limit) -> Counter {
        Counter { stored: Rc::clone(self), digest, limit }
    }

    /// Sends the store what it has missed, and warns of what could not be kept for it.
    pub fn keep_up(&self) {
        let (Some(backlog), runtime) = (&self.backlog, &self.local.runtime) else { return };
        backlog::write_back_if_due(backlog, &self.zone, &self.store, runtime);
        if let Some(lost) = backlog.claim_warning(runtime.now()) {
            let (zone, store) = (&self.zone, &self.store.config.name);
            let line = format_args!(
                "the backlog of zone \"{zone}\" is full: store \"{store}\" will never get {lost} charges or refunds; \
                 raise the zone's size"
            );
            runtime.log(LogLevel::Error, line);
        }
    }
}

/// One key's count under one limit.
#[derive(Clone)]
pub struct Counter {
    pub stored: Rc<Stored>,
    pub digest: Digest,
    pub limit: Limit,
}

impl Counter {
    /// The key's records on this machine.
    pub fn handle(&self) -> KeyHandle<'_> {
        self.stored.local.handle(self.stored.key_of(self.digest), &self.limit)
    }

    pub fn op(&self, action: Action) -> Op {
        let name = Name { zone: Rc::clone(&self.stored.zone.0), digest: self.digest, tag: self.limit.tag() };
        Op { name, limit: self.limit, action }
    }

    pub fn cache_usage(&self, Answer { outcome, spare }: &Answer) {
        self.limit.cache_usage(self.handle(), outcome.usage, outcome.receipt.units.saturating_add(*spare));
    }

    /// Caches the usage, and for a moment a refusal.
    pub fn cache(&self, answer: &Answer) {
        self.cache_usage(answer);
        if let (Admission::Refuse(retry), true) = (answer.outcome.ruling, answer.outcome.receipt.is_empty()) {
            self.limit.cache_refusal(self.handle(), retry);
        }
    }
}
