//! What the start and the end of an upstream's response mean to the queues that a request has passed.

use super::state::Session;
use crate::host::{Host, RequestId};
use crate::turn::Turn;

impl<'r> Session<'r> {
    /// The request's response header is about to be sent. Returns whether it has a slot to free with
    /// [`end_upstream`](Self::end_upstream).
    pub fn start_response(&self, host: impl Host<'r>) -> bool {
        let mut has_slot = false;
        for turn in self.slots_of(host.id()) {
            turn.measure(host.attempts());
            has_slot |= ends_with_upstream(turn, host);
        }
        has_slot
    }

    /// The upstream's response has been read in full, or there is none to read. A slow client then holds no slot.
    pub fn end_upstream(&self, host: impl Host<'r>) {
        self.slots_of(host.id()).filter(|turn| ends_with_upstream(turn, host)).for_each(Turn::give_up_slot);
    }

    pub(super) fn slots_of(&self, request: RequestId) -> impl Iterator<Item = &'r Turn<'r>> + use<'r> {
        self.turns().filter(move |turn| turn.of.request == request && turn.has_slot())
    }
}

/// A subrequest has no log phase of its own, and its siblings may be waiting for its slot.
fn ends_with_upstream<'r>(turn: &Turn<'r>, host: impl Host<'r>) -> bool {
    let has_upstream = host.attempts().nth(turn.of.earlier_attempts).is_some();
    host.id() != RequestId::MAIN || (has_upstream && turn.of.limit.queue.is_some())
}
