//! Counters in a store. Every answer is cached in the zone, which is where `on_error=local` starts from.

use std::rc::Rc;

use limit_traffic_config::Word;
use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Admission, Key, KeyHandle, Receipt};
use limit_traffic_redis::{Action, Answer, Digest, Name, Op};

use super::local::Local;
use crate::store::Store;

pub struct Stored {
    pub zone: Word,
    pub local: Local,
    pub store: Rc<Store>,
}

impl Stored {
    /// A key is made from its digest, which is all that other machines tell of it.
    pub fn key_of(&self, digest: Digest) -> Key {
        self.local.counts.key(&digest.0)
    }

    pub fn counter(self: &Rc<Self>, digest: Digest, limit: Limit) -> Counter {
        Counter { stored: Rc::clone(self), digest, limit }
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

    /// If the store fails the action is lost: it is never sent twice.
    pub fn send(&self, action: Action) {
        self.stored.store.client().apply(&[self.op(action)], self.caching());
    }

    /// The same, for an action that may be sent a moment later.
    pub fn send_as_chore(&self, action: Action) {
        self.stored.store.client().add_chore(self.op(action), self.caching());
    }

    fn caching(&self) -> crate::store_client::OnAnswers {
        let counter = self.clone();
        Box::new(move |answers| answers.into_iter().flatten().for_each(|answer| counter.cache(answer)))
    }

    pub fn refund(&self, receipt: Receipt) {
        if !receipt.is_empty() {
            self.send(Action::Refund(receipt));
        }
    }

    /// Charges or refunds the difference from the true `cost`.
    pub fn settle(&self, receipt: Receipt, cost: u64) {
        match cost.checked_sub(receipt.units) {
            Some(0) => {}
            Some(more) => self.send(Action::Surcharge(more)),
            None => self.refund(Receipt { units: receipt.units - cost, ..receipt }),
        }
    }
}
