//! Checks whose books are in a store. Each gets its outcome before the decision is made, and gives
//! its charge back if the decision goes against it.

use std::mem;

use limit_traffic_core::internal::{Lease, Limit};
use limit_traffic_core::{Clock, ConcurrencyLimit, Limiter, Mode, Nanos, Outcome, Receipt, Record, Ruling};
use limit_traffic_redis::{Action, Answer, Client, Digest, Op};

use super::{Applied, Decision};
use crate::nginx::{NoMemory, Parked, Request};
use crate::store::{Fetch, OnError, Remote, Store};
use crate::system::SystemClock;

/// What a check in a stored zone has beyond a local one.
pub struct Stored {
    pub store: &'static Store,
    pub digest: Digest,
    pub source: Source,
}

/// Where the check's outcome comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Nowhere yet. A check waits for another's lease only once.
    Open {
        has_waited: bool,
    },
    Awaited,
    /// The store, which has charged this.
    Store(Receipt),
    /// The machine's lease, as it was before.
    Lease(Record),
    /// The zone's own books, since the store has failed.
    Local,
    /// Something that charges nothing, such as a ban, or a charge that has been given back.
    Free,
}

impl Applied<'_> {
    pub fn source(&self) -> Source {
        self.stored.as_ref().map_or(Source::Local, |stored| stored.source)
    }

    fn remote(&self) -> Option<Remote> {
        let stored = self.stored.as_ref()?;
        Some(Remote { store: stored.store, zone: self.zone(), digest: stored.digest, limit: *self.limit() })
    }

    fn is_open(&self) -> bool {
        matches!(self.source(), Source::Open { .. })
    }

    fn set_source(&mut self, source: Source) -> Source {
        self.stored.as_mut().map_or(Source::Local, |stored| mem::replace(&mut stored.source, source))
    }

    /// The check's own receipt stays empty: it is for the zone's books.
    pub(super) fn rule_by(&mut self, source: Source, outcome: Outcome) {
        self.set_source(source);
        self.check.rule(Outcome { receipt: Receipt::default(), ..outcome });
    }

    /// What the zone's mirror of the store would rule.
    fn guess(&self) -> Outcome {
        self.limit().check(self.check.account(&SystemClock), self.check.cost())
    }

    fn lease(&self) -> Lease<'_> {
        Lease::of(self.check.account(&SystemClock), self.limit())
    }

    /// Rules from a lease or a recent refusal, if there is one.
    fn rule_without_asking(&mut self) {
        let cost = self.check.cost();
        if self.zone().options.lease > 0
            && let Some(lease) = self.lease().spend(cost)
        {
            let usage = self.limit().without(self.guess().usage, lease.count());
            self.rule_by(Source::Lease(lease), Outcome { usage, ..Ruling::PASS.into() });
        } else if let Some(refusal) = self.limit().held(self.check.account(&SystemClock), cost) {
            self.rule_by(Source::Store(Receipt::default()), refusal);
        }
    }

    fn follow_on_error(&mut self) {
        match self.stored.as_ref().map(|stored| stored.store.fallback()) {
            None | Some(OnError::Local) => _ = self.set_source(Source::Local),
            Some(policy) => {
                self.rule_by(Source::Free, Ruling::Unanswered { refuses: policy == OnError::Reject }.into())
            }
        }
    }

    /// Returns what the store or the lease was charged, once.
    pub(super) fn give_back(&mut self) {
        match (self.source(), self.remote()) {
            (Source::Store(receipt), Some(remote)) if !receipt.is_empty() => remote.send(Action::Refund(receipt)),
            (Source::Lease(lease), _) => _ = self.lease().deposit(self.check.cost(), lease.expiry()),
            _ => return,
        }
        self.set_source(Source::Free);
    }

    /// Charges or refunds the difference from the true `cost`.
    pub(super) fn settle_in_store(&mut self, receipt: Receipt, cost: u64) {
        self.set_source(Source::Free);
        let action = match cost.checked_sub(receipt.units) {
            Some(0) => return,
            Some(more) => Action::Surcharge(more),
            None => Action::Refund(Receipt { units: receipt.units - cost, ..receipt }),
        };
        self.remote().inspect(|remote| remote.send(action));
    }
}

/// Gets the stored checks their outcomes. False if the request is parked until more are in.
#[inline(never)]
pub fn consult<'r>(request: Request<'r>, decision: &Decision<'r>) -> Result<bool, NoMemory> {
    let checks = &mut **decision.checks.borrow_mut();
    for applied in checks.iter_mut().filter(|applied| applied.is_open()) {
        applied.rule_without_asking();
        if applied.is_open() && applied.remote().is_some_and(|remote| remote.store.client().is_none()) {
            applied.follow_on_error();
        }
    }
    if !checks.iter().any(Applied::is_open) {
        return Ok(true);
    }
    if is_refused_already(checks) {
        for applied in checks.iter_mut().filter(|applied| applied.is_open()) {
            applied.rule_by(Source::Free, applied.guess());
        }
        return Ok(true);
    }
    ask(&request.park()?, checks);
    Ok(false)
}

