//! What lets a machine decide for a store without asking it: units taken ahead, and recent refusals.

use crate::internal::Limit;
use crate::{Account, Algorithm, Limiter, Meaning, Nanos, Outcome, Record, Retry, Ruling};

const LEASE: u64 = Meaning::named("lease").bits();
const HOLD: u64 = Meaning::named("hold").bits();
/// After this the store is asked again, so that resets and refunds made elsewhere show.
const LONGEST_HOLD: Nanos = Nanos::SECOND;

/// A key's units that the store has already charged, for any worker to spend.
#[derive(Clone, Copy)]
pub struct Lease<'a> {
    account: Account<'a>,
    meaning: Meaning,
}

impl<'a> Lease<'a> {
    /// The key's lease under `limit`.
    #[inline]
    pub fn of(account: Account<'a>, limit: &Limit) -> Self {
        Self { account, meaning: limit.meaning().with(LEASE) }
    }

    /// Adds units that may be spent before `end`. False if they could not be kept.
    pub fn deposit(self, units: u64, end: Nanos) -> bool {
        let Account { table, key, clock } = self.account;
        let (end, mut is_in_time) = (end.floor(), false);
        let add = |record: Record| {
            // Read after the record, which may already be the next window's.
            let now = clock.now();
            let kept = if record.is_live(now) { record } else { Record::EMPTY };
            is_in_time = end > now;
            is_in_time.then(|| Record::new(end.max(kept.expiry()), kept.count().saturating_add(units)))
        };
        table.update(key, self.meaning, clock.now(), add).is_ok() && is_in_time
    }

    /// Spends `cost` units if there are that many, and at least one. Returns the lease as it was.
    #[inline]
    pub fn spend(self, cost: u64) -> Option<Record> {
        let mut before = None;
        self.change(|record| {
            before = (record.count() >= cost.max(1)).then_some(record);
            before.map(|record| record.count() - cost)
        });
        before
    }

    /// Takes out up to `most` units, but leaves `keep`. Returns how many.
    pub fn withdraw(self, most: u64, keep: u64) -> u64 {
        self.take(|record| record.count().saturating_sub(keep).min(most))
    }

    /// Takes out all units, unless a deposit with a later end than `end` has been made. Returns how many.
    pub fn withdraw_as_latest(self, end: Nanos) -> u64 {
        self.take(|record| if record.expiry() <= end { record.count() } else { 0 })
    }

    fn take(self, how_many: impl Fn(Record) -> u64) -> u64 {
        let mut taken = 0;
        self.change(|record| {
            taken = how_many(record);
            (taken > 0).then(|| record.count() - taken)
        });
        taken
    }

    /// `change` sees an ended or vanished lease as empty, and its last call is the one that took effect.
    #[inline]
    fn change(self, mut change: impl FnMut(Record) -> Option<u64>) {
        let Account { table, key, clock } = self.account;
        let now = clock.now();
        // Units are only taken out, which needs no room.
        let _ = table.update(key, self.meaning, now, |record| {
            let record = if record.is_live(now) { record } else { Record::EMPTY };
            Some(record.with_count(change(record)?))
        });
    }
}

/// While a hold lasts, the [mirrored](Limit::mirror) records are trusted to refuse.
impl Limit {
    /// Notes that the store has refused the key.
    pub fn hold(&self, account: Account<'_>, retry: Retry) {
        let retry = match retry {
            Retry::Unknown => return,
            Retry::After(retry) => retry,
            Retry::Never => LONGEST_HOLD,
        };
        let now = account.clock.now();
        let end = (now + retry.min(LONGEST_HOLD)).floor();
        let hold = Record::new(end, (now + retry - end).ceil_millis());
        // Without room for it, the store is asked again.
        let _ = account.table.update(account.key, self.meaning().with(HOLD), now, |_| Some(hold));
    }

    /// The refusal that the store would give, if it gave one a moment ago.
    pub fn held(&self, account: Account<'_>, cost: u64) -> Option<Outcome> {
        let hold = account.table.read(account.key, self.meaning().with(HOLD));
        let now = hold.is_live(account.clock.recent()).then(|| account.clock.now()).filter(|now| hold.is_live(*now))?;
        let mut outcome = self.check(account, cost);
        // A mirrored log has the right length, but not the right moments.
        if let (Self::Quota(quota), Ruling::Refuse(Retry::After(_))) = (self, outcome.ruling)
            && quota.algorithm() == Algorithm::Log
        {
            outcome.usage.ends_in = hold.expiry() + Nanos::from_millis(hold.count()) - now;
            outcome.ruling = Ruling::Refuse(Retry::After(outcome.usage.ends_in));
        }
        matches!(outcome.ruling, Ruling::Refuse(_)).then_some(outcome)
    }
}
