//! The event loop's side of a store. Nothing here blocks, and callbacks may call the client again.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{io, mem};

use crate::batch::{Batch, Done, Jobs, isolate};
use crate::chores::{self, Chores};
use crate::queue::Queue;
use crate::receipt::Receipts;
use crate::script::{Call, Reader};
use crate::slots::Slots;
use crate::thread::{Failed, Message, Order, Thread};
use crate::window::{self, Window};
use crate::{Answer, BanNews, BanWrite, BansWritten, Config, Digest, Layout, Op, Trace, Unanswered, bans};

/// Past this many waiting ops a request's call fails at once, so that memory stays bounded.
pub(crate) const MOST_WAITING_OPS: usize = 65_536;
/// How long a request waits to be sent while the store keeps answering, if the timeout is shorter.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// What an operator should know of.
#[derive(Debug)]
pub enum Event {
    /// A script call has ended.
    Call {
        /// How long it took, or `None` if it failed.
        latency: Option<Duration>,
    },
    /// The circuit breaker has opened, for this reason.
    Down(String),
    /// The store answers.
    Up,
}

type OnReply = Box<dyn FnOnce(Option<Reader<'_>>)>;

/// What is to be done with a call's reply.
enum Pending {
    Jobs(Jobs),
    BanWrite(OnReply),
    /// Nothing is lost if the process exits without it.
    BanRead(OnReply),
}

struct Sent {
    pending: Pending,
    at: Instant,
    request_ops: usize,
}

struct State {
    queue: Queue,
    chores: Chores<(Op, Done)>,
    ban_calls: Vec<(Call, Pending)>,
    sent: HashMap<u64, Sent>,
    last_ticket: u64,
    /// The calls that could not be sent, whose callbacks have yet to run.
    dropped: Vec<Pending>,
    window: Window,
    request_ops_sent: usize,
    slots: Slots,
    receipts: Receipts,
    is_down: bool,
}

impl State {
    fn add(&mut self, ops: &[Op], done: Done) -> Option<Trace> {
        ops.iter().for_each(|op| self.slots.note_sent(op));
        self.queue.add(ops, done)
    }

    fn give_up(&mut self, patience: Duration) {
        let batches = self.queue.give_up(patience, MOST_WAITING_OPS);
        self.dropped.extend(batches.into_iter().map(|batch| Pending::Jobs(batch.into_jobs())));
    }
}

/// One process's link to a store. Each callback is run once, from [`flush`](Self::flush) or
/// [`deliver`](Self::deliver), with `None` or an error if the store failed or was late.
pub struct Client {
    thread: Thread,
    prefix: Vec<u8>,
    timeout: Duration,
    is_cluster: bool,
    state: RefCell<State>,
}

impl Client {
    /// Starts the thread, which calls `wake` when there is something to deliver. More may come without
    /// another call, so [`deliver`](Self::deliver) must follow each. `seed` must be random: it
    /// keeps this process's slots and receipts apart from all others.
    pub fn start(config: Config, seed: u64, wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        let (prefix, timeout) = (config.prefix.clone(), config.timeout);
        let is_cluster = matches!(config.layout, Layout::Cluster);
        let state = RefCell::new(State {
            queue: Queue::new(prefix.clone(), is_cluster, seed),
            chores: Chores::new(),
            ban_calls: Vec::new(),
            sent: HashMap::new(),
            last_ticket: 0,
            dropped: Vec::new(),
            window: Window::new(timeout),
            request_ops_sent: 0,
            slots: Slots::default(),
            receipts: Receipts::new(is_cluster),
            is_down: false,
        });
        Ok(Self { thread: Thread::spawn(config, Box::new(wake))?, prefix, timeout, is_cluster, state })
    }

    /// Whether ops on these two keys may be in one job.
    pub fn can_join(&self, one: Digest, other: Digest) -> bool {
        !self.is_cluster || one == other
    }

    /// Whether the circuit breaker is open.
    pub fn is_down(&self) -> bool {
        self.state.borrow().is_down || !self.thread.is_alive()
    }

    /// Queues a job. Its commits are all or nothing. If it only changes counts, returns the trace of its first op.
    pub fn apply(&self, ops: &[Op], done: impl FnOnce(Result<&[Answer], Unanswered>) + 'static) -> Option<Trace> {
        self.state.borrow_mut().add(ops, Box::new(done))
    }

    /// Queues an op that no request waits for, and that may be sent a moment later.
    pub fn add_chore(&self, op: Op, done: impl FnOnce(Result<&[Answer], Unanswered>) + 'static) {
        self.state.borrow_mut().chores.add((op, Box::new(done)), Instant::now());
    }

    /// Queues the renewals of conn slots. Call it at least twice a second.
    pub fn renew_slots(&self) {
        let renewals = self.state.borrow_mut().slots.due_renewals();
        renewals.into_iter().for_each(|renewal| self.add_chore(renewal, |_| {}));
    }

    /// Queues changes of a zone's bans.
    pub fn write_bans(&self, zone: &[u8], writes: &[BanWrite], done: impl FnOnce(Option<BansWritten>) + 'static) {
        let count = writes.len();
        let decode = move |reply: Reader<'_>| BansWritten::decode(reply, count);
        let pending = Pending::BanWrite(Box::new(move |reply| done(reply.and_then(decode))));
        self.state.borrow_mut().ban_calls.push((BanWrite::call(&self.prefix, zone, writes), pending));
    }

    /// Queues a reading of the bans that have changed since `cursor`, which starts at zero.
    pub fn read_bans(&self, zone: &[u8], cursor: u64, done: impl FnOnce(Option<BanNews>) + 'static) {
        let pending = Pending::BanRead(Box::new(|reply| done(reply.and_then(BanNews::decode))));
        self.state.borrow_mut().ban_calls.push((BanNews::call(&self.prefix, zone, cursor), pending));
    }

    /// Asks where the cursors of these zones' bans would end, in as few calls as the store allows.
    /// `found` is given a zone's index and its cursor, unless the call fails.
    pub fn read_last_ban_changes(&self, zones: &[&[u8]], found: impl Fn(usize, u64) + Clone + 'static) {
        let per_call = if self.is_cluster { 1 } else { bans::MOST_ZONES_IN_CALL };
        for (number, zones) in zones.chunks(per_call).enumerate() {
            let found = found.clone();
            let pending = Pending::BanRead(Box::new(move |mut reply| {
                let cursors = std::iter::from_fn(|| reply.as_mut()?.numbers());
                cursors.zip(number * per_call..).for_each(|([cursor], index)| found(index, cursor));
            }));
            self.state.borrow_mut().ban_calls.push((bans::last_changes_call(&self.prefix, zones), pending));
        }
    }

    /// Whether nothing but readings of bans is under way.
    pub fn is_idle(&self) -> bool {
        let state = self.state.borrow();
        let mut calls = state.ban_calls.iter().map(|call| &call.1).chain(state.sent.values().map(|sent| &sent.pending));
        state.queue.is_empty() && state.chores.is_empty() && calls.all(|call| matches!(call, Pending::BanRead(_)))
    }

    /// Sends what is queued, which costs the same for one job as for many.
    pub fn flush(&self, mut observe: impl FnMut(Event)) {
        self.start_chores();
        loop {
            self.send_now();
            let dropped = mem::take(&mut self.state.borrow_mut().dropped);
            if dropped.is_empty() {
                return;
            }
            for pending in dropped {
                observe(Event::Call { latency: None });
                self.finish(pending, None, false);
            }
        }
    }

    fn start_chores(&self) {
        let state = &mut *self.state.borrow_mut();
        let due = state.chores.take_due(Instant::now());
        if !due.is_empty() && !state.chores.is_empty() {
            self.thread.wake_after(chores::PAUSE);
        }
        for (op, done) in due {
            if !state.slots.is_outdated(&op) {
                state.add(&[op], done);
            }
        }
    }

    /// Sends the jobs that are queued, and runs no callback. A [`flush`](Self::flush) must follow.
    pub fn send_now(&self) {
        let state = &mut *self.state.borrow_mut();
        // Calls to a server that is down fail at once, and must not hold up those to the others.
        let window = if state.is_down { window::LARGEST_SIZE } else { state.window.size() };
        let as_call = |(batch, request_ops): (Batch, usize)| {
            let (call, jobs) = batch.split(&self.prefix, &mut state.receipts);
            (call, Pending::Jobs(jobs), request_ops)
        };
        let batches = state.queue.take(window.saturating_sub(state.request_ops_sent)).into_iter().map(as_call);
        let ban_calls = mem::take(&mut state.ban_calls).into_iter().map(|(call, pending)| (call, pending, 0));
        let (at, mut orders) = (Instant::now(), Vec::new());
        for (call, pending, request_ops) in batches.chain(ban_calls) {
            if !self.thread.is_alive() {
                state.dropped.push(pending);
                continue;
            }
            state.request_ops_sent += request_ops;
            state.last_ticket += 1;
            state.sent.insert(state.last_ticket, Sent { pending, at, request_ops });
            orders.push(Order { ticket: state.last_ticket, call });
        }
        self.thread.send(orders);
        state.give_up(if self.thread.is_alive() { self.timeout.max(LONGEST_WAIT) } else { Duration::ZERO });
    }

    /// Runs the callbacks of the calls that have ended, and sends what they queue.
    pub fn deliver(&self, mut observe: impl FnMut(Event)) {
        while let Some(message) = self.thread.receive() {
            match message {
                Message::Health(health) => {
                    self.state.borrow_mut().is_down = health.is_err();
                    observe(health.map_or_else(Event::Down, |()| Event::Up));
                }
                Message::Reply { ticket, reply } => {
                    let latency = reply.as_ref().ok().map(|(_, latency)| *latency);
                    observe(Event::Call { latency });
                    if let Some(pending) = self.note_end(ticket, latency) {
                        let may_have_run = !matches!(reply, Err(Failed::NotRun));
                        self.finish(pending, reply.as_ref().ok().map(|(bytes, _)| Reader(bytes)), may_have_run);
                    }
                }
            }
        }
        self.flush(observe);
    }

    fn note_end(&self, ticket: u64, latency: Option<Duration>) -> Option<Pending> {
        let state = &mut *self.state.borrow_mut();
        let Sent { pending, at, request_ops } = state.sent.remove(&ticket)?;
        state.request_ops_sent -= request_ops;
        match latency {
            // A window that is not full has not shown that a larger one would do.
            Some(latency) => {
                state.window.note_answer(latency, if state.queue.has_requests() { request_ops } else { 0 })
            }
            None if state.is_down => {}
            None => {
                state.window.note_failure(at, Instant::now());
                state.give_up(self.timeout);
            }
        }
        Some(pending)
    }

    fn finish(&self, pending: Pending, reply: Option<Reader<'_>>, may_have_run: bool) {
        let jobs = match pending {
            Pending::BanWrite(on_reply) | Pending::BanRead(on_reply) => return isolate(|| on_reply(reply)),
            Pending::Jobs(jobs) => jobs,
        };
        let answers = reply.and_then(|reply| jobs.decode(reply));
        for (index, (op, mark)) in jobs.ops.iter().enumerate().filter(|_| may_have_run) {
            let answer = answers.as_ref().map(|answers| &answers[index]);
            let release = self.state.borrow_mut().slots.note_answer(op, *mark, answer);
            if let Some(release) = release {
                self.apply(&[release], |_| {});
            }
        }
        if let Some(receipt) = jobs.finish(answers.as_deref(), may_have_run) {
            self.state.borrow_mut().receipts.confirm(receipt);
        }
    }
}
