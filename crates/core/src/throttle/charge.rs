//! What a request asks of one limit.

use std::time::Duration;

use crate::ban::{Ban, BanPolicy};
use crate::limiter::Limit;
use crate::{Admission, ConcurrencyLimit, KeyHandle, Limiter, Outcome, Quota, RateLimit, Receipt, Retry};

/// A limit, a key and a cost, for [`Throttle::admit`](crate::Throttle::admit). Each kind of limit makes
/// one with `for_key`. It costs one unit unless it is given another cost.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Charge<'k> {
    pub(super) limit: UnlessBanned,
    pub(super) key: &'k [u8],
    pub(super) cost: u64,
    pub(super) is_estimate: bool,
    pub(super) ban_policy: Option<BanPolicy>,
}

impl<'k> Charge<'k> {
    fn new(limit: Limit, key: &'k [u8]) -> Self {
        Self { limit: UnlessBanned(limit), key, cost: 1, is_estimate: false, ban_policy: None }
    }

    /// At this cost. Zero charges nothing, but is refused if one unit would be. A concurrency limit and a
    /// [`Log`](crate::Algorithm::Log) quota count requests, whatever they cost.
    pub fn costing(self, cost: u64) -> Self {
        Self { cost, is_estimate: false, ..self }
    }

    /// Like [`costing`](Self::costing), for a cost that [`Permit::settle`](crate::Permit::settle) corrects.
    pub fn estimating(self, cost: u64) -> Self {
        Self { cost, is_estimate: true, ..self }
    }

    /// Bans the key for `duration` once such charges have been refused `refusals` times within that time.
    pub fn banning_after(self, refusals: u64, duration: Duration) -> Self {
        Self {
            ban_policy: Some(BanPolicy { duration: duration.into(), after: refusals, within: duration.into() }),
            ..self
        }
    }
}

impl RateLimit {
    /// One request by `key`. Limits of the same rate share a key's count.
    pub fn for_key<'k>(&self, key: &'k (impl AsRef<[u8]> + ?Sized)) -> Charge<'k> {
        Charge::new(Limit::Rate(*self), key.as_ref())
    }
}

impl ConcurrencyLimit {
    /// One request by `key`. All concurrency limits share a key's count.
    pub fn for_key<'k>(&self, key: &'k (impl AsRef<[u8]> + ?Sized)) -> Charge<'k> {
        Charge::new(Limit::Concurrency(*self), key.as_ref())
    }
}

impl Quota {
    /// One request by `key`. Quotas of the same window and algorithm share a key's count.
    pub fn for_key<'k>(&self, key: &'k (impl AsRef<[u8]> + ?Sized)) -> Charge<'k> {
        Charge::new(Limit::Quota(*self), key.as_ref())
    }
}

/// A limit that also refuses banned keys.
#[derive(Clone, Copy, Debug)]
pub(super) struct UnlessBanned(pub(super) Limit);

impl UnlessBanned {
    /// The limit may go on refusing after the ban has ended, so it is asked too.
    #[cold]
    fn refuse(&self, ban: Ban, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        let retry = self.0.check(handle, cost).ruling.retry().max(Retry::After(ban.retry));
        Admission::Refuse(retry).into()
    }
}

impl Limiter for UnlessBanned {
    fn check(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        match Ban::of(handle) {
            Some(ban) => self.refuse(ban, handle, cost),
            None => self.0.check(handle, cost),
        }
    }

    fn commit(&self, handle: KeyHandle<'_>, cost: u64) -> Outcome {
        match Ban::of(handle) {
            Some(ban) => self.refuse(ban, handle, cost),
            None => self.0.commit(handle, cost),
        }
    }

    fn undo(&self, handle: KeyHandle<'_>, receipt: Receipt) {
        self.0.undo(handle, receipt);
    }
}
