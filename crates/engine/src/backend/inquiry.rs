//! Where a store's callbacks leave the answers for one decision. They never touch the request itself,
//! which may have ended.

use std::cell::RefCell;
use std::rc::Rc;

use limit_traffic_config::OnError;
use limit_traffic_core::Outcome;

use crate::ticket::{Promise, Ticket};

pub(super) enum Reply {
    Answered(Outcome),
    /// The call failed, and this policy applies.
    Failed(OnError),
    /// Another request's lease has come, and may have enough.
    AskAgain,
}

/// The replies so far, each with the index of its check. `None` once nobody waits for them.
type Replies = Rc<RefCell<Option<Vec<(usize, Reply)>>>>;

/// The request's side.
pub struct Inquiry {
    pub ticket: Ticket,
    replies: Replies,
}

/// A callback's side.
pub(super) struct Replier {
    replies: Replies,
    _promise: Promise,
}

impl Inquiry {
    pub(super) fn new() -> Self {
        Self { ticket: Ticket::default(), replies: Rc::new(RefCell::new(Some(Vec::new()))) }
    }

    pub(super) fn replier(&self) -> Replier {
        Replier { replies: Rc::clone(&self.replies), _promise: self.ticket.promise() }
    }

    /// The replies so far. Later ones are not wanted.
    pub(super) fn close(self) -> Vec<(usize, Reply)> {
        self.replies.take().unwrap_or_default()
    }
}

impl Replier {
    /// False if the request has ended, so that the caller must give back what was charged.
    pub fn reply(&self, index: usize, reply: Reply) -> bool {
        self.replies.borrow_mut().as_mut().map(|replies| replies.push((index, reply))).is_some()
    }
}
