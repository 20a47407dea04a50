//! The records that queues are made of, and their fields.
//!
//! A *queue* exists while its key has a request. A *client* is a `fair` value that has a request in a queue. A *line*
//! is a client's waiters of one priority. A *request* lasts until its process removes it.

use super::seats::SEATS;
use super::transaction::{Attempt, Transaction};
use crate::key::RecordTag;

/// A record's number. In a field, `NONE` means that there is no such record.
pub type Id = u64;
pub const NONE: Id = 0;
/// The record about all queues together. Each seat's follows it, and then come those that are allocated.
pub const HEADER: Id = 0;
const FIRST_ALLOCATED: Id = 1 + SEATS as Id;
const RECORD_WORDS: usize = 10;
/// At worst a request has a queue, a client and a line to itself.
const RECORDS_PER_REQUEST: usize = 4;

/// A whole word of a record, or half of one.
#[derive(Clone, Copy)]
pub struct Field {
    word: usize,
    shift: u32,
    most: u64,
}

const fn whole(word: usize) -> Field {
    Field { word, shift: 0, most: u64::MAX }
}

const fn halves(word: usize) -> [Field; 2] {
    [Field { word, shift: 0, most: u32::MAX as u64 }, Field { word, shift: u32::BITS, most: u32::MAX as u64 }]
}

/// The process that a request belongs to. It is zero in every other record.
pub const OWNER: Field = whole(0);
/// A queue's key, a client's, or a request's token.
pub const NAME: Field = whole(1);
/// The priority of a request or line, or the highest that a client has waiting. The lowest is zero.
pub const RANK: Field = whole(2);
/// The number of the transaction in which a request came, or in which a client came or last gave up a slot.
pub const STAMP: Field = whole(3);
/// Requests with a slot: a client's, a queue's, or all.
pub const IN_PROGRESS: Field = halves(4)[0];
/// Requests that wait: in a line, in a queue, or in all.
pub const WAITING: Field = halves(4)[1];
/// A request's own `max`, or zero if it follows its queue's. For a queue and the header, the latest.
pub const MAX: Field = halves(5)[0];
/// The left and right child in each of the trees that a record can be in.
pub const CHILDREN: [[Field; 2]; 3] = [halves(9), halves(8), halves(7)];

pub mod header {
    use super::{Field, halves, whole};

    pub const QUEUES: Field = whole(6);
    pub const REQUESTS: Field = whole(7);
    pub(super) const FIRST_FREE: Field = halves(8)[0];
    pub(super) const EVER_ALLOCATED: Field = halves(8)[1];
}

pub mod seat {
    use super::{Field, whole};

    pub const NEWS: Field = whole(6);
}

pub mod queue {
    use super::{Field, halves, whole};

    /// Since when it has had waiters.
    pub const BUSY_SINCE: Field = whole(2);
    /// How long a request keeps its slot, as a moving average.
    pub const USUAL_TIME: Field = whole(3);
    pub const SCOUT: Field = halves(5)[1];
    pub const CLIENTS: Field = halves(6)[0];
    pub const TURNS: Field = halves(6)[1];
    pub const LINES_BY_LENGTH: Field = halves(7)[0];
    pub const ARRIVALS: Field = halves(7)[1];
    pub const IS_ADAPTIVE: Field = whole(8);
}

pub mod client {
    use super::{Field, whole};

    pub const LINES: Field = whole(6);
}

pub mod line {
    use super::{Field, whole};

    pub const WAITERS: Field = whole(6);
}

pub mod request {
    use super::{Field, halves};

    pub const SEAT: Field = halves(4)[0];
    pub const POSITION: Field = halves(4)[1];
    pub const LINE: Field = halves(5)[1];
    pub const QUEUE: Field = halves(6)[0];
    pub const CLIENT: Field = halves(6)[1];
}

/// The words that are needed for so many requests.
pub const fn words_for(requests: usize) -> usize {
    (FIRST_ALLOCATED as usize + requests * RECORDS_PER_REQUEST) * RECORD_WORDS
}

/// The record of the seat with this number.
pub const fn of_seat(number: u64) -> Id {
    1 + number
}

/// The records, as one transaction sees them.
pub struct Records<'a, 't> {
    pub transaction: &'a mut Transaction<'t>,
    pub secret: u64,
}

impl Records<'_, '_> {
    pub fn get(&self, id: Id, field: Field) -> Attempt<u64> {
        Ok(self.transaction.read(id as usize * RECORD_WORDS + field.word)? >> field.shift & field.most)
    }

    /// A value that is too large for the field becomes the largest that fits.
    pub fn set(&mut self, id: Id, field: Field, value: u64) -> Attempt<()> {
        let address = id as usize * RECORD_WORDS + field.word;
        let old = self.transaction.read(address)?;
        let new = old & !(field.most << field.shift) | value.min(field.most) << field.shift;
        if new != old {
            self.transaction.write(address, new);
        }
        Ok(())
    }

    /// Returns the new value.
    pub fn add(&mut self, id: Id, field: Field, change: i64) -> Attempt<u64> {
        let value = self.get(id, field)?.saturating_add_signed(change);
        self.set(id, field, value).map(|()| value)
    }

    /// A record whose fields are all zero. Free ones are reused first, so that no more memory is touched than is needed.
    pub fn allocate(&mut self) -> Attempt<Id> {
        let free = self.get(HEADER, header::FIRST_FREE)?;
        if free == NONE {
            return Ok(FIRST_ALLOCATED + self.add(HEADER, header::EVER_ALLOCATED, 1)? - 1);
        }
        self.set(HEADER, header::FIRST_FREE, self.get(free, NAME)?)?;
        self.set(free, NAME, 0).map(|()| free)
    }

    pub fn free(&mut self, id: Id) -> Attempt<()> {
        (0..RECORD_WORDS).try_for_each(|word| self.set(id, whole(word), 0))?;
        self.set(id, NAME, self.get(HEADER, header::FIRST_FREE)?)?;
        self.set(HEADER, header::FIRST_FREE, id)
    }

    /// Every record that may be in use.
    pub fn allocated(&self) -> Attempt<std::ops::Range<Id>> {
        Ok(FIRST_ALLOCATED..FIRST_ALLOCATED + self.get(HEADER, header::EVER_ALLOCATED)?)
    }

    /// A number for each record that clients cannot foresee.
    pub fn weight(&self, id: Id) -> u64 {
        const { RecordTag::named("weight") }.with(self.secret.wrapping_add(id)).bits()
    }
}
