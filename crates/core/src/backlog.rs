//! Amounts that a store has yet to be told of, in memory that outlives the processes that note them.
//!
//! An entry is *open* while amounts may be added to it. Whoever sends it seals it first, and a sealed entry never
//! changes. So any process may send it again, under the same id, until one of them hears that the store has it.
//!
//! The entries lie in tiers, each four times the size of the one before. A new one goes into the first tier whose
//! bucket has room, so memory is touched in proportion to the backlog. Every access is `SeqCst`.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use crate::memory::{Atomics, Shared};
use crate::sync::{AtomicU64, AtomicU128, require_lock_free_swap};

const BUCKET: usize = if cfg!(loom) { 2 } else { 16 };
const FIRST_TIER: usize = if cfg!(loom) { 2 } else { 256 };

/// What an entry is about. Amounts with the same subject may be added up.
pub type Subject = [u64; SUBJECT_WORDS];
const SUBJECT_WORDS: usize = if cfg!(loom) { 1 } else { 7 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Free,
    /// A process is writing its subject. If that one is killed now, the entry is never used again.
    Claimed,
    Open,
    Sealed,
}

/// `generation` counts the entry's uses, which tells a later subject from an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct State {
    generation: u64,
    phase: Phase,
    amount: i64,
}

impl State {
    fn unpack(bits: u128) -> Self {
        let phase = [Phase::Free, Phase::Claimed, Phase::Open, Phase::Sealed][(bits >> 64) as usize & 3];
        Self { generation: (bits >> 66) as u64, phase, amount: bits as i64 }
    }

    fn pack(self) -> u128 {
        u128::from(self.generation) << 66 | (self.phase as u128) << 64 | u128::from(self.amount as u64)
    }
}

#[derive(Default)]
#[repr(C)]
struct Place {
    state: AtomicU128,
    subject: [AtomicU64; SUBJECT_WORDS],
}

// SAFETY: its fields are atomics.
unsafe impl Atomics for Place {}

impl Place {
    fn state(&self) -> State {
        State::unpack(self.state.load(SeqCst))
    }

    fn swap(&self, old: State, new: State) -> bool {
        self.state.compare_exchange(old.pack(), new.pack(), SeqCst, SeqCst).is_ok()
    }

    /// It may be a mixture of two, unless the state is the same before and after.
    fn subject(&self) -> Subject {
        self.subject.each_ref().map(|word| word.load(SeqCst))
    }

    /// False unless it is open, and has this subject.
    fn add(&self, subject: Subject, amount: i64) -> bool {
        loop {
            let state = self.state();
            if state.phase != Phase::Open || self.subject() != subject {
                return false;
            }
            if self.swap(state, State { amount: state.amount.saturating_add(amount), ..state }) {
                return true;
            }
        }
    }
}

/// Names one use of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryId {
    /// Where the entry lies.
    pub place: usize,
    /// How often that place has been used.
    pub generation: u64,
}

/// An entry that will not change any more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SealedEntry {
    pub id: EntryId,
    pub subject: Subject,
    pub amount: i64,
}

/// A tier that may have entries.
#[derive(Clone, Debug)]
pub struct BusyTier {
    /// Its places.
    pub places: Range<usize>,
    number: usize,
    claims: u64,
}

/// A backlog that forked children share.
#[derive(Clone)]
pub struct Backlog {
    places: Shared<Place>,
    /// For each tier, how many entries it has ever been given.
    claims: Shared<AtomicU64>,
    /// For each tier, its `claims` when it was last found empty.
    cleared: Shared<AtomicU64>,
}

fn tiers() -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(0..FIRST_TIER), |tier| Some(tier.end..tier.end.checked_add(4 * tier.len())?))
}

impl Backlog {
    /// With at least `count` places, of which nearly all can be filled.
    pub fn new(count: usize) -> io::Result<Self> {
        require_lock_free_swap()?;
        let places = count.max(1).checked_next_multiple_of(BUCKET).ok_or(io::ErrorKind::OutOfMemory)?;
        let tiers = tiers().take_while(|tier| tier.start < places).count();
        Ok(Self { places: Shared::zeroed(places)?, claims: Shared::zeroed(tiers)?, cleared: Shared::zeroed(tiers)? })
    }

