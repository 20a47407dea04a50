//! The event loop's side of a store. Nothing here blocks, and callbacks may call the client again.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io;
use std::rc::Rc;
use std::time::{Duration, Instant};

use limit_traffic_core::internal::Limit;

use crate::batch::{Batch, Done, Jobs};
use crate::script::{Call, Reader};
use crate::slots::Slots;
use crate::thread::{Message, Order, Thread};
use crate::{Action, Answer, BanChange, BanNews, Config, Digest, Layout, Op};

/// Ops under way in one process. Past this a call fails at once, so that memory stays bounded.
pub(crate) const MOST_IN_FLIGHT: usize = 16_384;
/// Chores come due by the thousand. Sent all at once, they would make the requests behind them late.
pub(crate) const MOST_CHORES_IN_FLIGHT: usize = 128;
/// Past this a chore is dropped, as one whose call fails is.
const MOST_CHORES: usize = 262_144;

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

enum Waiting {
    Jobs(Jobs),
    Change(OnReply),
    Reading(OnReply),
}

impl Waiting {
    /// Readings come at a fixed pace, and nothing is lost with one.
    fn weight(&self) -> usize {
        match self {
            Self::Jobs(jobs) => jobs.ops.len(),
            Self::Change(_) => 1,
            Self::Reading(_) => 0,
        }
    }

    /// Releases and renewals are bounded by the slots that are held, and dropping one does harm.
    fn keeps_slots(&self) -> bool {
        let keeps_slot =
            |op: &Op| matches!(op.limit, Limit::Concurrency(_)) && !matches!(op.action, Action::Commit { .. });
        matches!(self, Self::Jobs(jobs) if jobs.ops.iter().any(|(op, _)| keeps_slot(op)))
    }
}

#[derive(Default)]
struct Books {
    open: Option<Batch>,
    ready: Vec<(Call, Waiting)>,
    sent: HashMap<u64, Waiting>,
    /// What there was no room for.
    dropped: Vec<Waiting>,
    chores: VecDeque<(Op, Done)>,
    in_flight: usize,
    last_ticket: u64,
    last_mark: u64,
    slots: Slots,
}

impl Books {
    fn close_batch(&mut self) {
        if let Some((call, jobs)) = self.open.take().map(Batch::split) {
            self.ready.push((call, Waiting::Jobs(jobs)));
        }
    }
}

/// One process's link to a store. Each callback is run once, from [`flush`](Self::flush) or
/// [`deliver`](Self::deliver), with `None` if the store failed or was late.
pub struct Client {
    thread: Thread,
    prefix: Vec<u8>,
    timeout: Duration,
    is_cluster: bool,
    books: RefCell<Books>,
    chores_in_flight: Rc<Cell<usize>>,
}

impl Client {
    /// Starts the thread, which calls `wake` whenever there is something to deliver. `seed` must be
    /// random: it keeps this process's slots apart from all others.
    pub fn start(config: Config, seed: u64, wake: impl Fn() + Send + 'static) -> io::Result<Self> {
        Ok(Self {
            prefix: config.prefix.clone(),
            timeout: config.timeout,
            is_cluster: matches!(config.layout, Layout::Cluster),
            thread: Thread::spawn(config, Box::new(wake))?,
            books: RefCell::new(Books { last_mark: seed, ..Books::default() }),
            chores_in_flight: Rc::default(),
        })
    }

    /// Whether ops on these two keys may be in one job.
    pub fn can_join(&self, one: Digest, other: Digest) -> bool {
        !self.is_cluster || one == other
    }

    /// Queues a job. Its commits are all or nothing.
    pub fn apply(&self, ops: &[Op], done: impl FnOnce(Option<&[Answer]>) + 'static) {
        let books = &mut *self.books.borrow_mut();
        let digest = ops.first().filter(|_| self.is_cluster).map(|op| op.name.digest);
        if books.open.as_ref().is_some_and(|batch| !batch.takes(digest)) {
            books.close_batch();
        }
        ops.iter().for_each(|op| books.slots.note_sent(op));
        books.open.get_or_insert_with(|| Batch::new(digest)).add(
            &self.prefix,
            ops,
            &mut books.last_mark,
            Box::new(done),
        );
    }

    /// Queues an op that no request waits for. Its callback is not run if there is no room for it.
    pub fn add_chore(&self, op: Op, done: impl FnOnce(Option<&[Answer]>) + 'static) {
        let chores = &mut self.books.borrow_mut().chores;
        if chores.len() < MOST_CHORES {
            chores.push_back((op, Box::new(done)));
        }
    }

