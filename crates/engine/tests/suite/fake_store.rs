//! A store that answers only when it is told to, with the arithmetic of a local table.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{KeyHandle, Limiter, Nanos, Outcome, Receipt, Table};
use limit_traffic_engine::{OnAnswers, StoreClient};
use limit_traffic_redis::{Action, Answer, BanNews, BanWrite, BansWritten, Digest, Event, Op, Trace, Unanswered};

pub struct FakeStore {
    table: Table,
    jobs: RefCell<Vec<(Vec<Op>, OnAnswers)>>,
    pub is_down: Cell<bool>,
    pub commits: Cell<usize>,
    last_op: RefCell<Option<Op>>,
}

impl FakeStore {
    pub fn new() -> Self {
        let (jobs, is_down, commits, last_op) = Default::default();
        Self { table: Table::new(1 << 16, 1).unwrap(), jobs, is_down, commits, last_op }
    }

    /// Answers what it has been sent, and what the answers lead to.
    pub fn answer(&self, now: Nanos) {
        while !self.jobs.borrow().is_empty() {
            for (ops, done) in self.jobs.take() {
                let admits = |op: &Op| match op.action {
                    Action::Commit { cost, .. } => op.limit.check(self.handle(op, &now), cost).ruling.admits(),
                    _ => true,
                };
                let charges = ops.iter().all(admits);
                done(Ok(&ops.iter().map(|op| self.run(op, charges, now)).collect::<Vec<_>>()));
            }
        }
    }

    pub fn fail(&self) {
        self.jobs.take().into_iter().for_each(|(_, done)| done(Err(Unanswered::NotRun)));
    }

    /// Drops the callbacks, as their panic would.
    pub fn lose(&self) {
        self.jobs.take();
    }

    /// What is used of the limit that it was last asked about.
    pub fn used(&self, now: Nanos) -> u64 {
        self.last_op.borrow().as_ref().map_or(0, |op| op.limit.check(self.handle(op, &now), 1).usage.count)
    }

    fn handle<'a>(&'a self, op: &Op, now: &'a Nanos) -> KeyHandle<'a> {
        KeyHandle {
            table: &self.table,
            key: self.table.key(&[&op.name.zone[..], &op.name.digest.0].concat()),
            clock: now,
        }
    }

    fn run(&self, op: &Op, charges: bool, now: Nanos) -> Answer {
        self.last_op.replace(Some(op.clone()));
        let (limit, handle): (&Limit, _) = (&op.limit, self.handle(op, &now));
        match op.action {
            Action::Commit { cost, spare, .. } => {
                self.commits.update(|count| count + 1);
                let outcome = if charges { limit.commit(handle, cost) } else { limit.check(handle, cost) };
                let spares: Vec<_> = (0..spare).map(|_| limit.commit(handle, 1).receipt).collect();
                let mark = spares.iter().fold(outcome.receipt.mark, |mark, receipt| mark.max(receipt.mark));
                let outcome = Outcome { receipt: Receipt { mark, ..outcome.receipt }, ..outcome };
                return Answer { outcome, spare: spares.iter().map(|receipt| receipt.units).sum() };
            }
            Action::Surcharge(units) => {
                let outcome = limit.check(handle, 1);
                limit.surcharge(handle, units).unwrap();
                return Answer { outcome: Outcome { receipt: Receipt { units, mark: 0 }, ..outcome }, spare: 0 };
            }
            Action::Refund(receipt) => limit.undo(handle, receipt),
            Action::Credit(units) => limit.credit(handle, units),
            Action::Correct(correction) => {
                match u64::try_from(correction.amount) {
                    Ok(units) => limit.surcharge(handle, units).unwrap(),
                    Err(_) => limit.credit(handle, correction.amount.unsigned_abs()),
                }
                return Answer { outcome: limit.check(handle, 1), spare: 1 };
            }
            Action::Reset => limit.reset(handle),
            Action::Look | Action::Renew(_) => {}
        }
        Answer { outcome: limit.check(handle, 1), spare: 0 }
    }
}

pub struct FakeClient(pub Rc<FakeStore>);

impl StoreClient for FakeClient {
    fn can_join(&self, _: Digest, _: Digest) -> bool {
        true
    }

    fn is_down(&self) -> bool {
        self.0.is_down.get()
    }

    fn is_idle(&self) -> bool {
        self.0.jobs.borrow().is_empty()
    }

    fn apply(&self, ops: &[Op], done: OnAnswers) -> Option<Trace> {
        self.0.jobs.borrow_mut().push((ops.into(), done));
        None
    }

    fn add_chore(&self, op: Op, done: OnAnswers) {
        self.apply(&[op], done);
    }

    fn write_bans(&self, _: &[u8], _: &[BanWrite], done: Box<dyn FnOnce(Option<BansWritten>)>) {
        self.apply(&[], Box::new(|_| done(None)));
    }

    fn read_bans(&self, _: &[u8], _: u64, done: Box<dyn FnOnce(Option<BanNews>)>) {
        self.apply(&[], Box::new(|_| done(None)));
    }

    fn read_last_ban_changes(&self, _: &[&[u8]], _: Rc<dyn Fn(usize, u64)>) {}
    fn renew_slots(&self) {}
    fn send_now(&self) {}
    fn flush(&self, _: &mut dyn FnMut(Event)) {}
    fn deliver(&self, _: &mut dyn FnMut(Event)) {}
}
