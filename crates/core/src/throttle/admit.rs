//! Admitting requests, and what else can be asked about a key.

use std::time::Duration;
use std::{fmt, io};

use smallvec::SmallVec;

use super::charge::{Charge, UnlessBanned};
use super::permit::{OpenCharge, Permit};
use super::refusal::Refusal;
use crate::ban::Ban;
use crate::limiter::Limit;
use crate::{
    Admission, Check, Clock, Full, Key, KeyHandle, Limiter, Nanos, Retry, SystemClock, Table, Verdict, decide,
};

/// Twice a slot, since a table that is half full hardly ever evicts.
const BYTES_PER_COUNT: usize = 32;

/// The counts and bans of many keys, in memory of a fixed size. Threads and forked children share it.
///
/// A process that is killed while it holds a [`Permit`] never frees that permit's concurrency slots.
pub struct Throttle {
    table: Table,
    clock: Box<dyn Clock + Send + Sync>,
}

impl Throttle {
    /// With room for `counts` that are in use at once, at 32 bytes each. A key takes one for each limit, two
    /// for a sliding quota, and one for each request in a log. Past that, those that expire soonest are forgotten.
    ///
    /// Fails as [`Table::new`] does.
    pub fn new(counts: usize) -> io::Result<Self> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret)?;
        let table = Table::new(counts.saturating_mul(BYTES_PER_COUNT), u128::from_ne_bytes(secret))?;
        Ok(Self::with_clock(table, SystemClock))
    }

    /// On a table and a clock of your own: for another [`OnFull`](crate::OnFull), or a test that sets the time.
    pub fn with_clock(table: Table, clock: impl Clock + Send + Sync + 'static) -> Self {
        Self { table, clock: Box::new(clock) }
    }

    /// Makes all the charges, or none of them. Never blocks.
    pub fn admit(&self, charges: &[Charge<'_>]) -> Result<Permit<'_>, Refusal> {
        let mut checks = SmallVec::<[_; 4]>::new();
        for charge in charges {
            checks.push(Check::new(&charge.limit, &self.table, self.table.key(charge.key)).costing(charge.cost));
        }
        let delay = match decide(&mut checks, &*self.clock) {
            Verdict::Pass => Nanos::ZERO,
            Verdict::Delay { wait, .. } => wait,
            Verdict::Refuse { by, retry } => return Err(self.refuse(charges, &checks, by, retry)),
        };
        let mut permit = Permit { table: &self.table, clock: &*self.clock, delay, open: SmallVec::new() };
        for (charge, check) in charges.iter().zip(&checks) {
            let UnlessBanned(limit) = &charge.limit;
            if charge.is_estimate || matches!(limit, Limit::Concurrency(_)) {
                permit.open.push(OpenCharge { limit: *limit, key: check.key(), receipt: check.outcome().receipt });
            }
        }
        Ok(permit)
    }

    /// Counts the refusal towards bans.
    fn refuse(
        &self,
        charges: &[Charge<'_>],
        checks: &[Check<'_, UnlessBanned>],
        by: usize,
        retry: Option<Nanos>,
    ) -> Refusal {
        let (mut retry, mut is_banned, mut can_pass) = (retry, false, true);
        for (charge, check) in charges.iter().zip(checks) {
            // A full table is not the key's fault.
            let Admission::Refuse(own_retry) = check.outcome().ruling else { continue };
            let handle = self.handle(check.key());
            if Ban::of(handle).is_none()
                && let Some(policy) = charge.ban_policy
                && policy.strike(handle)
            {
                // Without room for the ban, the limit alone goes on refusing.
                let _ = Ban { ends_in: policy.duration, retry: Nanos::ZERO }.start(handle);
            }
            if let Some(ban) = Ban::of(handle) {
                (retry, is_banned) = (retry.max(Some(ban.retry)), true);
            }
            can_pass &= own_retry != Retry::Never;
        }
        Refusal { by, retry_after: retry.filter(|_| can_pass).map(Duration::from), is_banned }
    }

    /// How many units the charge's key could spend under its limit now: 0 if it is banned, and `u64::MAX`
    /// if the burst has no bound. Charges nothing.
    pub fn remaining(&self, charge: Charge<'_>) -> u64 {
        let (UnlessBanned(limit), handle) = (charge.limit, self.handle(self.table.key(charge.key)));
        if Ban::of(handle).is_some() {
            return 0;
        }
        limit.allowance(limit.check(handle, 1).usage, 0).map_or(u64::MAX, |allowance| allowance.remaining)
    }

    /// Refuses every request that charges `key`, for `duration`. This replaces any ban that it has.
    pub fn ban(&self, key: impl AsRef<[u8]>, duration: Duration) -> Result<(), Full> {
        let ban = Ban { ends_in: duration.into(), retry: Nanos::ZERO };
        ban.impose(self.handle(self.table.key(key.as_ref()))).map(drop)
    }

    /// Ends the key's ban, and forgets the refusals that would lead to another.
    pub fn unban(&self, key: impl AsRef<[u8]>) {
        Ban::lift(self.handle(self.table.key(key.as_ref())));
    }

    fn handle(&self, key: Key) -> KeyHandle<'_> {
        KeyHandle { table: &self.table, key, clock: &*self.clock }
    }
}

impl fmt::Debug for Throttle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Throttle").finish_non_exhaustive()
    }
}