/// A refusal found here is final, since the open checks are not asked because of it.
fn is_refused_already(checks: &mut [Applied<'_>]) -> bool {
    let mut enforced = checks.iter_mut().filter(|applied| applied.check.mode() == Mode::Enforce && !applied.is_open());
    enforced.any(|Applied { check, .. }| {
        let refuses = check.would_refuse(&SystemClock);
        if refuses {
            check.rule(*check.outcome());
        }
        refuses
    })
}

/// One check's part in a job.
struct Part {
    index: usize,
    remote: Remote,
    action: Action,
    fetch: Option<Fetch>,
}

fn ask(parked: &Parked, checks: &mut [Applied<'_>]) {
    let mut jobs: Vec<(&Client, Vec<Part>)> = Vec::new();
    for (index, applied) in checks.iter_mut().enumerate().filter(|(_, applied)| applied.is_open()) {
        let Some((remote, client)) = applied.remote().and_then(|remote| Some((remote, remote.store.client()?))) else {
            continue;
        };
        let has_waited = applied.set_source(Source::Awaited) == Source::Open { has_waited: true };
        let (leases, lease) = (&remote.store.leases, remote.zone.options.lease);
        let is_being_fetched = lease > 0 && leases.is_fetching(&remote);
        if is_being_fetched && !has_waited {
            await_lease(parked.clone(), index, &remote);
            continue;
        }
        let fetch = (lease > 0 && !is_being_fetched).then(|| leases.begin_fetch(&remote));
        let (cost, mode) = (applied.check.cost(), applied.check.mode());
        let spare = if fetch.is_some() { lease.saturating_sub(cost) } else { 0 };
        let part = Part { index, remote, action: Action::Commit { cost, mode, spare }, fetch };
        let takes = |(other, parts): &&mut (&Client, Vec<Part>)| {
            std::ptr::eq(*other, client) && client.can_join(parts[0].remote.digest, remote.digest)
        };
        match jobs.iter_mut().find(takes) {
            Some((_, parts)) => parts.push(part),
            None => jobs.push((client, vec![part])),
        }
    }
    for (client, parts) in jobs {
        let ops: Vec<Op> = parts.iter().map(|part| part.remote.op(part.action)).collect();
        let (parked, sent) = (parked.clone(), SystemClock.recent());
        client.apply(&ops, move |answers| take_answers(&parked, parts, answers, sent));
    }
}

fn await_lease(parked: Parked, index: usize, remote: &Remote) {
    remote.store.leases.await_fetch(remote, move |was_answered| {
        update(&parked, |checks| match was_answered {
            true => _ = checks[index].set_source(Source::Open { has_waited: true }),
            false => checks[index].follow_on_error(),
        });
    });
}

fn take_answers(parked: &Parked, parts: Vec<Part>, answers: Option<&[Answer]>, sent: Nanos) {
    #[cfg(feature = "panic-test")]
    assert!(parts.iter().all(|part| part.remote.digest != Digest::of(b"panic later")), "a test asked for a panic");
    let answered = || parts.iter().zip(answers.unwrap_or_default());
    answered().for_each(|(part, answer)| part.remote.mirror(answer));
    let is_there = update(parked, |checks| match answers {
        Some(_) => answered().for_each(|(part, answer)| {
            checks[part.index].rule_by(Source::Store(answer.outcome.receipt), answer.outcome);
        }),
        None => parts.iter().for_each(|part| checks[part.index].follow_on_error()),
    });
    for (part, answer) in answered().filter(|(_, answer)| !is_there && !answer.outcome.receipt.is_empty()) {
        part.remote.send(Action::Refund(answer.outcome.receipt));
    }
    for (number, fetch) in parts.into_iter().enumerate().filter_map(|(number, part)| Some((number, part.fetch?))) {
        fetch.end(answers.map(|answers| &answers[number]), sent);
    }
}

pub fn is_awaited(checks: &[Applied<'_>]) -> bool {
    checks.iter().any(|applied| applied.source() == Source::Awaited)
}

/// Changes a parked request's checks, and resumes it if it awaits no more. False if it has ended.
fn update(parked: &Parked, change: impl for<'r> FnOnce(&mut [Applied<'r>])) -> bool {
    let is_complete = parked.visit(|request| {
        let mut checks = request.state()?.pending(request)?.checks.borrow_mut();
        change(&mut checks);
        Some(!is_awaited(&checks))
    });
    if is_complete == Some(Some(true)) {
        parked.resume();
    }
    is_complete.flatten().is_some()
}

/// After the decision: what was not granted goes back.
#[inline(never)]
pub fn conclude(checks: &mut [Applied<'_>]) {
    for applied in checks {
        if !applied.check.is_granted() {
            applied.give_back();
        } else if let (Source::Lease(before), Some(remote)) = (applied.source(), applied.remote()) {
            remote.store.leases.keep_ahead(remote, before.count(), before.count() - applied.check.cost());
        } else if let (Limit::Concurrency(_), Source::Store(_)) = (applied.limit(), applied.source()) {
            // The slot is counted here too, for `on_error=local` to start from.
            let any_number = ConcurrencyLimit::new(u64::MAX, 0, Nanos::ZERO);
            let receipt = any_number.commit(applied.check.account(&SystemClock), 1).receipt;
            applied.check.rule(Outcome { receipt, ..*applied.check.outcome() });
        }
    }
}
