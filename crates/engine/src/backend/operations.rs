//! What the API asks of a backend. Each operation calls `done` once: at once, or when the store has answered.

use limit_traffic_core::internal::{Lease, Limit};
use limit_traffic_core::{Limiter, Usage};
use limit_traffic_redis::{Action, Answer};

use super::dispatch::Backend;
use super::key::KeyId;

/// Why an operation was not done, or not everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The zone has no room for the key.
    Full,
    /// The store did not answer.
    Unanswered,
    /// The change is made here. The store will get it once it answers.
    OnlyHere,
    /// The store did not answer, and may have made the change.
    Unknown,
}

impl Backend {
    /// What the key has used of each limit.
    pub fn usages(&self, id: KeyId, limits: &[Limit], done: impl FnOnce(Result<Vec<Usage>, Failure>) + 'static) {
        if self.stored().is_none() {
            let usage = |limit: &Limit| limit.check(self.local().handle(id.key, limit), 1).usage;
            return done(Ok(limits.iter().map(usage).collect()));
        }
        self.apply(id, limits, Action::Look, |answers| {
            let usages = answers.map(|answers| answers.iter().map(|answer| answer.outcome.usage).collect());
            done(usages.ok_or(Failure::Unanswered));
        });
    }

    /// Forgets what the key has used. Requests in progress keep their slots.
    pub fn reset(&self, id: KeyId, limits: &[Limit], done: impl FnOnce(Result<(), Failure>) + 'static) {
        let counted: Vec<Limit> = limits.iter().copied().filter(|it| !matches!(it, Limit::Concurrency(_))).collect();
        for limit in &counted {
            let handle = self.local().handle(id.key, limit);
            limit.reset(handle);
            Lease::of(handle, limit).withdraw(u64::MAX, 0);
        }
        self.apply(id, &counted, Action::Reset, |answers| done(answers.map(drop).ok_or(Failure::Unknown)));
    }

    /// Charges the key `cost` in each limit, even past it.
    pub fn charge(&self, id: KeyId, limits: &[Limit], cost: u64, done: impl FnOnce(Result<(), Failure>) + 'static) {
        if self.stored().is_none() {
            let charge = |limit: &Limit| limit.surcharge(self.local().handle(id.key, limit), cost);
            return done(limits.iter().try_for_each(charge).map_err(|_| Failure::Full));
        }
        self.apply(id, limits, Action::Surcharge(cost), |answers| done(answers.map(drop).ok_or(Failure::Unknown)));
    }

    /// Takes `units` off what the key has used of each limit, down to nothing.
    pub fn credit(&self, id: KeyId, limits: &[Limit], units: u64, done: impl FnOnce(Result<(), Failure>) + 'static) {
        // With a store this changes the copy, by which a refusal may be cached.
        limits.iter().for_each(|limit| limit.credit(self.local().handle(id.key, limit), units));
        self.apply(id, limits, Action::Credit(units), |answers| done(answers.map(drop).ok_or(Failure::Unknown)));
    }

    /// Has the store, if there is one, do `action` to each limit.
    fn apply(&self, id: KeyId, limits: &[Limit], action: Action, done: impl FnOnce(Option<&[Answer]>) + 'static) {
        let Some((stored, digest)) = self.stored().zip(id.digest).filter(|_| !limits.is_empty()) else {
            return done(Some(&[]));
        };
        let ops: Vec<_> = limits.iter().map(|limit| stored.counter(digest, *limit).op(action)).collect();
        stored.store.client().apply(&ops, Box::new(|answers| done(answers.ok())));
    }
}
