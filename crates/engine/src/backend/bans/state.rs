//! What a machine's workers share about a stored zone's bans, beside the bans themselves.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::{Digests, Shared};

use super::confirmed::Confirmed;

/// A sweep whose worker has died is begun again after this.
const LONGEST_STEP: Nanos = Nanos::from_secs(2);

/// How much of the zone a sweep sends to the store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sweep {
    /// The changes that the store has not confirmed.
    Unconfirmed = 1,
    /// Every ban, since the store may have lost some.
    All = 2,
}

#[derive(Clone, Copy)]
enum Field {
    /// How far the store's changes have been read.
    Cursor,
    /// How far they went when the store last confirmed a change from this machine.
    Written,
    WantedSweep,
    SweepingUntil,
}

#[derive(Clone)]
pub struct BanState {
    pub digests: Digests,
    pub confirmed: Confirmed,
    fields: Shared<AtomicU64>,
}

impl BanState {
    pub fn new(most_bans: usize) -> io::Result<Self> {
        let fields = Shared::zeroed(Field::SweepingUntil as usize + 1)?;
        Ok(Self { digests: Digests::new(most_bans)?, confirmed: Confirmed::new()?, fields })
    }

    fn field(&self, field: Field) -> &AtomicU64 {
        &self.fields[field as usize]
    }

    pub fn cursor(&self) -> u64 {
        self.field(Field::Cursor).load(SeqCst)
    }

    /// Moves the cursor on, unless it has been moved since it was at `from`.
    pub fn advance(&self, from: u64, to: u64) {
        let _ = self.field(Field::Cursor).compare_exchange(from, to, SeqCst, SeqCst);
    }

    /// Has the changes after `cursor` read again.
    pub fn rewind(&self, cursor: u64) {
        self.field(Field::Cursor).fetch_min(cursor, SeqCst);
    }

    pub fn written(&self) -> u64 {
        self.field(Field::Written).load(SeqCst)
    }

    pub fn note_written(&self, cursor: u64) {
        self.field(Field::Written).fetch_max(cursor, SeqCst);
    }

    pub fn want(&self, sweep: Sweep) {
        self.field(Field::WantedSweep).fetch_max(sweep as u64, SeqCst);
    }

    /// The sweep that the caller is to make, if one is wanted and none is under way.
    pub fn begin_sweep(&self, now: Nanos) -> Option<Sweep> {
        if self.field(Field::SweepingUntil).load(SeqCst) > now.0 {
            return None;
        }
        let wanted = self.field(Field::WantedSweep).swap(0, SeqCst);
        if wanted == Sweep::All as u64 {
            self.field(Field::Written).store(0, SeqCst);
            self.confirmed.clear();
        }
        [Sweep::Unconfirmed, Sweep::All].into_iter().find(|sweep| *sweep as u64 == wanted)
    }

    pub fn keep_sweeping(&self, now: Nanos) {
        self.field(Field::SweepingUntil).store((now + LONGEST_STEP).0, SeqCst);
    }

    pub fn end_sweep(&self) {
        self.field(Field::SweepingUntil).store(0, SeqCst);
    }
}
