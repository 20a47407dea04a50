//! The leases that this worker is fetching, or has fetched and must hand back. The units themselves
//! are in the zone, for all workers to spend.

use std::cell::RefCell;
use std::collections::HashMap;

use limit_traffic_core::internal::{Lease, Limit};
use limit_traffic_core::{Clock, Mode, Nanos, Receipt};
use limit_traffic_redis::{Action, Answer, Name};

use super::Remote;
use crate::system::SystemClock;
use crate::worker::TICK;

/// The tick that follows hands a lease back within a second.
const KEEP_FOR: Nanos = Nanos(Nanos::SECOND.0 - TICK.0);
/// A lease whose worker has died lapses after this.
const LONGEST_LIFE: Nanos = Nanos::from_secs(2);
/// A quarter of a smaller lease is spent long before the store can answer.
const SMALLEST_KEPT_AHEAD: u64 = 40;

/// Is told whether the store answered.
type Waiter = Box<dyn FnOnce(bool)>;

struct Taken {
    remote: Remote,
    receipt: Receipt,
    due: Nanos,
    end: Nanos,
}

/// A lease on its way from the store. If this is dropped, as by a panic, nobody goes on waiting for it.
pub struct Fetch(Remote);

impl Fetch {
    /// Puts the spare units of a fetch that was sent at `sent` in the zone, and lets its waiters go on.
    pub fn end(self, answer: Option<&Answer>, sent: Nanos) {
        let (remote, leases) = (self.0, &self.0.store.leases);
        let waiters = leases.fetching.borrow_mut().get_mut(&remote.name()).map(std::mem::take);
        drop(self);
        let fetched = answer.filter(|answer| answer.spare > 0).map(|answer| leases.deposit(remote, answer, sent));
        waiters.into_iter().flatten().for_each(|waiter| waiter(answer.is_some()));
        if let Some(receipt) = fetched {
            // Other workers may have fetched too, and a machine keeps no more than one lease's worth.
            refund(remote, lease(&remote).withdraw(receipt.units, remote.zone.options.lease), receipt);
        }
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        let waiters = self.0.store.leases.fetching.borrow_mut().remove(&self.0.name());
        drop(waiters);
    }
}

#[derive(Default)]
pub struct Leases {
    fetching: RefCell<HashMap<Name, Vec<Waiter>>>,
    taken: RefCell<HashMap<Name, Taken>>,
}

impl Leases {
    pub fn is_empty(&self) -> bool {
        self.taken.borrow().is_empty()
    }

    pub fn is_fetching(&self, remote: &Remote) -> bool {
        self.fetching.borrow().contains_key(&remote.name())
    }

    pub fn begin_fetch(&self, remote: &Remote) -> Fetch {
        self.fetching.borrow_mut().insert(remote.name(), Vec::new());
        Fetch(*remote)
    }

    /// Tops up a lease that a request has just taken from `before` units to its last quarter, so that
    /// the next requests need not wait for the store.
    #[inline]
    pub fn keep_ahead(&'static self, remote: Remote, before: u64, left: u64) {
        let size = remote.zone.options.lease;
        if (left..before).contains(&(size / 4)) && size >= SMALLEST_KEPT_AHEAD && !self.is_fetching(&remote) {
            let Some(client) = remote.store.client() else { return };
            let fetch = self.begin_fetch(&remote);
            let (action, sent) =
                (Action::Commit { cost: 0, mode: Mode::Enforce, spare: size - left }, SystemClock.recent());
            client.apply(&[remote.op(action)], move |answers| {
                // No request is refused by this answer, so it starts no hold.
                let answer = answers.and_then(<[Answer]>::first).inspect(|answer| remote.copy_usage(answer));
                fetch.end(answer, sent);
            });
            // By the end of this turn of the loop the rest would be spent.
            client.send_now();
        }
    }

    pub fn await_fetch(&self, remote: &Remote, waiter: impl FnOnce(bool) + 'static) {
        self.fetching.borrow_mut().entry(remote.name()).or_default().push(Box::new(waiter));
    }

    /// Returns the receipt of what the zone has taken.
    fn deposit(&self, remote: Remote, answer: &Answer, sent: Nanos) -> Receipt {
        let (now, receipt) = (SystemClock.now(), Receipt { units: answer.spare, ..answer.outcome.receipt });
        // Counted from the sending, the window's end is never too late.
        let window_end = matches!(remote.limit, Limit::Quota(_)).then(|| sent + answer.outcome.usage.ends_in);
        let end = window_end.map_or(now + LONGEST_LIFE, |end| end.min(now + LONGEST_LIFE));
        if !lease(&remote).deposit(receipt.units, end) {
            refund(remote, receipt.units, receipt);
            return Receipt::default();
        }
        let mut taken = self.taken.borrow_mut();
        let earlier = taken.get(&remote.name()).filter(|taken| taken.end > now).map_or(0, |taken| taken.receipt.units);
        let all = Receipt { units: earlier.saturating_add(receipt.units), ..receipt };
        taken.insert(remote.name(), Taken { remote, receipt: all, due: now + KEEP_FOR, end });
        receipt
    }

    pub(super) fn hand_back(&self) {
        let now = SystemClock.now();
        for (_, Taken { remote, receipt, end, .. }) in self.taken.borrow_mut().extract_if(|_, taken| taken.due <= now) {
            let units = match remote.limit {
                // After its end, any units in the zone are those of a later window.
                _ if end <= now => 0,
                // An older receipt would refund less, since time has paid more of it.
                Limit::Rate(_) => lease(&remote).withdraw_as_latest(end),
                _ => lease(&remote).withdraw(receipt.units, 0),
            };
            if units > 0 {
                remote.send_later(Action::Refund(Receipt { units, ..receipt }));
            }
        }
    }
}

fn lease(remote: &Remote) -> Lease<'static> {
    Lease::of(remote.account(), &remote.limit)
}

fn refund(remote: Remote, units: u64, receipt: Receipt) {
    if units > 0 {
        remote.send(Action::Refund(Receipt { units, ..receipt }));
    }
}
