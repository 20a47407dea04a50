//! Refunds, settled costs and charges made in the store's place. For a quota, each reaches the store exactly once.

use std::cell::Cell;
use std::rc::Rc;

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Algorithm, Limiter, Quota, Receipt, Record};
use limit_traffic_redis::{Action, Answer, CORRECT_AFTER, Trace, Unanswered};

use super::backlog::{Change, ZoneBacklog};
use super::stored::Counter;

impl Counter {
    /// Gives the store back what it has charged.
    pub fn refund(&self, receipt: Receipt) {
        if !receipt.is_empty() {
            self.send(Action::Refund(receipt));
        }
    }

    /// A refund that may be sent a moment later, and is lost if this worker is killed before its answer.
    pub fn refund_as_chore(&self, receipt: Receipt) {
        let (counter, action) = (self.clone(), Action::Refund(receipt));
        let done = move |answers: Result<&[Answer], Unanswered>| match answers {
            Ok(answers) => answers.iter().for_each(|answer| counter.cache(answer)),
            Err(failure) => counter.keep_missed(action, failure.trace(0)),
        };
        self.stored.store.client().add_chore(self.op(action), Box::new(done));
    }

    /// Charges or refunds the difference between what the store has charged and the true `cost`.
    pub fn settle(&self, receipt: Receipt, cost: u64) {
        match cost.checked_sub(receipt.units) {
            Some(0) => {}
            Some(more) => self.send(Action::Surcharge(more)),
            None => self.refund(Receipt { units: receipt.units - cost, ..receipt }),
        }
    }

    /// A quota's change is in the backlog until the store has answered. Any other is lost if the store fails.
    fn send(&self, action: Action) {
        let (counter, entry) = (self.clone(), Rc::new(Cell::new(None)));
        let kept = Rc::clone(&entry);
        let done = move |answers: Result<&[Answer], Unanswered>| match answers {
            Ok(answers) => {
                kept.get().zip(counter.stored.backlog.as_ref()).inspect(|(id, backlog)| backlog.confirm(*id));
                answers.iter().for_each(|answer| counter.cache(answer));
            }
            Err(failure) => {
                if kept.get().is_none() {
                    counter.keep_missed(action, failure.trace(0));
                }
                counter.cache_missed(action);
            }
        };
        let trace = self.stored.store.client().apply(&[self.op(action)], Box::new(done));
        if let Some((backlog, change, amount)) = self.change(action, trace) {
            let due = self.stored.local.runtime.now() + CORRECT_AFTER;
            entry.set(backlog.keep_ahead(Change { due, ..change }, amount));
        }
    }

    /// Sees to it that an op without an answer ends up as it should: a commit undone, and any other made.
    pub fn keep_missed(&self, action: Action, trace: Option<Trace>) {
        self.change(action, trace).inspect(|(backlog, change, amount)| backlog.keep(*change, *amount));
    }

    /// Makes the copy in the zone show a change that the store has not answered.
    fn cache_missed(&self, action: Action) {
        match action {
            // A full zone is counted and warned of by the table.
            Action::Surcharge(units) => _ = self.limit.surcharge(self.handle(), units),
            Action::Refund(receipt) => self.limit.credit(self.handle(), receipt.units),
            _ => {}
        }
    }

    /// What the backlog must keep for an op, and the amount. `None` if it needs nothing.
    fn change(&self, action: Action, trace: Option<Trace>) -> Option<(&ZoneBacklog, Change, i64)> {
        let (backlog, quota) = self.quota()?;
        let now = self.stored.local.runtime.now();
        // The store knows by a mark which window a charge went to. That window has surely ended by then.
        let surely_ended = now + quota.window().length() + quota.window().length();
        let (ends, mark, amount, is_wanted) = match action {
            Action::Surcharge(units) => (now + quota.check(self.handle(), 1).usage.ends_in, 0, signed(units), true),
            Action::Refund(receipt) => (surely_ended, receipt.mark, -signed(receipt.units), true),
            // A value counts only once however often it is added, and another request may have sent it since.
            Action::Commit { cost, .. } if trace.is_some() && quota.value().is_none() => {
                (surely_ended, 0, signed(if self.limit.takes_cost() { cost } else { 1 }), false)
            }
            _ => return None,
        };
        Some((backlog, Change { is_wanted, trace, ..Change::unsent(self.digest, quota, ends, mark) }, amount))
    }

    /// Keeps for the store what the zone has charged in its place.
    pub fn keep_local_charge(&self, receipt: Receipt) {
        self.keep_local(receipt, signed(receipt.units));
    }

    /// Keeps for the store what the zone has given back of such a charge.
    pub fn keep_local_refund(&self, receipt: Receipt) {
        self.keep_local(receipt, -signed(receipt.units));
    }

    /// Does as [`settle`](Self::settle) for a charge that the zone has made in the store's place.
    pub fn settle_locally(&self, quota: Quota, receipt: Receipt, cost: u64) {
        match cost.checked_sub(receipt.units) {
            Some(more) => match quota.surcharge(self.handle(), more) {
                Ok(surcharge) => self.keep_local_charge(surcharge),
                Err(_) => self.keep_missed(Action::Surcharge(more), None),
            },
            None => {
                let refund = Receipt { units: receipt.units - cost, ..receipt };
                quota.undo(self.handle(), refund);
                self.keep_local_refund(refund);
            }
        }
    }

    fn keep_local(&self, receipt: Receipt, amount: i64) {
        if let Some((backlog, quota)) = self.quota().filter(|_| amount != 0) {
            let ends = quota.window_end(receipt);
            let mark = if quota.algorithm() == Algorithm::Log { backlog.log_mark(ends) } else { 0 };
            backlog.keep(Change::unsent(self.digest, quota, ends, mark), amount);
        }
    }

    fn quota(&self) -> Option<(&ZoneBacklog, Quota)> {
        if let Limit::Quota(quota) = self.limit { Some((self.stored.backlog.as_ref()?, quota)) } else { None }
    }
}

/// No count goes higher.
fn signed(units: u64) -> i64 {
    units.min(Record::MAX_COUNT) as i64
}
