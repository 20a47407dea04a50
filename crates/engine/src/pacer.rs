//! One response's turns at its bandwidth limits.

use std::cell::Cell;

use limit_traffic_core::internal::{Bandwidth, Label, Lane, Tally};
use limit_traffic_core::{KeyHandle, Nanos, Status};

use crate::backend::KeyId;
use crate::plan::PlanEntry;
use crate::runtime::Runtime;

/// A response of at most this many bytes is not held behind larger ones.
const SMALL: u64 = 64 * 1024;

/// What a response may do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// Send at most this many bytes.
    Send(u64),
    /// Ask again at this moment.
    WaitUntil(Nanos),
}

/// One bandwidth limit, applied to one response.
pub(crate) struct Share<'r> {
    pub entry: &'r PlanEntry,
    pub is_enforced: bool,
    pub bandwidth: Bandwidth,
    pub id: KeyId,
    pub text: &'r [u8],
    /// How long it has made the response wait.
    pub waited: Cell<Nanos>,
}

/// Paces a response under all its limits, of which the strictest holds.
pub struct Pacer<'r> {
    shares: &'r [Share<'r>],
    runtime: &'r dyn Runtime,
    /// The response's length, if it is known.
    length: Option<u64>,
    began: Nanos,
    sent: Cell<u64>,
    /// What is left of the present turn, and when that begins.
    credit: Cell<u64>,
    begins: Cell<Nanos>,
}

impl<'r> Pacer<'r> {
    /// `None` if there are no shares.
    pub(crate) fn new(shares: &'r [Share<'r>], length: Option<u64>) -> Option<Self> {
        let runtime = shares.first()?.entry.zone.runtime();
        shares.iter().for_each(|share| share.count(Tally { requests: 1, ..Tally::default() }));
        let (sent, credit, begins) = Default::default();
        Some(Self { shares, runtime, length, began: runtime.now(), sent, credit, begins })
    }

    /// The response has `pending` bytes ready, which may be its last. Tell [`note_sent`](Self::note_sent) how many went.
    pub fn pace(&self, pending: u64, is_last: bool) -> Pace {
        if self.credit.get() == 0 {
            self.take_turn(pending, is_last);
        }
        // Timers count milliseconds, and less than one is no wait.
        let is_due = self.begins.get() < self.runtime.now() + Nanos::MILLISECOND;
        if is_due { Pace::Send(self.credit.get()) } else { Pace::WaitUntil(self.begins.get()) }
    }

    /// So many bytes have been handed to the connection.
    pub fn note_sent(&self, bytes: u64) {
        self.sent.update(|sent| sent.saturating_add(bytes));
        let credit = self.credit.get();
        self.credit.set(credit.saturating_sub(bytes));
        // `sendfile` goes on to the end of a page. The key's next turn then begins so much later.
        for share in self.enforced().filter(|_| bytes > credit) {
            _ = share.bandwidth.reserve(share.handle(), bytes - credit, Lane::Next);
        }
        self.shares.iter().for_each(|share| share.count(Tally { cost: bytes, ..Tally::default() }));
    }

    /// Gives back what is left of the turn. Call it once. It reads no key's text.
    pub(crate) fn end(&self) {
        let unused = self.credit.take();
        self.enforced().filter(|_| unused > 0).for_each(|share| share.bandwidth.refund(share.handle(), unused));
        for share in self.shares {
            let (stats, waited) = (share.entry.zone.stats.as_ref(), share.waited.get());
            let status = if waited < Nanos::MILLISECOND { Status::Passed } else { Status::Delayed };
            stats.inspect(|stats| stats.count_request(status, waited));
        }
    }

    fn take_turn(&self, pending: u64, is_last: bool) {
        let (sent, now) = (self.sent.get(), self.runtime.now());
        let turn = self
            .enforced()
            .map(|share| share.bandwidth.turn(share.handle(), now - self.began))
            .min()
            .unwrap_or(u64::MAX);
        let so_far = sent.saturating_add(pending);
        let length = if is_last { Some(so_far) } else { self.length.map(|length| length.max(so_far)) };
        let (lane, most) = match length {
            Some(..=SMALL) => (Lane::Small, pending),
            None if so_far <= SMALL => (Lane::SmallSoFar, pending),
            // The unused part of a last turn would come back too late for those that have reserved theirs since.
            _ => (if sent == 0 { Lane::First } else { Lane::Next }, length.map_or(turn, |length| length - sent)),
        };
        let bytes = turn.min(most);
        let mut begins = now;
        for share in self.enforced() {
            // Nothing is refused here, so a key that finds no room goes unpaced. The zone counts that, and warns.
            let start = share.bandwidth.reserve(share.handle(), bytes, lane).unwrap_or(now);
            share.waited.update(|waited| waited + (start - now));
            begins = begins.max(start);
        }
        self.credit.set(bytes);
        self.begins.set(begins);
    }

    /// A dry run only counts the bytes.
    fn enforced(&self) -> impl Iterator<Item = &'r Share<'r>> + use<'r> {
        self.shares.iter().filter(|share| share.is_enforced)
    }
}

impl Share<'_> {
    fn handle(&self) -> KeyHandle<'_> {
        self.entry.zone.backend.local().ban_handle(self.id.key)
    }

    fn count(&self, tally: Tally) {
        if let Some(stats) = &self.entry.zone.stats {
            stats.count_bytes(tally.cost);
            stats.count_key(self.id.key, Label { id: self.id.number(), text: self.text, is_whole: true }, tally);
        }
    }
}
