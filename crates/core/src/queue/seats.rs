//! The processes that use the queues. Each has a seat, which gives it a journal and lets others wake it.

use std::io;
use std::sync::atomic::Ordering::SeqCst;

use crate::ledger::Owner;
use crate::memory::Shared;
use crate::sync::AtomicU64;

/// nginx runs at most 1,024 processes, and the seats of dead ones are freed only after a moment.
pub const SEATS: usize = if cfg!(loom) { 3 } else { 2048 };

/// A process, and where it sits.
#[derive(Clone, Copy)]
pub struct Seat {
    pub number: usize,
    pub owner: Owner,
}

#[derive(Clone)]
pub struct Seats {
    owners: Shared<AtomicU64>,
    addresses: Shared<AtomicU64>,
}

impl Seats {
    pub fn new() -> io::Result<Self> {
        Ok(Self { owners: Shared::zeroed(SEATS)?, addresses: Shared::zeroed(SEATS)? })
    }

    /// The seat that `owner` has already, or else a free one.
    pub fn take(&self, owner: Owner, address: u64) -> Option<Seat> {
        let take = |seat: &AtomicU64| seat.compare_exchange(0, owner.get(), SeqCst, SeqCst).is_ok();
        let own = self.taken().find(|seat| seat.owner == owner).map(|seat| seat.number);
        let number = own.or_else(|| self.owners.iter().position(take))?;
        self.addresses[number].store(address, SeqCst);
        Some(Seat { number, owner })
    }

    pub fn taken(&self) -> impl Iterator<Item = Seat> {
        let seat = |(number, owner): (usize, &AtomicU64)| Some(Seat { number, owner: Owner::new(owner.load(SeqCst))? });
        self.owners.iter().enumerate().filter_map(seat)
    }

    /// It does nothing if the seat has passed to another process.
    pub fn free(&self, seat: Seat) {
        let _ = self.owners[seat.number].compare_exchange(seat.owner.get(), 0, SeqCst, SeqCst);
    }

    pub fn address(&self, number: usize) -> u64 {
        self.addresses[number].load(SeqCst)
    }
}
