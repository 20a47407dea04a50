//! The calls that have yet to be sent. Upkeep never waits behind requests.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::batch::{Batch, Done};
use crate::{Action, Digest, Op, Trace};

pub(crate) struct Queue {
    prefix: Vec<u8>,
    is_cluster: bool,
    last_mark: u64,
    last_call: u64,
    /// The commits and looks that requests wait for, with when each batch was begun.
    requests: VecDeque<(Instant, Batch)>,
    request_ops: usize,
    /// All other ops.
    upkeep: Vec<Batch>,
}

impl Queue {
    pub fn new(prefix: Vec<u8>, is_cluster: bool, seed: u64) -> Self {
        Self {
            prefix,
            is_cluster,
            last_mark: seed,
            last_call: seed,
            requests: VecDeque::new(),
            request_ops: 0,
            upkeep: Vec::new(),
        }
    }

    /// Returns the trace of the first op, unless a request waits for the job: its batch may yet be appended to another.
    pub fn add(&mut self, ops: &[Op], done: Done) -> Option<Trace> {
        let digest: Option<Digest> = ops.first().filter(|_| self.is_cluster).map(|op| op.name.digest);
        let mut new_batch = || {
            self.last_call = self.last_call.wrapping_add(1);
            Batch::new(digest, self.last_call)
        };
        if ops.iter().any(|op| matches!(op.action, Action::Commit { .. } | Action::Look)) {
            self.request_ops += ops.len();
            if !self.requests.back().is_some_and(|(_, batch)| batch.takes(digest)) {
                self.requests.push_back((Instant::now(), new_batch()));
            }
            self.requests.back_mut()?.1.add(&self.prefix, ops, &mut self.last_mark, done);
            return None;
        }
        if !self.upkeep.last().is_some_and(|batch| batch.takes(digest)) {
            self.upkeep.push(new_batch());
        }
        Some(self.upkeep.last_mut()?.add(&self.prefix, ops, &mut self.last_mark, done))
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.upkeep.is_empty()
    }

    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }

    /// All upkeep, and then requests until `room` ops are taken. Each batch comes with its number of
    /// requests' ops.
    pub fn take(&mut self, mut room: usize) -> Vec<(Batch, usize)> {
        let mut taken: Vec<_> = self.upkeep.drain(..).map(|batch| (batch, 0)).collect();
        while room > 0
            && let Some((_, batch)) = self.requests.pop_front()
        {
            let count = batch.len();
            (room, self.request_ops) = (room.saturating_sub(count), self.request_ops - count);
            match taken.last_mut() {
                // When there are few, releases and commits share one call.
                Some((last, requests)) if last.takes_all(&batch) => {
                    last.append(batch);
                    *requests += count;
                }
                _ => taken.push((batch, count)),
            }
        }
        taken
    }

    /// Removes the requests that have waited longer than `patience`, and the newest beyond `most_ops`.
    pub fn give_up(&mut self, patience: Duration, most_ops: usize) -> Vec<Batch> {
        let mut dropped = Vec::new();
        loop {
            let next = match self.requests.front() {
                Some((began, _)) if began.elapsed() > patience => self.requests.pop_front(),
                _ if self.request_ops > most_ops => self.requests.pop_back(),
                _ => None,
            };
            let Some((_, batch)) = next else { return dropped };
            self.request_ops -= batch.len();
            dropped.push(batch);
        }
    }
}
