//! The conn slots that this process holds in the store. They lapse unless renewed, which is how a
//! dead machine's come back.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use limit_traffic_core::Receipt;
use limit_traffic_core::internal::Limit;

use crate::{Action, Answer, Op};

/// Within the nine seconds that a slot lasts, two renewals in a row may fail without harm.
const RENEW_EVERY: Duration = Duration::from_millis(2500);

#[derive(Default)]
pub(crate) struct Slots {
    /// By mark: the op that renews the slot, and when it was last sent.
    held: HashMap<u64, (Op, Instant)>,
}

impl Slots {
    pub fn note_sent(&mut self, op: &Op) {
        if let (Limit::Concurrency(_), Action::Refund(receipt)) = (op.limit, op.action) {
            self.held.remove(&receipt.mark);
        }
    }

    /// An unanswered call may have taken a slot; the op that is then returned frees it.
    pub fn note_answer(&mut self, op: &Op, mark: u64, answer: Option<&Answer>) -> Option<Op> {
        let (Limit::Concurrency(_), Action::Commit { .. }) = (op.limit, op.action) else { return None };
        let receipt = Receipt { units: 1, mark };
        let Some(answer) = answer else { return Some(Op { action: Action::Refund(receipt), ..op.clone() }) };
        if !answer.outcome.receipt.is_empty() {
            self.held.insert(mark, (Op { action: Action::Renew(receipt), ..op.clone() }, Instant::now()));
        }
        None
    }

    /// A renewal that comes after the release would take the slot again.
    pub fn is_outdated(&self, op: &Op) -> bool {
        matches!(op.action, Action::Renew(receipt) if !self.held.contains_key(&receipt.mark))
    }

    pub fn due_renewals(&mut self) -> Vec<Op> {
        let now = Instant::now();
        let due = self.held.values_mut().filter(|(_, sent)| now - *sent >= RENEW_EVERY);
        due.map(|(renewal, sent)| {
            *sent = now;
            renewal.clone()
        })
        .collect()
    }
}
