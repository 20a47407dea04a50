//! The leases of one zone that this worker is fetching, or has fetched and must hand back. The units
//! themselves are in the zone, for all workers to spend.

use std::cell::RefCell;
use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use limit_traffic_core::internal::{Lease, Limit};
use limit_traffic_core::{Admission, Mode, Nanos, Outcome, Receipt};
use limit_traffic_redis::{Action, Answer, Digest, Unanswered};

use super::reservation::{Reservation, Source};
use super::stored::Counter;
use crate::runtime::TICK;

/// The tick that follows hands a lease back within a second.
const KEEP_FOR: Nanos = Nanos(Nanos::SECOND.0 - TICK.0);
/// A lease whose worker has died lapses after this.
const LONGEST_LIFE: Nanos = Nanos::from_secs(2);
/// A quarter of a smaller lease is spent long before the store can answer.
const SMALLEST_KEPT_AHEAD: u64 = 40;

/// Is told whether the store answered.
type Waiter = Box<dyn FnOnce(bool)>;

struct Taken {
    counter: Counter,
    receipt: Receipt,
    due: Nanos,
    end: Nanos,
    _debt: Rc<()>,
}

pub struct Leases {
    /// The most units that one call takes.
    pub size: u64,
    fetching: RefCell<HashMap<Digest, Vec<Waiter>>>,
    taken: RefCell<HashMap<Digest, Taken>>,
}

/// A lease on its way from the store. If this is dropped, as by a panic, nobody goes on waiting for it.
pub struct Fetch {
    leases: Rc<Leases>,
    counter: Counter,
    sent: Nanos,
}

impl Leases {
    pub fn new(size: u64) -> Self {
        Self { size, fetching: RefCell::default(), taken: RefCell::default() }
    }

    /// Admits the request from the machine's lease, if that has enough.
    pub fn spend(reservation: &mut Reservation<'_>) -> bool {
        let (limit, cost) = (&reservation.terms.limit, reservation.terms.cost);
        let Some(before) = lease_of(reservation).spend(cost) else { return false };
        let usage = limit.without(reservation.local_outcome().usage, before.count());
        let receipt = Receipt { units: cost, mark: before.expiry().0 };
        reservation.set_outcome(Source::Lease, Outcome { ruling: Admission::PASS, usage, receipt });
        reservation.remote.iter_mut().for_each(|remote| remote.lease_before = before.count());
        true
    }

    /// Undoes [`spend`](Self::spend).
    pub fn put_back(reservation: &Reservation<'_>) {
        let Receipt { units, mark } = reservation.outcome.receipt;
        lease_of(reservation).deposit(units, Nanos(mark));
    }

    pub fn is_fetching(&self, digest: Digest) -> bool {
        self.fetching.borrow().contains_key(&digest)
    }

    pub fn begin_fetch(self: &Rc<Self>, counter: Counter) -> Fetch {
        self.fetching.borrow_mut().insert(counter.digest, Vec::new());
        Fetch { leases: Rc::clone(self), sent: counter.stored.local.runtime.recent(), counter }
    }

    pub fn await_fetch(&self, digest: Digest, waiter: Waiter) {
        self.fetching.borrow_mut().entry(digest).or_default().push(waiter);
    }

    /// Whether a request that took the lease from `before` units to `left` has reached its last quarter.
    pub fn runs_low(&self, before: u64, left: u64) -> bool {
        (left..before).contains(&(self.size / 4)) && self.size >= SMALLEST_KEPT_AHEAD
    }

    /// Fills a lease that has `left` units, so that the next requests need not wait for the store.
    pub fn top_up(self: &Rc<Self>, counter: &Counter, left: u64) {
        if self.is_fetching(counter.digest) {
            return;
        }
        let (client, fetch) = (counter.stored.store.client(), self.begin_fetch(counter.clone()));
        let action = Action::Commit { cost: 0, mode: Mode::Enforce, spare: self.size - left };
        let take_answer = move |answers: Result<&[Answer], Unanswered>| {
            let answers = answers.inspect_err(|failure| fetch.counter.keep_missed(action, failure.trace(0))).ok();
            // No request is refused by this answer, so no refusal is cached.
            let answer = answers.and_then(<[Answer]>::first).inspect(|answer| fetch.counter.cache_usage(answer));
            fetch.end(answer);
        };
        client.apply(&[counter.op(action)], Box::new(take_answer));
        // By the end of this turn of the loop the rest would be spent.
        client.send_now();
    }

    /// Puts the spare units of an answer in the zone.
    fn deposit(&self, counter: &Counter, answer: &Answer, sent: Nanos) {
        let now = counter.stored.local.runtime.now();
        let receipt = Receipt { units: answer.spare, ..answer.outcome.receipt };
        // Counted from the sending, the window's end is never too late.
        let window_end = matches!(counter.limit, Limit::Quota(_)).then(|| sent + answer.outcome.usage.ends_in);
        let end = window_end.map_or(now + LONGEST_LIFE, |end| end.min(now + LONGEST_LIFE));
        if !lease(counter).deposit(receipt.units, end) {
            return counter.refund(receipt);
        }
        let mut taken = self.taken.borrow_mut();
        let earlier = taken.get(&counter.digest).filter(|taken| taken.end > now).map_or(0, |taken| taken.receipt.units);
        let all = Receipt { units: earlier.saturating_add(receipt.units), ..receipt };
        let _debt = counter.stored.store.owe();
        taken.insert(counter.digest, Taken { counter: counter.clone(), receipt: all, due: now + KEEP_FOR, end, _debt });
        // Other workers may have fetched too, and a machine keeps no more than one lease's worth.
        counter.refund(Receipt { units: lease(counter).withdraw(receipt.units, self.size), ..receipt });
    }

    /// Returns to the store what has not been spent in time.
    pub fn hand_back(&self, now: Nanos) {
        for (_, Taken { counter, receipt, end, .. }) in self.taken.borrow_mut().extract_if(|_, taken| taken.due <= now)
        {
            let units = match counter.limit {
                // After its end, any units in the zone are those of a later window.
                _ if end <= now => 0,
                // An older receipt would refund less, since time has paid more of it.
                Limit::Rate(_) => lease(&counter).withdraw_as_latest(end),
                _ => lease(&counter).withdraw(receipt.units, 0),
            };
            if units > 0 {
                counter.refund_as_chore(Receipt { units, ..receipt });
            }
        }
    }
}

impl Fetch {
    /// Keeps the spare units, and lets the requests that waited for them go on.
    pub fn end(self, answer: Option<&Answer>) {
        if let Some(answer) = answer.filter(|answer| answer.spare > 0) {
            self.leases.deposit(&self.counter, answer, self.sent);
        }
        let waiters = self.leases.fetching.borrow_mut().get_mut(&self.counter.digest).map(mem::take);
        waiters.into_iter().flatten().for_each(|waiter| waiter(answer.is_some()));
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        let waiters = self.leases.fetching.borrow_mut().remove(&self.counter.digest);
        drop(waiters);
    }
}

fn lease(counter: &Counter) -> Lease<'_> {
    Lease::of(counter.handle(), &counter.limit)
}

fn lease_of<'r>(reservation: &Reservation<'r>) -> Lease<'r> {
    let limit = &reservation.terms.limit;
    Lease::of(reservation.local.handle(reservation.key, limit), limit)
}
