//! Who holds which concurrency slot, so that those of a dead process can be released.
//!
//! The ledger is an array of pages. A process takes a page by swapping itself in as its owner, and
//! from then on is the only one to write there. A line is a fingerprint whose count the owner has
//! raised, or else free: zero, or the top bit and the number of the owner's next free line.
//!
//! A line is written before the count goes up and erased after it has gone down. A kill between the
//! two steps therefore frees one slot too many, which heals when the key goes idle, and never one
//! too few. Lines are stored with `Release` and read with `Acquire`; the swap of the count is
//! `SeqCst` and so stays between the two stores.

use std::cell::Cell;
use std::io;
use std::num::NonZeroU64;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crate::key::Fingerprint;
use crate::limiter::{ConcurrencyLimit, KeyHandle, NO_MARK, Outcome, Receipt, SlotOwner, release_slot};
use crate::memory::Shared;
use crate::sync::AtomicU64;
use crate::table::{Full, Table};

const PAGES: usize = if cfg!(loom) { 2 } else { 4096 };
const PAGE_LINES: usize = if cfg!(loom) { 2 } else { 256 };
const FREE: u64 = 1 << 63;
/// The end of a free list, and the receipt of a slot that no ledger knows.
const NO_LINE: u64 = NO_MARK;

/// Names a process, and never a later one.
pub type Owner = NonZeroU64;

/// A handle to the ledger. It notes nothing until it has [joined](Self::join).
pub struct Ledger {
    owners: Shared<AtomicU64>,
    lines: Shared<AtomicU64>,
    owner: Cell<Option<Owner>>,
    next_free: Cell<u64>,
}

impl Clone for Ledger {
    /// The pages stay with the original: the clone has yet to join.
    fn clone(&self) -> Self {
        Self::over(self.owners.clone(), self.lines.clone())
    }
}

impl Ledger {
    /// An empty ledger that forked children share.
    pub fn new() -> io::Result<Self> {
        Ok(Self::over(Shared::zeroed(PAGES)?, Shared::zeroed(PAGES * PAGE_LINES)?))
    }

    fn over(owners: Shared<AtomicU64>, lines: Shared<AtomicU64>) -> Self {
        Self { owners, lines, owner: Cell::new(None), next_free: Cell::new(NO_LINE) }
    }

    /// Starts noting slots under `owner`. Call it once in each process, after the fork.
    pub fn join(&self, owner: Owner) {
        self.owner.set(Some(owner));
        self.next_free.set(NO_LINE);
    }

    /// Commits `limit`, and notes the slot that it takes as this process's.
    #[inline(always)]
    pub fn take_slot(&self, limit: &ConcurrencyLimit, handle: KeyHandle<'_>) -> Outcome {
        limit.take_slot(handle, self).unwrap_or_else(Outcome::from)
    }

    /// Releases the slot of a receipt from [`take_slot`](Self::take_slot), if it has one.
    #[inline(always)]
    pub fn release(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        ConcurrencyLimit::release(handle, receipt, self);
    }

    /// Releases in `table` the slots of every owner that `is_dead`, and returns their number.
    pub fn reap(&self, table: &Table, mut is_dead: impl FnMut(Owner) -> bool) -> usize {
        let Some(me) = self.owner.get() else { return 0 };
        let mut released = 0;
        for (page, lines) in self.owners.iter().zip(self.lines.chunks(PAGE_LINES)) {
            let Some(owner) = Owner::new(page.load(SeqCst)).filter(|owner| *owner != me) else { continue };
            // Owning the page first lets just one process reap it, and another go on if this one dies.
            if !is_dead(owner) || page.compare_exchange(owner.get(), me.get(), SeqCst, SeqCst).is_err() {
                continue;
            }
            for line in lines {
                if let fingerprint @ 1..FREE = line.load(Acquire) {
                    release_slot(table, Fingerprint(fingerprint));
                    released += 1;
                }
                line.store(0, Release);
            }
            page.store(0, SeqCst);
        }
        released
    }

    #[cold]
    fn take_page(&self, me: Owner) -> Result<(), Full> {
        let take =
            |page: &AtomicU64| page.load(SeqCst) == 0 && page.compare_exchange(0, me.get(), SeqCst, SeqCst).is_ok();
        let first = self.owners.iter().position(take).ok_or(Full)? * PAGE_LINES;
        (first..first + PAGE_LINES).rev().for_each(|number| self.erase(number as u64));
        Ok(())
    }
}

impl SlotOwner for Ledger {
    #[inline(always)]
    fn note(&self, fingerprint: Fingerprint) -> Result<u64, Full> {
        if self.next_free.get() == NO_LINE {
            let Some(me) = self.owner.get() else { return Ok(NO_LINE) };
            self.take_page(me)?;
        }
        let number = self.next_free.get();
        let line = self.lines.get(number as usize).ok_or(Full)?;
        self.next_free.set(line.load(Acquire) & !FREE);
        line.store(fingerprint.0, Release);
        Ok(number)
    }

    #[inline]
    fn erase(&self, number: u64) {
        if let Some(line) = self.lines.get(number as usize) {
            line.store(FREE | self.next_free.replace(number), Release);
        }
    }
}
