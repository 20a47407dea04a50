//! `log` quotas: the moment at which each admitted request leaves the window.
//!
//! A key has one head record, and admitting a request is one swap of it. The head holds the newest
//! request's moment, its position in a ring, and how many requests the log held when it was written:
//!
//! ```text
//! expiry: the moment, rounded up | count: length 10, position 10, microseconds rounded up by 10
//! ```
//!
//! Each older request is a record of its own, named by its position. It is written before the swap
//! that pushes it out of the head, by whoever attempts that swap. Such records only ever move later,
//! so a slow process that writes one twice does no harm.

use super::single_record::Intent;
use super::{Admission, KeyHandle, Outcome, Quota, Receipt, Usage};
use crate::table::Class;
use crate::{Full, Nanos, Record};

const FIELD_BITS: u32 = 10;
/// Larger than the highest limit.
const RING: u64 = 1 << FIELD_BITS;
const MICROSECOND: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Head {
    newest: Nanos,
    position: u64,
    length: u64,
}

impl Head {
    fn read(record: Record) -> Self {
        let field = |index: u32| (record.count() >> (index * FIELD_BITS)) % RING;
        Self { newest: record.expiry() - Nanos(field(0) * MICROSECOND), position: field(1), length: field(2) }
    }

    fn record(self) -> Record {
        let moment = Record::from_moment(self.newest);
        let fields = (self.length << FIELD_BITS | self.position) << FIELD_BITS | (moment.count() / MICROSECOND);
        if self.length == 0 { Record::EMPTY } else { moment.with_count(fields) }
    }

    /// The position of the request that is `age` places behind the newest.
    fn behind(self, age: u64) -> u64 {
        (self.position + RING - age) % RING
    }
}

struct Log<'a> {
    quota: &'a Quota,
    handle: KeyHandle<'a>,
}

impl Log<'_> {
    fn leaves_at(&self, head: Head, age: u64) -> Nanos {
        match age {
            0 => head.newest,
            _ => self.handle.table.read(self.handle.key, self.quota.tag.with(head.behind(age))).moment(),
        }
    }

    fn keep_until(&self, position: u64, moment: Nanos, now: Nanos) -> Result<(), Full> {
        let entry = self.handle.table.entry(self.handle.key, self.quota.tag.with(position));
        entry.update(Class::Pinned, now, |record| (record.moment() < moment).then(|| Record::from_moment(moment)))
    }

    /// How many requests are still in the window, and when the oldest of them leaves.
    fn in_window(&self, head: Head, now: Nanos) -> (u64, Nanos) {
        if head.newest <= now {
            return (0, now + self.quota.window.length());
        }
        // Ages below `inside` are in the window and those from `outside` on are not. Mostly few have
        // left, so the search starts at the oldest with steps that double.
        let (mut inside, mut outside, mut oldest, mut step) = (1, head.length, head.newest, 1);
        while inside < outside {
            let age = outside.saturating_sub(step).max(inside.midpoint(outside));
            match self.leaves_at(head, age) {
                moment if moment > now => (inside, oldest) = (age + 1, moment),
                _ => (outside, step) = (age, step * 2),
            }
        }
        (inside, oldest)
    }

    #[inline(never)]
    fn decide(&self, intent: Intent) -> Result<Outcome, Full> {
        let KeyHandle { table, key, clock } = self.handle;
        let mut entry = table.entry(key, self.quota.tag);
        loop {
            let (head, now) = (Head::read(entry.record()), clock.now());
            let (count, mut makes_room) = self.in_window(head, now);
            if count > self.quota.limit {
                makes_room = self.leaves_at(head, self.quota.limit.saturating_sub(1));
            }
            let usage = Usage { count, ends_in: makes_room - now, earlier: 0 };
            let outcome = Outcome { usage, ..self.quota.judge(usage, 1).into() };
            if outcome.ruling != Admission::PASS || intent == Intent::Check {
                return Ok(outcome);
            }
            if count > 0 {
                self.keep_until(head.position, head.newest, now)?;
            }
            let newest = Nanos((now + self.quota.window.length()).0.next_multiple_of(MICROSECOND)).max(head.newest);
            let pushed = Head { newest, position: (head.position + 1) % RING, length: count + 1 };
            if entry.replace(Class::Pinned, pushed.record(), now)? {
                return Ok(Outcome { receipt: Receipt { units: 1, mark: newest.0 }, ..outcome });
            }
        }
    }

    /// The log without the request that leaves at `moment`. Only the newest place can be dropped,
    /// so requests admitted since are first moved back, by making the places before them later.
    fn without(&self, head: Head, moment: Nanos, now: Nanos) -> Option<Head> {
        if moment <= now || head.newest < moment || head.length == 0 {
            return None;
        }
        let since = (0..head.length).take_while(|age| self.leaves_at(head, *age) > moment).count() as u64;
        for age in 1..=since.min(head.length - 1) {
            self.keep_until(head.behind(age), head.newest, now).ok()?;
        }
        Some(Head { newest: self.leaves_at(head, 1), position: head.behind(1), length: head.length - 1 })
    }
}

#[inline(always)]
pub(super) fn decide(quota: &Quota, handle: KeyHandle<'_>, intent: Intent) -> Outcome {
    Log { quota, handle }.decide(intent).unwrap_or_else(Outcome::from)
}

pub(super) fn undo(quota: &Quota, handle: KeyHandle<'_>, receipt: Receipt) {
    let log = Log { quota, handle };
    let entry = handle.table.entry(handle.key, quota.tag);
    // The clock is read after the head, which may be one that has already seen the request leave.
    entry.amend(|record| log.without(Head::read(record), Nanos(receipt.mark), handle.clock.now()).map(Head::record));
}
