//! Simulated back ends. Times are in seconds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

/// What a back end does with more requests than it has workers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// They wait in order.
    Pool,
    /// All share the workers, and the back end loses throughput: a fifth at twice as many requests as workers.
    Degrading,
}

pub struct BackEnd<R> {
    kind: Kind,
    pub workers: usize,
    now: f64,
    /// The work that a request running since the start would have had.
    progress: f64,
    /// The progress at which each request is done, as bits, which sort as positive numbers do; and its number.
    running: BinaryHeap<Reverse<(u64, u64)>>,
    waiting: VecDeque<(f64, u64)>,
    requests: BTreeMap<u64, R>,
    accepted: u64,
}

impl<R> BackEnd<R> {
    pub fn new(kind: Kind, workers: usize) -> Self {
        let (running, waiting, requests) = Default::default();
        Self { kind, workers, now: 0.0, progress: 0.0, running, waiting, requests, accepted: 0 }
    }

    pub fn in_progress(&self) -> usize {
        self.requests.len()
    }

    pub fn accept(&mut self, request: R, work: f64) {
        self.accepted += 1;
        self.requests.insert(self.accepted, request);
        self.waiting.push_back((work, self.accepted));
        self.start_waiting();
    }

    /// When the next request will be done, if none arrives first.
    pub fn next_answer(&self) -> f64 {
        let left = |&Reverse((done, _))| (f64::from_bits(done) - self.progress).max(0.0);
        self.now + self.running.peek().map_or(f64::INFINITY, left) / self.speed()
    }

    pub fn advance(&mut self, now: f64) {
        self.progress += (now - self.now) * self.speed();
        self.now = now;
    }

    pub fn answer(&mut self) -> R {
        let Reverse((_, number)) = self.running.pop().unwrap();
        self.start_waiting();
        self.requests.remove(&number).unwrap()
    }

    fn start_waiting(&mut self) {
        while self.kind == Kind::Degrading || self.running.len() < self.workers {
            let Some((work, number)) = self.waiting.pop_front() else { break };
            self.running.push(Reverse(((self.progress + work).to_bits(), number)));
        }
    }

    fn speed(&self) -> f64 {
        let crowding = self.running.len() as f64 / self.workers as f64;
        if self.kind == Kind::Pool || crowding <= 1.0 { 1.0 } else { 1.0 / crowding / (0.75 + 0.25 * crowding) }
    }
}
