//! Shared words that change in transactions, without a lock.
//!
//! A transaction reads a snapshot and keeps its writes to itself. It then copies them into its process's journal, and
//! commits with one compare-and-swap of the head, which fails if another has committed since the snapshot. Whoever
//! finds a commit that is not yet applied applies it from that journal, so nobody waits for a process that has been
//! stopped or killed. Each word carries the number of the commit that last wrote it. By that, a reader notices that
//! its snapshot is gone, and a late helper cannot overwrite a newer value.
//!
//! The scheme is that of OneFile (Ramalhete, Correia, Felber and Cohen, 2019).

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};

use crate::memory::{Atomics, Shared};
use crate::sync::{AtomicU64, AtomicU128, require_lock_free_swap};

/// A value, and the number of the commit that wrote it.
#[derive(Default)]
struct Word(AtomicU128);

// SAFETY: it is an atomic.
unsafe impl Atomics for Word {}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Version {
    value: u64,
    commit: u64,
}

impl Word {
    fn load(&self) -> Version {
        let bits = self.0.load(SeqCst);
        Version { value: bits as u64, commit: (bits >> u64::BITS) as u64 }
    }

    fn replace(&self, old: Version, new: Version) -> bool {
        let bits = |version: Version| u128::from(version.commit) << u64::BITS | u128::from(version.value);
        self.0.compare_exchange(bits(old), bits(new), SeqCst, SeqCst).is_ok()
    }
}

/// The head's value once its commit has been applied. Before that, it is the range of the journal's entries.
const APPLIED: u64 = 0;

/// Another transaction has committed, so this one must start again.
pub struct Conflict;

/// What a step within a transaction returns.
pub type Attempt<T> = Result<T, Conflict>;

/// An array of words, all zero at first. Clones and forked processes share it.
pub struct TransactionalMemory {
    head: Shared<Word>,
    words: Shared<Word>,
    /// For each writer, pairs of an address and a value.
    journals: Shared<AtomicU64>,
    most_writes: usize,
    /// Kept between transactions, so that they do not allocate.
    buffer: Cell<Vec<(usize, u64)>>,
}

impl Clone for TransactionalMemory {
    fn clone(&self) -> Self {
        Self {
            head: self.head.clone(),
            words: self.words.clone(),
            journals: self.journals.clone(),
            most_writes: self.most_writes,
            buffer: Cell::new(Vec::with_capacity(self.most_writes)),
        }
    }
}

impl TransactionalMemory {
    /// Makes room for `words` words, and for `writers` that each change up to `most_writes` of them at once.
    pub fn new(words: usize, writers: usize, most_writes: usize) -> io::Result<Self> {
        require_lock_free_swap()?;
        Ok(Self {
            head: Shared::zeroed(1)?,
            words: Shared::zeroed(words)?,
            journals: Shared::zeroed(writers * most_writes * 2)?,
            most_writes,
            buffer: Cell::new(Vec::with_capacity(most_writes)),
        })
    }

    /// Runs `steps` until they take effect at one instant. `None` if they write too much, which changes nothing.
    ///
    /// No two processes or threads may use the same `writer` at once.
    pub fn change<T>(&self, writer: usize, mut steps: impl FnMut(&mut Transaction<'_>) -> Attempt<T>) -> Option<T> {
        let mut writes = self.buffer.take();
        let result = loop {
            let snapshot = self.snapshot();
            writes.clear();
            let mut transaction = Transaction { words: &self.words, snapshot, writes: &mut writes, maybe_written: 0 };
            match steps(&mut transaction) {
                Ok(_) if writes.len() > self.most_writes => break None,
                Ok(result) if writes.is_empty() || self.commit(writer, snapshot, &writes) => break Some(result),
                Ok(_) | Err(Conflict) => {}
            }
        };
        self.buffer.set(writes);
        result
    }

    /// Runs `steps`, which write nothing, until they have seen the words at one instant.
    pub fn inspect<T>(&self, mut steps: impl FnMut(&mut Transaction<'_>) -> Attempt<T>) -> T {
        loop {
            let (snapshot, writes) = (self.snapshot(), &mut Vec::new());
            if let Ok(result) = steps(&mut Transaction { words: &self.words, snapshot, writes, maybe_written: 0 }) {
                return result;
            }
        }
    }

    /// The number of the latest commit, all of whose writes are in place.
    fn snapshot(&self) -> u64 {
        let head = self.head[0].load();
        if head.value != APPLIED {
            self.apply(head);
        }
        head.commit
    }

    fn commit(&self, writer: usize, snapshot: u64, writes: &[(usize, u64)]) -> bool {
        let first = writer * self.most_writes;
        for (entry, (address, value)) in self.journals[first * 2..].chunks_exact(2).zip(writes) {
            entry[0].store(*address as u64, Release);
            entry[1].store(*value, Release);
        }
        let head = Version { value: (first as u64) << u32::BITS | writes.len() as u64, commit: snapshot + 1 };
        let is_committed = self.head[0].replace(Version { value: APPLIED, commit: snapshot }, head);
        if is_committed {
            self.apply(head);
        }
        is_committed
    }

    /// Returns once the commit has been applied, by this process or by others.
    fn apply(&self, head: Version) {
        let (first, count) = ((head.value >> u32::BITS) as usize, head.value as u32 as usize);
        for entry in self.journals[first * 2..].chunks_exact(2).take(count) {
            let (word, value) = (&self.words[entry[0].load(Acquire) as usize], entry[1].load(Acquire));
            let old = word.load();
            // While the head stands, the journal has not been reused, and no later commit has written the word.
            if self.head[0].load() != head {
                return;
            }
            if old.commit != head.commit {
                word.replace(old, Version { value, commit: head.commit });
            }
        }
        self.head[0].replace(head, Version { value: APPLIED, ..head });
    }
}

/// A snapshot of the words, with the changes that have been made to it.
pub struct Transaction<'a> {
    words: &'a [Word],
    snapshot: u64,
    writes: &'a mut Vec<(usize, u64)>,
    /// A bit for each remainder of an address in `writes`, which spares most reads the search.
    maybe_written: u128,
}

impl Transaction<'_> {
    /// A number that is higher than in any transaction that has changed something before.
    pub fn number(&self) -> u64 {
        self.snapshot + 1
    }

    /// The word at `address`.
    pub fn read(&self, address: usize) -> Attempt<u64> {
        if let Some(index) = self.find_write(address) {
            return Ok(self.writes[index].1);
        }
        let version = self.words[address].load();
        if version.commit <= self.snapshot { Ok(version.value) } else { Err(Conflict) }
    }

    /// Changes the word at `address`, which must have been read.
    pub fn write(&mut self, address: usize, value: u64) {
        match self.find_write(address) {
            Some(index) => self.writes[index].1 = value,
            None => self.writes.push((address, value)),
        }
        self.maybe_written |= bit(address);
    }

    /// Takes back all writes so far.
    pub fn discard(&mut self) {
        self.writes.clear();
    }

    fn find_write(&self, address: usize) -> Option<usize> {
        (self.maybe_written & bit(address) != 0).then(|| self.writes.iter().rposition(|write| write.0 == address))?
    }
}

fn bit(address: usize) -> u128 {
    1 << (address % u128::BITS as usize)
}
