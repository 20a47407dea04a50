//! A record in the zone for each change of a ban that the store has yet to confirm. So the change
//! outlives an outage, a reload and the worker that made it.
//!
//! What the change was shows in the key's ban. The record's count is twice the milliseconds from the
//! change to the record's expiry, plus one if the change replaces a running ban.

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{KeyHandle, Nanos, Record, RecordTag};
use limit_traffic_redis::{BanChange, BanWrite, Digest};

use super::list::List;

const TAG: RecordTag = RecordTag::named("unconfirmed ban change");
/// For lifting a ban that this machine has not heard of, or that is about to end.
const SHORTEST_LIFE: Nanos = Nanos::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Unconfirmed(Record);

impl Unconfirmed {
    /// Notes a change to a ban that had `remaining` to run. Without room for the record, the change
    /// is sent only once.
    pub fn note(handle: KeyHandle<'_>, list: List, change: BanChange, remaining: Nanos) -> Self {
        let life = match change {
            BanChange::Start(ban) | BanChange::Restore { ban, .. } => ban.ends_in,
            BanChange::Impose(ban) => ban.ends_in.max(remaining).max(SHORTEST_LIFE),
            BanChange::Lift { .. } => remaining.max(SHORTEST_LIFE),
        };
        let (now, old) = (handle.clock.now(), Self::of(handle));
        // A ban that is earned after an unconfirmed lift must replace the one that was lifted.
        let replaces =
            matches!(change, BanChange::Impose(_) | BanChange::Lift { .. }) || old.is_some_and(Self::replaces);
        // Each change has a later expiry, so that the answer to an earlier one never confirms it.
        let expiry = (now + life).max(old.map_or(Nanos::ZERO, |old| old.0.expiry() + Nanos::MILLISECOND));
        let noted = Self(Record::new(expiry, 2 * (expiry - now).millis() + u64::from(replaces)));
        noted.write(handle, list);
        noted
    }

    /// An operator's change is never evicted. Earned bans and their histories come in floods, which must not fill
    /// the zone for good.
    pub fn write(self, KeyHandle { table, key, clock }: KeyHandle<'_>, list: List) {
        let _ = match self.replaces() && list != List::Histories {
            true => table.update_pinned(key, TAG, clock.now(), |_| Some(self.0)),
            false => table.update(key, TAG, clock.now(), |_| Some(self.0)),
        };
    }

    pub fn of(handle: KeyHandle<'_>) -> Option<Self> {
        Some(Self(handle.table.read(handle.key, TAG))).filter(|found| found.0.is_live(handle.clock.now()))
    }

    fn replaces(self) -> bool {
        self.0.count() % 2 == 1
    }

    /// The change as it is to be sent again now, when the entry is `ban`. `None` for an earned ban that has ended, or a history that is gone.
    pub fn resend(self, handle: KeyHandle<'_>, list: List, digest: Digest, ban: Option<Ban>) -> Option<BanWrite> {
        let left = self.0.expiry() - handle.clock.now();
        let change = match (ban, self.replaces()) {
            (Some(ban), false) => BanChange::Start(ban),
            (Some(ban), true) => BanChange::Impose(ban),
            (None, true) if list != List::Histories => BanChange::Lift { remaining: left },
            (None, _) => return None,
        };
        let age = (Nanos::from_millis(self.0.count() / 2) - left).max(Nanos::MILLISECOND);
        Some(BanWrite { digest, change, age })
    }

    /// Removes the record. False if the key has been changed again, or there was no room for it.
    pub fn confirm(self, handle: KeyHandle<'_>) -> bool {
        let mut is_latest = false;
        // Removing needs no room.
        let _ = handle.table.update(handle.key, TAG, handle.clock.now(), |record| {
            is_latest = record == self.0;
            is_latest.then_some(Record::EMPTY)
        });
        is_latest
    }
}
