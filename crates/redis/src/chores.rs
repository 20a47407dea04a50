//! Upkeep that comes due by the thousand: renewals of conn slots, and refunds of leases.
//!
//! Sent all at once, it would make the requests behind it late. So it is spread over a short time. Its
//! pace depends on the clock alone, never on answers, so it keeps up at any round trip.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::batch::MOST_OPS;

/// The pause between two portions.
pub(crate) const PAUSE: Duration = Duration::from_millis(2);
/// Every chore is sent within this time.
pub(crate) const SPREAD: Duration = Duration::from_millis(200);

pub(crate) struct Chores<T> {
    /// Each with the moment by which it must be sent.
    queue: VecDeque<(Instant, T)>,
    /// When the last portion was taken, while more are waiting.
    last_taken: Option<Instant>,
}

impl<T> Chores<T> {
    pub fn new() -> Self {
        Self { queue: VecDeque::new(), last_taken: None }
    }

    pub fn add(&mut self, chore: T, now: Instant) {
        self.queue.push_back((now + SPREAD, chore));
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The portion for the time since the last one.
    pub fn take_due(&mut self, now: Instant) -> Vec<T> {
        let passed = self.last_taken.map_or(PAUSE, |taken| now - taken);
        let Some((due, _)) = self.queue.front().filter(|_| passed >= PAUSE) else { return Vec::new() };
        let share = passed.div_duration_f64(passed + due.saturating_duration_since(now));
        let count = ((self.queue.len() as f64 * share).ceil() as usize).max(MOST_OPS).min(self.queue.len());
        self.last_taken = (count < self.queue.len()).then_some(now);
        self.queue.drain(..count).map(|(_, chore)| chore).collect()
    }
}