    /// Adds `amount` to the open entry of `subject`, or makes one. False if there is no room.
    pub fn add(&self, subject: Subject, amount: i64) -> bool {
        let mut used = self.buckets(subject).filter(|(tier, _)| self.claims[*tier].load(SeqCst) > 0);
        used.any(|(_, bucket)| self.places[bucket].iter().any(|place| place.add(subject, amount)))
            || self.insert(subject, amount).is_some()
    }

    /// Makes a new entry, if there is room.
    pub fn insert(&self, subject: Subject, amount: i64) -> Option<EntryId> {
        let mut places = self.buckets(subject).flat_map(|(tier, bucket)| bucket.map(move |index| (tier, index)));
        places.find_map(|(tier, index)| {
            let (place, free) = (&self.places[index], self.places[index].state());
            let claimed = State { generation: free.generation + 1, phase: Phase::Claimed, amount };
            (free.phase == Phase::Free && place.swap(free, claimed)).then(|| {
                // Counted after the claim, so that whoever has seen the count also sees the entry.
                self.claims[tier].fetch_add(1, SeqCst);
                place.subject.iter().zip(subject).for_each(|(word, value)| word.store(value, SeqCst));
                place.swap(claimed, State { phase: Phase::Open, ..claimed });
                EntryId { place: index, generation: claimed.generation }
            })
        })
    }

    /// Seals the entry at `place` and returns it, if there is one and `is_due` says so of its subject and amount.
    pub fn seal(&self, place: usize, is_due: impl Fn(Subject, i64) -> bool) -> Option<SealedEntry> {
        let (index, place) = (place, self.places.get(place)?);
        loop {
            let state = Some(place.state()).filter(|state| matches!(state.phase, Phase::Open | Phase::Sealed))?;
            let subject = Some(place.subject()).filter(|subject| is_due(*subject, state.amount))?;
            if place.swap(state, State { phase: Phase::Sealed, ..state }) {
                let id = EntryId { place: index, generation: state.generation };
                return Some(SealedEntry { id, subject, amount: state.amount });
            }
        }
    }

    /// Frees an entry, unless that has been done.
    pub fn remove(&self, id: EntryId) {
        let place = &self.places[id.place];
        while let state = place.state()
            && state.generation == id.generation
            && !place.swap(state, State { phase: Phase::Free, ..state })
        {}
    }

    /// The tiers that have got an entry since they were last [found empty](Self::note_empty).
    pub fn busy_tiers(&self) -> impl Iterator<Item = BusyTier> {
        let all = self.tiers().enumerate();
        all.map(|(number, places)| BusyTier { places, number, claims: self.claims[number].load(SeqCst) })
            .filter(|tier| tier.claims != self.cleared[tier.number].load(SeqCst))
    }

    /// Whether no entry lies in these places.
    pub fn is_empty(&self, places: Range<usize>) -> bool {
        self.places[places].iter().all(|place| place.state().phase == Phase::Free)
    }

    /// Notes that each place of the tier has been seen [empty](Self::is_empty) since it was listed as busy.
    pub fn note_empty(&self, tier: &BusyTier) {
        self.cleared[tier.number].fetch_max(tier.claims, SeqCst);
    }

    fn tiers(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.places.len();
        tiers().take_while(move |tier| tier.start < count).map(move |tier| tier.start..tier.end.min(count))
    }

    /// The places that may hold `subject`, after the number of their tier.
    fn buckets(&self, subject: Subject) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        let hash = subject.into_iter().fold(crate::RecordTag::named("backlog"), crate::RecordTag::with);
        self.tiers().enumerate().map(move |(number, tier)| {
            let first = tier.start + hash.with(number as u64).bits() as usize % (tier.len() / BUCKET) * BUCKET;
            (number, first..first + BUCKET)
        })
    }
}
