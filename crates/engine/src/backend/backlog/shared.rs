//! A zone's backlog, which all workers of this and later configurations share.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::internal::{Backlog, EntryId, Shared};
use limit_traffic_core::{Nanos, RecordTag};
use limit_traffic_redis::Trace;
use limit_traffic_system::random_secret;

use super::change::Change;
use crate::schedule::Schedule;

/// So the backlog has a place for as many changes as the zone has for keys.
const ZONE_BYTES_PER_PLACE: usize = 32;
const WARN_EVERY: Nanos = Nanos::from_secs(60);

#[derive(Clone, Copy)]
enum Word {
    WriteBackDue,
    /// Changes that found no room.
    Overflows,
    /// How many of the lost changes have been logged.
    KnownOverflows,
    WarningDue,
}

/// The memory that one size of the zone has.
#[derive(Clone)]
pub(super) struct Part {
    pub entries: Backlog,
    zone_size: usize,
    /// It keeps this machine's names for entries apart from all others.
    seed: u64,
}

impl Part {
    /// The name under which an entry that has no op of its own is sent, by whichever worker.
    pub fn trace_of(&self, id: EntryId) -> Trace {
        Trace { call: self.seed.wrapping_add(id.generation << 32 | id.place as u64), position: 0 }
    }
}

#[derive(Clone)]
pub struct ZoneBacklog {
    /// New changes go into the first. The others are from before the zone was resized.
    pub(super) parts: Vec<Part>,
    words: Shared<AtomicU64>,
}

impl ZoneBacklog {
    /// `previous` is the zone's in the configuration before, if that had the same store.
    pub fn new(zone_size: usize, previous: Option<&Self>) -> io::Result<Self> {
        let new = || Shared::zeroed(Word::WarningDue as usize + 1).map(|words| Self { parts: Vec::new(), words });
        let mut backlog = previous.cloned().map_or_else(new, Ok)?;
        if backlog.parts.first().is_none_or(|part| part.zone_size != zone_size) {
            // Workers that are about to drain may still add to the first.
            let is_needed = |(age, part): &(usize, Part)| *age == 0 || part.entries.busy_tiers().next().is_some();
            let older = backlog.parts.drain(..).enumerate().filter(is_needed).map(|(_, part)| part);
            let entries = Backlog::new(zone_size / ZONE_BYTES_PER_PLACE)?;
            backlog.parts =
                [Part { entries, zone_size, seed: random_secret()? as u64 }].into_iter().chain(older).collect();
        }
        Ok(backlog)
    }

    /// Keeps a change until the store has it, or else counts it as lost.
    pub fn keep(&self, change: Change, amount: i64) {
        if !self.parts[0].entries.add(change.to_subject(), amount) {
            self.word(Word::Overflows).fetch_add(1, Relaxed);
        }
    }

    /// Keeps a change that is on its way to the store, if there is room. [`confirm`](Self::confirm) it once it is there.
    pub fn keep_ahead(&self, change: Change, amount: i64) -> Option<EntryId> {
        self.parts[0].entries.insert(change.to_subject(), amount)
    }

    pub fn confirm(&self, id: EntryId) {
        self.parts[0].entries.remove(id);
    }

    /// The mark of a request in a store's log, for one that leaves this machine's log at `moment`.
    pub fn log_mark(&self, moment: Nanos) -> u64 {
        RecordTag::named("log").with(self.parts[0].seed).with(moment.0).bits()
    }

    pub fn overflows(&self) -> u64 {
        self.word(Word::Overflows).load(Relaxed)
    }

    /// How many changes have been lost since the last warning, if it is time for another.
    pub fn claim_warning(&self, now: Nanos) -> Option<u64> {
        let (total, known) = (self.overflows(), self.word(Word::KnownOverflows));
        let is_due = total > known.load(Relaxed) && Schedule(self.word(Word::WarningDue)).claim(now, WARN_EVERY);
        is_due.then(|| total.saturating_sub(known.swap(total, Relaxed)))
    }

    /// Whether the caller is to write back. Nobody else will for `length`, unless it says so sooner.
    pub(super) fn claim_write_back(&self, now: Nanos, length: Nanos) -> bool {
        Schedule(self.word(Word::WriteBackDue)).claim(now, length)
    }

    pub(super) fn put_off_write_back(&self, until: Nanos) {
        self.word(Word::WriteBackDue).store(until.0, Relaxed);
    }

    fn word(&self, word: Word) -> &AtomicU64 {
        &self.words[word as usize]
    }
}
