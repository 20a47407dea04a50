//! Messages from the store's thread to the event loop.
//!
//! Waking the loop is a system call, so only the first of the messages that wait together makes one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

/// The lock is held only to add one message, or to take them all.
type Waiting<T> = Arc<Mutex<VecDeque<T>>>;

pub struct Outbox<T> {
    waiting: Waiting<T>,
    wake: Box<dyn Fn() + Send>,
}

pub struct Inbox<T> {
    waiting: Waiting<T>,
    /// These no longer keep new messages from waking the loop, should it stop before it has read them all.
    taken: RefCell<VecDeque<T>>,
}

pub fn channel<T>(wake: Box<dyn Fn() + Send>) -> (Outbox<T>, Inbox<T>) {
    let waiting = Waiting::default();
    (Outbox { waiting: Arc::clone(&waiting), wake }, Inbox { waiting, taken: RefCell::default() })
}

impl<T> Outbox<T> {
    pub fn post(&self, message: T) {
        let mut waiting = self.waiting.lock();
        let is_first = waiting.is_empty();
        waiting.push_back(message);
        drop(waiting);
        if is_first {
            self.wake();
        }
    }

    pub fn wake(&self) {
        (self.wake)();
    }
}

impl<T> Inbox<T> {
    pub fn receive(&self) -> Option<T> {
        let mut taken = self.taken.borrow_mut();
        let mut waiting = self.waiting.lock();
        if taken.is_empty() {
            mem::swap(&mut *taken, &mut *waiting);
        } else {
            taken.append(&mut waiting);
        }
        taken.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn messages_come_in_order_and_only_the_first_since_a_reading_wakes() {
        let wakes = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&wakes);
        let (outbox, inbox) = channel(Box::new(move || _ = counter.fetch_add(1, Relaxed)));
        (1..=3).for_each(|message| outbox.post(message));
        assert_eq!((wakes.load(Relaxed), inbox.receive()), (1, Some(1)));
        outbox.post(4);
        assert_eq!((wakes.load(Relaxed), inbox.receive()), (2, Some(2)));
        outbox.post(5);
        assert_eq!(wakes.load(Relaxed), 3);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| inbox.receive())), [3, 4, 5]);
    }
}
