//! A count of requests in progress.

use super::{Account, Limiter, Outcome, Receipt, Retry, Ruling, Standing, Usage};
use crate::key::Fingerprint;
use crate::ledger::NO_LINE;
use crate::table::{Class, Entry};
use crate::{Full, Meaning, Nanos, Record, Table};

pub(crate) const MEANING: Meaning = Meaning::named("concurrency");

/// Limits how many requests are in progress. Each holds one slot, whatever its cost, until its
/// receipt is [undone](Limiter::undo).
#[derive(Clone, Copy, Debug)]
pub struct ConcurrencyLimit {
    max: u64,
    burst: u64,
    unit_delay: Nanos,
}

impl ConcurrencyLimit {
    /// Runs `max` at once. Another `burst` wait `unit_delay` for each `max` that are ahead of them.
    pub fn new(max: u64, burst: u64, unit_delay: Nanos) -> Self {
        Self { max, burst, unit_delay }
    }

    /// How many slots there are.
    pub(crate) fn slots(&self) -> u64 {
        if self.max == 0 { 0 } else { self.max.saturating_add(self.burst) }
    }

    #[inline]
    pub(crate) fn judge(&self, in_progress: u64) -> Ruling {
        if in_progress < self.max {
            Ruling::PASS
        } else if in_progress < self.slots() {
            Ruling::Admit(Nanos(self.unit_delay.0.saturating_mul(in_progress / self.max)))
        } else {
            Ruling::Refuse(Retry::Unknown)
        }
    }

    pub(crate) fn standing(&self, usage: Usage, charged: u64) -> Standing {
        let limit = self.slots();
        Standing { limit, remaining: limit.saturating_sub(usage.count + charged), reset: None, window: None }
    }

    #[inline]
    fn outcome(&self, record: Record) -> Outcome {
        Outcome { usage: Usage { count: record.count(), ..Usage::default() }, ..self.judge(record.count()).into() }
    }

    #[inline(always)]
    fn take_slot(&self, account: Account<'_>) -> Result<Outcome, Full> {
        let Account { table, key, clock } = account;
        let mut entry = table.entry(key, MEANING);
        loop {
            let outcome = self.outcome(entry.record());
            if !outcome.ruling.admits() {
                return Ok(outcome);
            }
            let line = match table.ledger() {
                Some(ledger) => ledger.note(key.fingerprint(MEANING)).map_err(|_| table.note_overflow())?,
                None => NO_LINE,
            };
            let taken = entry.replace(Class::Pinned, Record::held(outcome.usage.count + 1), clock.recent());
            if taken == Ok(true) {
                return Ok(Outcome { receipt: Receipt { units: 1, mark: line }, ..outcome });
            }
            erase(table, line);
            taken?;
        }
    }
}

impl Limiter for ConcurrencyLimit {
    #[inline(always)]
    fn check(&self, account: Account<'_>, _cost: u64) -> Outcome {
        self.outcome(account.table.entry(account.key, MEANING).record())
    }

    #[inline(always)]
    fn commit(&self, account: Account<'_>, _cost: u64) -> Outcome {
        self.take_slot(account).unwrap_or_else(Outcome::from)
    }

    #[inline(always)]
    fn undo(&self, account: Account<'_>, receipt: Receipt) {
        if !receipt.is_empty() {
            release_slot(account.table, account.key.fingerprint(MEANING));
            erase(account.table, receipt.mark);
        }
    }
}

#[inline]
fn erase(table: &Table, line: u64) {
    if let Some(ledger) = table.ledger() {
        ledger.erase(line);
    }
}

#[inline(always)]
pub(crate) fn release_slot(table: &Table, fingerprint: Fingerprint) {
    Entry::find(table, fingerprint).amend(|record| Some(Record::held(record.count().checked_sub(1)?)));
}
