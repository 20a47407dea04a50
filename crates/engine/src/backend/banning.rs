//! Starting and ending bans, here and in the store. An operation that takes `done` calls it once: at once, or when the
//! store has answered.

use std::collections::HashSet;
use std::rc::Rc;

use ipnet::IpNet;
use limit_traffic_core::internal::{Ban, BanPolicy, History};
use limit_traffic_core::{Key, Nanos};
use limit_traffic_redis::{BanChange, Digest};

use super::bans::{self, List, SharedBans};
use super::dispatch::Backend;
use super::key::KeyId;
use super::operations::Failure;

/// Cells that one step of a listing reads.
const CELLS_AT_ONCE: usize = 1 << 12;

/// As long as a lifted ban is remembered for a store that is away.
const EMPTY_HISTORY_LIFE: Nanos = Nanos::from_secs(3600);

impl Backend {
    /// Counts a refusal toward `ban`. If that earns it at once, returns whether it is new. Refusals on
    /// other machines may earn it a moment later, which `on_later_ban` is told.
    pub fn strike(
        &self,
        id: KeyId,
        policy: &BanPolicy,
        ban: Ban,
        on_later_ban: impl FnOnce() + 'static,
    ) -> Option<bool> {
        let (handle, shared) = (self.local().ban_handle(id.key), self.list(List::Keys).zip(id.digest));
        if !policy.strike(handle) {
            if let Some((bans, digest)) = shared {
                bans.strike(digest, ban, on_later_ban);
            }
            return None;
        }
        let is_new = ban.start(handle).ok()?;
        if let Some((bans, digest)) = shared.filter(|_| is_new) {
            bans.change(digest, BanChange::Start(ban), Nanos::ZERO, |_| {});
        }
        Some(is_new)
    }

    /// The bans that the key has earned, in a zone whose bans grow.
    pub fn history(&self, key: Key) -> Option<History> {
        History::of(self.local().ban_handle(bans::history_key(key)))
    }

    pub fn set_history(&self, id: KeyId, history: History) {
        history.write(self.local().ban_handle(bans::history_key(id.key)));
        self.share(List::Histories, id.digest, BanChange::Impose(bans::as_ban(history)), Nanos::ZERO, drop);
    }

    /// Bans the key, in place of any ban that it has. Returns whether it had none.
    pub fn ban(&self, id: KeyId, ban: Ban, done: impl FnOnce(Result<(), Failure>) + 'static) -> Result<bool, Failure> {
        let remaining = self.local().ban_remaining(id.key);
        let is_new = ban.impose(self.local().ban_handle(id.key)).map_err(|_| Failure::Full)?;
        self.share(List::Keys, id.digest, BanChange::Impose(ban), remaining, done);
        Ok(is_new)
    }

    /// Ends the key's ban, and forgets its earlier ones.
    pub fn lift_ban(&self, id: KeyId, done: impl FnOnce(Result<(), Failure>) + 'static) {
        // An empty history is written, and not removed, so that one that was evicted is never taken for forgotten.
        if self.history(id.key).is_some() || self.list(List::Histories).is_some() {
            self.set_history(id, History { bans: 0, ends_in: EMPTY_HISTORY_LIFE });
        }
        let remaining = self.local().ban_remaining(id.key);
        Ban::lift(self.local().ban_handle(id.key));
        self.share(List::Keys, id.digest, BanChange::Lift { remaining }, remaining, done);
    }

    /// The name of a network's ban. `None` if the store cannot hold such a network.
    pub fn identify_network(&self, network: IpNet) -> Option<KeyId> {
        let digest = if self.stored().is_some() { Some(bans::digest_of(network)?) } else { None };
        Some(KeyId { key: self.local().network_bans()?.key(network), digest })
    }

    /// Does as [`ban`](Self::ban) for a network, whose `id` is given too.
    pub fn ban_network(
        &self,
        (network, id): (IpNet, KeyId),
        ban: Ban,
        done: impl FnOnce(Result<(), Failure>) + 'static,
    ) -> Result<bool, Failure> {
        let remaining = self.local().ban_remaining(id.key);
        let is_new =
            self.local().network_bans().and_then(|bans| bans.impose(network, ban).ok()).ok_or(Failure::Full)?;
        self.share(List::Networks, id.digest, BanChange::Impose(ban), remaining, done);
        Ok(is_new)
    }

    pub fn lift_network_ban(&self, id: KeyId, done: impl FnOnce(Result<(), Failure>) + 'static) {
        let remaining = self.local().ban_remaining(id.key);
        self.local().network_bans().inspect(|bans| bans.lift(id.key));
        self.share(List::Networks, id.digest, BanChange::Lift { remaining }, remaining, done);
    }

    /// The network, if `id` is what a list shows for the ban of one.
    pub fn network_named(&self, id: KeyId) -> Option<IpNet> {
        let key = self.list(List::Networks).zip(id.digest).map_or(id.key, |(bans, digest)| bans.key_of(digest));
        self.local().network_bans()?.network(key)
    }

    fn share(
        &self,
        list: List,
        digest: Option<Digest>,
        change: BanChange,
        remaining: Nanos,
        done: impl FnOnce(Result<(), Failure>) + 'static,
    ) {
        match self.list(list).zip(digest) {
            Some((bans, digest)) => {
                bans.change(digest, change, remaining, |made| done(made.then_some(()).ok_or(Failure::OnlyHere)))
            }
            None => done(Ok(())),
        }
    }

    /// Makes sure that this machine has the bans that others have made.
    pub fn refresh_bans(&self, done: impl FnOnce(Result<(), Failure>) + 'static) {
        catch_up_with(self.lists_of_bans().cloned().collect(), Box::new(done));
    }

    /// The bans that this machine enforces, in portions that each take well under a millisecond to find.
    pub fn bans_in_force(&self) -> Box<dyn Iterator<Item = Vec<(KeyId, Ban)>> + '_> {
        let local = self.local();
        let portions = |count: usize| (0..count).step_by(CELLS_AT_ONCE).map(|from| from..from + CELLS_AT_ONCE);
        if self.stored().is_none() {
            let cells = if Ban::may_exist(&local.counts, local.runtime.now()) { local.counts.cells() } else { 0 };
            let identify = |(key, ban)| (KeyId { key, digest: None }, ban);
            let list = move |cells| Ban::list(&local.counts, cells, local.runtime.now()).map(identify).collect();
            return Box::new(portions(cells).map(list));
        }
        let mut seen = HashSet::new();
        let all = self.lists_of_bans().flat_map(move |bans| portions(bans.used_places()).map(move |it| (bans, it)));
        Box::new(all.map(move |(bans, places)| {
            let keys = bans.known_keys(places).map(|(_, key, digest)| KeyId { key, digest: Some(digest) });
            keys.filter_map(|id| Some((id, local.any_ban_of(id.key).filter(|_| seen.insert(id.key))?))).collect()
        }))
    }

    fn lists_of_bans(&self) -> impl Iterator<Item = &Rc<SharedBans>> {
        self.lists().iter().filter(|bans| bans.list != List::Histories)
    }
}

fn catch_up_with(mut lists: Vec<Rc<SharedBans>>, done: Box<dyn FnOnce(Result<(), Failure>)>) {
    let Some(bans) = lists.pop() else { return done(Ok(())) };
    let go_on = |is_answered| if is_answered { catch_up_with(lists, done) } else { done(Err(Failure::Unanswered)) };
    bans::catch_up(&bans, Box::new(go_on));
}
