//! Changing the bans that machines share, and copying in what the store says of them.

use std::io;
use std::ops::Range;
use std::rc::Rc;

use limit_traffic_config::Word;
use limit_traffic_core::internal::{Ban, BanPolicy, Limit};
use limit_traffic_core::{Algorithm, Key, KeyHandle, Nanos, Period, Quota};
use limit_traffic_redis::{Action, Answer, BanChange, BanWrite, BansWritten, Digest, Op, Unanswered};

use super::list::List;
use super::state::{BanState, Sweep};
use super::unconfirmed::Unconfirmed;
use crate::backend::stored::Stored;

pub struct SharedBans {
    pub stored: Rc<Stored>,
    pub list: List,
    /// The list's name in the store.
    pub(super) name: Word,
    pub(super) state: BanState,
    policy: Option<BanPolicy>,
}

impl SharedBans {
    /// `reused` had the same memory before a reload.
    pub fn new(stored: Rc<Stored>, list: List, policy: Option<BanPolicy>, reused: Option<&Self>) -> io::Result<Self> {
        let state = reused.map_or_else(|| BanState::new(stored.local.counts.cells()), |old| Ok(old.state.clone()))?;
        let (name, policy) = (list.name(&stored.zone), policy.filter(|_| list == List::Keys));
        Ok(Self { stored, list, name, state, policy })
    }

    pub fn key_of(&self, digest: Digest) -> Key {
        self.list.key_of(&self.stored, digest)
    }

    pub(super) fn handle(&self, digest: Digest) -> KeyHandle<'_> {
        self.stored.local.ban_handle(self.key_of(digest))
    }

    /// Has every ban sent again, since the store may have lost its data.
    pub fn doubt_store(&self) {
        self.state.want(Sweep::All);
    }

    /// Tells the other machines of a change that has been made here to a ban that had `remaining` to
    /// run. The callback learns whether the store took it; if not, it is sent again later.
    pub fn change(
        self: &Rc<Self>,
        digest: Digest,
        change: BanChange,
        remaining: Nanos,
        done: impl FnOnce(bool) + 'static,
    ) {
        let unconfirmed = Unconfirmed::note(self.handle(digest), self.list, change, remaining);
        self.remember(digest);
        if let Some(forget) = self.strikes(digest, Action::Reset) {
            self.stored.store.client().apply(&[forget], Box::new(|_| {}));
        }
        self.write(vec![(BanWrite { digest, change, age: Nanos::ZERO }, Some(unconfirmed))], done);
    }

    pub(super) fn write(
        self: &Rc<Self>,
        writes: Vec<(BanWrite, Option<Unconfirmed>)>,
        done: impl FnOnce(bool) + 'static,
    ) {
        let (bans, sent): (_, Vec<_>) = (Rc::clone(self), writes.iter().map(|(write, _)| *write).collect());
        let take_reply = move |written: Option<BansWritten>| {
            let Some(written) = written else {
                bans.state.want(Sweep::Unconfirmed);
                return done(false);
            };
            bans.state.note_written(written.cursor);
            for ((write, unconfirmed), ban) in writes.into_iter().zip(written.bans) {
                let handle = bans.handle(write.digest);
                // Older news of the key is passed over only if this reply is adopted in its place.
                let Some(latest) = unconfirmed.filter(|change| Unconfirmed::of(handle) == Some(*change)) else {
                    continue;
                };
                bans.state.confirmed.note(handle.key, written.cursor);
                if latest.confirm(handle) {
                    bans.adopt(write.digest, ban);
                }
            }
            // What the store said of these keys while they were unconfirmed was passed over.
            bans.state.rewind(written.cursor);
            done(true);
        };
        self.stored.store.client().write_bans(&self.name, &sent, Box::new(take_reply));
    }

    /// Makes the key's ban what the store says, unless the store has yet to hear of a change made here.
    pub(super) fn adopt(&self, digest: Digest, ban: Option<Ban>) {
        let handle = self.handle(digest);
        match ban {
            _ if Unconfirmed::of(handle).is_some() => {}
            Some(ban) => {
                self.list.write(&self.stored, digest, ban);
                self.remember(digest);
            }
            None => self.list.erase(&self.stored, handle.key),
        }
    }

    fn remember(&self, digest: Digest) {
        let local = &self.stored.local;
        let is_needed = |key| {
            let handle = local.ban_handle(key);
            self.list.read(local, key).is_some() || Unconfirmed::of(handle).is_some()
        };
        let key_of = |bits: u128| self.key_of(Digest(bits.to_be_bytes()));
        self.state.digests.insert(u128::from_be_bytes(digest.0), key_of, is_needed);
    }

    pub fn used_places(&self) -> usize {
        self.state.digests.used_places()
    }

    /// The keys in some places of the set of digests, each with its place. Not all of them are banned.
    pub fn known_keys(&self, places: Range<usize>) -> impl Iterator<Item = (usize, Key, Digest)> {
        let digests = self.state.digests.in_places(places).map(|(place, bits)| (place, Digest(bits.to_be_bytes())));
        digests.map(|(place, digest)| (place, self.key_of(digest), digest))
    }

    /// Brings over the bans of the zone whose memory this one replaces.
    pub fn copy_from(&self, old: &Self) {
        for (_, _, digest) in old.known_keys(0..usize::MAX) {
            let (from, to) = (old.handle(digest), self.handle(digest));
            let (ban, unconfirmed) = (self.list.read(&old.stored.local, from.key), Unconfirmed::of(from));
            ban.inspect(|ban| self.list.write(&self.stored, digest, *ban));
            unconfirmed.inspect(|unconfirmed| unconfirmed.write(to, self.list));
            if ban.is_some() || unconfirmed.is_some() {
                self.remember(digest);
            }
        }
    }

    /// Ends all bans on this machine alone.
    pub fn forget_all(&self) {
        for handle in self.known_keys(0..usize::MAX).map(|(_, key, _)| self.stored.local.ban_handle(key)) {
            self.list.erase(&self.stored, handle.key);
            Unconfirmed::of(handle).map(|unconfirmed| unconfirmed.confirm(handle));
        }
    }

    /// Counts a refusal together with the other machines', and starts `ban` if that earns it.
    pub fn strike(self: &Rc<Self>, digest: Digest, ban: Ban, on_ban: impl FnOnce() + 'static) {
        let Some((op, policy)) = self.strikes(digest, Action::Surcharge(1)).zip(self.policy) else { return };
        let bans = Rc::clone(self);
        let take_answer = move |answers: Result<&[Answer], Unanswered>| {
            let is_earned = answers.into_iter().flatten().any(|answer| answer.outcome.usage.count + 1 >= policy.after);
            if is_earned && ban.start(bans.handle(digest)) == Ok(true) {
                on_ban();
                bans.change(digest, BanChange::Start(ban), Nanos::ZERO, |_| {});
            }
        };
        self.stored.store.client().apply(&[op], Box::new(take_answer));
    }

    /// Refusals are counted as a fixed window is.
    fn strikes(&self, digest: Digest, action: Action) -> Option<Op> {
        let policy = self.policy?;
        let limit = Limit::Quota(Quota::new(policy.after, Period::new(policy.within)?, Algorithm::Fixed)?);
        let mut op = self.stored.counter(digest, limit).op(action);
        op.name.tag = BanPolicy::STRIKES;
        Some(op)
    }
}
