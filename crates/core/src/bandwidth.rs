//! Sharing a rate of bytes among a key's responses, in equal turns.
//!
//! A key has a clock: the moment until which its bytes are spoken for. A response reserves one turn at a time, by moving
//! that moment on, and waits until its turn begins. So the responses go round, and one that is slow asks less often.
//!
//! Responses that are small so far have a second clock, and those known to be small a third. Each waits only on its own
//! clock, and moves on those before it as well.

use crate::{Full, KeyHandle, Nanos, Record, RecordTag};

const CLOCK: RecordTag = RecordTag::named("bandwidth");
const SMALL_SO_FAR_CLOCK: RecordTag = RecordTag::named("bandwidth of responses that are small so far");
const SMALL_CLOCK: RecordTag = RecordTag::named("bandwidth of small responses");

/// A longer turn would cost fewer wake-ups, but equal downloads would end further apart.
const TURNS_A_SECOND: u64 = 250;
/// `sendfile` sends whole pages, so turns are whole pages too, as long as one takes at most a tenth of a second.
const PAGE: u64 = 4096;
const LONGEST_TURN: u64 = 1 << 20;
/// Where a round takes longer than this, turns shrink, down to a quarter.
const USUAL_ROUND: Nanos = Nanos::from_millis(50);
/// For this long a response takes the shortest turns, so that it gets no lead over those that are still arriving.
const BEGINNING: Nanos = Nanos::from_millis(100);
const BEAT: Nanos = Nanos::from_millis(25);
/// A response that is woken late can make up for this much. A clock's record holds its moment plus this.
const CATCH_UP: Nanos = Nanos::from_millis(50);

/// Which responses a turn waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// The key's other small responses.
    Small,
    /// Those, and the others whose length is unknown and that have sent little yet.
    SmallSoFar,
    /// All of them. This is the response's first turn.
    First,
    /// All of them. The response has had a turn before.
    Next,
}

/// A rate of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Bandwidth {
    bytes_a_second: u64,
    /// How far the clock may be ahead before a turn must wait.
    tolerance: Nanos,
}

impl Bandwidth {
    /// An idle key can take `burst` bytes at once.
    pub fn new(bytes_a_second: u64, burst: u64) -> Self {
        let unburst = Self { bytes_a_second: bytes_a_second.max(1), tolerance: Nanos::ZERO };
        Self { tolerance: unburst.time_for(burst), ..unburst }
    }

    /// The bytes of the next turn of a response that began `age` ago.
    pub fn turn(&self, handle: KeyHandle<'_>, age: Nanos) -> u64 {
        let (usual, longest) = (USUAL_ROUND.0, 4 * USUAL_ROUND.0);
        let round =
            if age < BEGINNING { longest } else { (Self::debt(handle) - self.tolerance).0.clamp(usual, longest) };
        let bytes = (self.bytes_a_second / TURNS_A_SECOND).min(LONGEST_TURN) * usual / round;
        (bytes / PAGE * PAGE).max(PAGE.min(self.bytes_a_second / 10)).max(1)
    }

    /// Takes a turn of so many bytes, and returns when it begins. That may be past.
    pub fn reserve(&self, handle: KeyHandle<'_>, bytes: u64, lane: Lane) -> Result<Nanos, Full> {
        let now = handle.clock.now();
        let earliest = if lane == Lane::Next { now - CATCH_UP } else { now };
        let advance = |tag| {
            let mut start = earliest;
            let moved = handle.table.update(handle.key, tag, now, |clock| {
                start = (clock.moment() - CATCH_UP).max(earliest);
                Some(Record::from_moment(start + self.time_for(bytes) + CATCH_UP))
            });
            moved.map(|()| on_beat(start - self.tolerance, now))
        };
        match lane {
            Lane::Small => advance(CLOCK).and(advance(SMALL_SO_FAR_CLOCK)).and(advance(SMALL_CLOCK)),
            Lane::SmallSoFar => advance(CLOCK).and(advance(SMALL_SO_FAR_CLOCK)),
            Lane::First | Lane::Next => advance(CLOCK),
        }
    }

    /// Gives back the part of a turn that was not used.
    pub fn refund(&self, handle: KeyHandle<'_>, bytes: u64) {
        let entry = handle.table.entry(handle.key, CLOCK);
        entry.amend(|clock| Some(Record::from_moment(clock.moment() - self.time_for(bytes))));
    }

    /// How long the key's bytes are spoken for.
    pub fn debt(KeyHandle { table, key, clock }: KeyHandle<'_>) -> Nanos {
        table.read(key, CLOCK).moment() - CATCH_UP - clock.now()
    }

    /// Makes the key idle.
    pub fn reset(handle: KeyHandle<'_>) {
        [CLOCK, SMALL_SO_FAR_CLOCK, SMALL_CLOCK]
            .into_iter()
            .for_each(|tag| handle.table.entry(handle.key, tag).clear());
    }

    fn time_for(&self, bytes: u64) -> Nanos {
        let nanos = u128::from(bytes) * u128::from(Nanos::SECOND.0) / u128::from(self.bytes_a_second);
        Nanos(nanos.try_into().unwrap_or(u64::MAX))
    }
}

/// Turns that are far off begin together, on a beat, because a worker's waking costs more than its sending.
fn on_beat(start: Nanos, now: Nanos) -> Nanos {
    if start - now > BEGINNING { Nanos(start.0.div_ceil(BEAT.0).saturating_mul(BEAT.0)) } else { start }
}
