//! What the API asks of a backend. Each operation calls `done` once: at once, or when the store has answered.

use std::collections::HashSet;

use limit_traffic_core::internal::{Ban, Lease, Limit};
use limit_traffic_core::{Limiter, Usage};
use limit_traffic_redis::{Action, Answer, BanChange};

use super::bans;
use super::dispatch::Backend;
use super::key::KeyId;

/// Slots that one step of a listing reads.
const SLOTS_AT_ONCE: usize = 1 << 12;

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

    /// Has the store, if there is one, do `action` to each limit.
    fn apply(&self, id: KeyId, limits: &[Limit], action: Action, done: impl FnOnce(Option<&[Answer]>) + 'static) {
        let Some((stored, digest)) = self.stored().zip(id.digest).filter(|_| !limits.is_empty()) else {
            return done(Some(&[]));
        };
        let ops: Vec<_> = limits.iter().map(|limit| stored.counter(digest, *limit).op(action)).collect();
        stored.store.client().apply(&ops, Box::new(done));
    }

    /// Bans the key, in place of any ban that it has. Returns whether it had none.
    pub fn ban(&self, id: KeyId, ban: Ban, done: impl FnOnce(Result<(), Failure>) + 'static) -> Result<bool, Failure> {
        let remaining = self.local().ban_remaining(id.key);
        let is_new = ban.impose(self.local().ban_handle(id.key)).map_err(|_| Failure::Full)?;
        self.share_ban(id, BanChange::Impose(ban), remaining, done);
        Ok(is_new)
    }

    pub fn lift_ban(&self, id: KeyId, done: impl FnOnce(Result<(), Failure>) + 'static) {
        let remaining = self.local().ban_remaining(id.key);
        Ban::lift(self.local().ban_handle(id.key));
        self.share_ban(id, BanChange::Lift { remaining }, remaining, done);
    }

    fn share_ban(
        &self,
        id: KeyId,
        change: BanChange,
        remaining: limit_traffic_core::Nanos,
        done: impl FnOnce(Result<(), Failure>) + 'static,
    ) {
        match self.bans().zip(id.digest) {
            Some((bans, digest)) => {
                bans.change(digest, change, remaining, |made| done(made.then_some(()).ok_or(Failure::OnlyHere)))
            }
            None => done(Ok(())),
        }
    }

    /// Makes sure that this machine has the bans that others have made.
    pub fn refresh_bans(&self, done: impl FnOnce(Result<(), Failure>) + 'static) {
        match self.bans() {
            Some(bans) => {
                bans::catch_up(bans, Box::new(|answered| done(answered.then_some(()).ok_or(Failure::Unanswered))))
            }
            None => done(Ok(())),
        }
    }

    /// The bans that this machine enforces, in portions that each take well under a millisecond to find.
    pub fn bans_in_force(&self) -> Box<dyn Iterator<Item = Vec<(KeyId, Ban)>> + '_> {
        let local = self.local();
        let portions = |count: usize| (0..count).step_by(SLOTS_AT_ONCE).map(|from| from..from + SLOTS_AT_ONCE);
        let Some(bans) = self.bans() else {
            let slots = if Ban::may_exist(&local.counts, local.runtime.now()) { local.counts.slots() } else { 0 };
            let identify = |(key, ban)| (KeyId { key, digest: None }, ban);
            let list = move |slots| Ban::list(&local.counts, slots, local.runtime.now()).map(identify).collect();
            return Box::new(portions(slots).map(list));
        };
        let mut seen = HashSet::new();
        Box::new(portions(bans.used_places()).map(move |places| {
            let keys = bans.known_keys(places).map(|(_, key, digest)| KeyId { key, digest: Some(digest) });
            keys.filter_map(|id| Some((id, local.ban_of(id.key).filter(|_| seen.insert(id.key))?))).collect()
        }))
    }
}
