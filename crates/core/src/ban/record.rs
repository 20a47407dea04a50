//! A key's ban, and the refusals that lead to it.
//!
//! A ban is a record that expires with it. Its count is how many milliseconds longer the limit that
//! caused it will refuse, so that `Retry-After` is right without a look at the limiter.

use std::ops::Range;

use crate::table::Class;
use crate::{Clock, Full, Key, KeyHandle, Nanos, Record, RecordTag, Table};

pub(super) const BAN: RecordTag = RecordTag::named("ban");
const STRIKES: RecordTag = BanPolicy::STRIKES;

/// When refusals lead to a ban.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BanPolicy {
    /// How long a first ban lasts.
    pub duration: Nanos,
    /// This many refusals start one,
    pub after: u64,
    /// if they come within this time of the first.
    pub within: Nanos,
}

impl BanPolicy {
    /// The tag of a key's count of refusals.
    pub const STRIKES: RecordTag = RecordTag::named("strikes");

    /// Counts a refusal, and tells whether it is the one that earns a ban.
    pub fn strike(&self, handle: KeyHandle<'_>) -> bool {
        let now = handle.clock.now();
        let mut earned = false;
        let counted = handle.table.update(handle.key, STRIKES, now, |record| {
            let strikes = if record.is_live(now) { record } else { Record::new(now.floor() + self.within, 0) };
            earned = strikes.count() + 1 >= self.after;
            Some(strikes.with_count(if earned { 0 } else { strikes.count() + 1 }))
        });
        earned && counted.is_ok()
    }

    /// Starts the key's count of refusals anew.
    pub fn forget_strikes(handle: KeyHandle<'_>) {
        handle.table.entry(handle.key, STRIKES).clear();
    }
}

/// A ban in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ban {
    /// Until it ends.
    pub ends_in: Nanos,
    /// Until the key could pass, which may be later.
    pub retry: Nanos,
}

impl Ban {
    /// The key's ban. Costs one load while no key has one.
    #[inline(always)]
    pub fn of(handle: KeyHandle<'_>) -> Option<Self> {
        let KeyHandle { table, key, clock } = handle;
        if table.banned_until() > clock.recent() { Self::look_up(table, key, clock) } else { None }
    }

    /// Starts to load the key's ban, which in a large table takes as long as some hundred instructions.
    pub fn prefetch(table: &Table, key: Key) {
        table.prefetch(key, BAN);
    }

    #[inline(never)]
    pub(super) fn look_up(table: &Table, key: Key, clock: &dyn Clock) -> Option<Self> {
        let record = table.read(key, BAN);
        record.is_live(clock.recent()).then(|| Self::from_record(record, clock.now())).flatten()
    }

    fn from_record(record: Record, now: Nanos) -> Option<Self> {
        let ends_in = record.expiry() - now;
        record.is_live(now).then(|| Self { ends_in, retry: ends_in + Nanos::from_millis(record.count()) })
    }

    /// Bans the key, unless it is banned already. True if this call did.
    pub fn start(self, handle: KeyHandle<'_>) -> Result<bool, Full> {
        self.write_for_key(handle, false)
    }

    /// Bans the key, in place of any ban that it has. True if it had none.
    pub fn impose(self, handle: KeyHandle<'_>) -> Result<bool, Full> {
        self.write_for_key(handle, true)
    }

    fn write_for_key(self, handle: KeyHandle<'_>, replace: bool) -> Result<bool, Full> {
        let now = handle.clock.now();
        handle.table.note_ban(Record::new(now.floor() + self.ends_in, 0).expiry());
        self.write(handle, now, replace)
    }

    pub(super) fn write(self, handle: KeyHandle<'_>, now: Nanos, replace: bool) -> Result<bool, Full> {
        let end = Record::new(now.floor() + self.ends_in, 0).expiry();
        // Rounding must not make a ban of ten minutes say 601 s.
        let longer = if self.retry == self.ends_in { Nanos::ZERO } else { now + self.retry - end };
        let ban = Record::new(end, longer.ceil_millis());
        let mut is_new = false;
        handle.table.entry(handle.key, BAN).update(Class::Ban, now, |record| {
            is_new = !record.is_live(now);
            (is_new || replace).then_some(ban)
        })?;
        Ok(is_new)
    }

    /// Ends the key's ban and forgets its refusals.
    pub fn lift(handle: KeyHandle<'_>) {
        BanPolicy::forget_strikes(handle);
        handle.table.entry(handle.key, BAN).clear();
    }

    /// False if the table surely has none, of a key or of a network.
    #[inline]
    pub fn may_exist(table: &Table, now: Nanos) -> bool {
        table.banned_until() > now || table.networks_banned_until() > now
    }

    /// The bans in a range of the table's cells.
    pub fn list(table: &Table, cells: Range<usize>, now: Nanos) -> impl Iterator<Item = (Key, Self)> {
        let cells = if Self::may_exist(table, now) { cells } else { 0..0 };
        let bans = table.live(cells, now).filter(|cell| cell.class() == Class::Ban);
        bans.filter_map(move |cell| Some((cell.fingerprint().key(BAN), Self::from_record(cell.record(), now)?)))
    }
}