    fn start_chores(&self) {
        while self.chores_in_flight.get() < MOST_CHORES_IN_FLIGHT {
            let Some((op, done)) = self.books.borrow_mut().chores.pop_front() else { return };
            if !self.books.borrow().slots.is_outdated(&op) {
                let in_flight = Rc::clone(&self.chores_in_flight);
                in_flight.update(|count| count + 1);
                self.apply(&[op], move |answers| {
                    in_flight.update(|count| count - 1);
                    done(answers);
                });
            }
        }
    }

    /// Queues a change of a key's ban. The callback learns whether it was made.
    pub fn change_ban(&self, zone: &[u8], digest: Digest, change: BanChange, done: impl FnOnce(bool) + 'static) {
        self.queue(change.call(&self.prefix, zone, digest), Waiting::Change(Box::new(|reply| done(reply.is_some()))));
    }

    /// Queues a reading of the bans that have changed since `cursor`, which starts at zero.
    pub fn read_bans(&self, zone: &[u8], cursor: u64, done: impl FnOnce(Option<BanNews>) + 'static) {
        let waiting = Waiting::Reading(Box::new(|reply| done(reply.and_then(BanNews::decode))));
        self.queue(BanNews::call(&self.prefix, zone, cursor), waiting);
    }

    fn queue(&self, call: Call, waiting: Waiting) {
        self.books.borrow_mut().ready.push((call, waiting));
    }

    /// Queues the renewals of conn slots. Call it at least twice a second.
    pub fn renew_slots(&self) {
        let renewals = self.books.borrow_mut().slots.due_renewals();
        renewals.into_iter().for_each(|renewal| self.add_chore(renewal, |_| {}));
    }

    /// Whether nothing but readings of bans is under way.
    pub fn is_idle(&self) -> bool {
        let books = self.books.borrow();
        books.open.is_none() && books.ready.is_empty() && books.chores.is_empty() && books.in_flight == 0
    }

    /// Sends all that is queued, which costs the same for one job as for many.
    pub fn flush(&self, mut observe: impl FnMut(Event)) {
        loop {
            self.start_chores();
            self.send_now();
            let dropped = std::mem::take(&mut self.books.borrow_mut().dropped);
            if dropped.is_empty() {
                return;
            }
            for waiting in dropped {
                observe(Event::Call { latency: None });
                self.finish(waiting, None, false);
            }
        }
    }

    /// Sends the jobs that are queued, and runs no callback. A [`flush`](Self::flush) must follow.
    pub fn send_now(&self) {
        let books = &mut *self.books.borrow_mut();
        books.close_batch();
        let (deadline, mut orders) = (Instant::now() + self.timeout, Vec::new());
        for (call, waiting) in books.ready.drain(..) {
            if !self.thread.is_alive() || books.in_flight >= MOST_IN_FLIGHT && !waiting.keeps_slots() {
                books.dropped.push(waiting);
                continue;
            }
            books.in_flight += waiting.weight();
            books.last_ticket += 1;
            books.sent.insert(books.last_ticket, waiting);
            orders.push(Order { ticket: books.last_ticket, call, deadline });
        }
        self.thread.send(orders);
    }

    /// Runs the callbacks of the calls that have ended, and sends what they queue.
    pub fn deliver(&self, mut observe: impl FnMut(Event)) {
        while let Some(message) = self.thread.receive() {
            match message {
                Message::Health(Ok(())) => observe(Event::Up),
                Message::Health(Err(reason)) => observe(Event::Down(reason)),
                Message::Reply { ticket, reply } => {
                    observe(Event::Call { latency: reply.as_ref().map(|(_, latency)| *latency) });
                    let waiting = self.books.borrow_mut().sent.remove(&ticket);
                    if let Some(waiting) = waiting {
                        self.books.borrow_mut().in_flight -= waiting.weight();
                        self.finish(waiting, reply.as_ref().map(|(bytes, _)| Reader(bytes)), true);
                    }
                }
            }
        }
        self.flush(observe);
    }

    fn finish(&self, waiting: Waiting, reply: Option<Reader<'_>>, was_sent: bool) {
        let jobs = match waiting {
            Waiting::Change(on_reply) | Waiting::Reading(on_reply) => return on_reply(reply),
            Waiting::Jobs(jobs) => jobs,
        };
        let answers = reply.and_then(|reply| jobs.decode(reply));
        for (index, (op, mark)) in jobs.ops.iter().enumerate().filter(|_| was_sent) {
            let answer = answers.as_ref().map(|answers| &answers[index]);
            let release = self.books.borrow_mut().slots.note_answer(op, *mark, answer);
            if let Some(release) = release {
                self.apply(&[release], |_| {});
            }
        }
        jobs.finish(answers.as_deref());
    }
}
