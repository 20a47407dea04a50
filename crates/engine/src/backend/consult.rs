//! Getting a decision's stored limits their outcomes, before the decision is made.

use std::rc::Rc;

use limit_traffic_config::OnError;
use limit_traffic_core::internal::Decidable;
use limit_traffic_core::{Admission, Clock, Mode};
use limit_traffic_redis::{Action, Answer, Op, Unanswered};

use super::dispatch::Backend;
use super::inquiry::{Inquiry, Replier, Reply};
use super::leases::{Fetch, Leases};
use super::reservation::{Reservation, Source};
use super::stored::Counter;

/// Whatever has a reservation with a backend.
pub trait Reserved<'r> {
    fn parts(&mut self) -> (&'r Backend, &mut Reservation<'r>);
}

/// `None` if all have their outcomes. Otherwise [`collect`] the result once its ticket is ready, and
/// consult again.
pub fn consult<'r>(checks: &mut [impl Reserved<'r>], clock: &dyn Clock) -> Option<Inquiry> {
    let mut must_ask = false;
    for (backend, reservation) in checks.iter_mut().map(Reserved::parts).filter(|(_, it)| it.is_unasked()) {
        must_ask |= !answer_from_memory(backend, reservation);
    }
    if !must_ask {
        return None;
    }
    if checks.iter_mut().any(|check| refuses_for_good(check.parts().1, clock)) {
        for (_, reservation) in checks.iter_mut().map(Reserved::parts).filter(|(_, it)| it.is_unasked()) {
            reservation.set_outcome(Source::Free, reservation.local_outcome());
        }
        return None;
    }
    Some(ask(checks))
}

/// From a lease or a recent refusal, if there is one.
fn answer_from_memory(backend: &Backend, reservation: &mut Reservation<'_>) -> bool {
    if backend.leases().is_some() && Leases::spend(reservation) {
        return true;
    }
    let limit = &reservation.terms.limit;
    let refusal = limit.cached_refusal(reservation.local.handle(reservation.key, limit), reservation.terms.cost);
    refusal.map(|refusal| reservation.set_outcome(Source::Store, refusal)).is_some()
}

/// A refusal found here is final, since the store is not asked because of it.
fn refuses_for_good(reservation: &mut Reservation<'_>, clock: &dyn Clock) -> bool {
    if reservation.mode() != Mode::Enforce || reservation.is_unasked() {
        return false;
    }
    reservation.look(clock);
    if reservation.refuses() && reservation.source == Source::Local {
        reservation.source = Source::LocalRefusal;
    }
    reservation.refuses()
}

/// One check's part in a job.
struct Part {
    index: usize,
    counter: Counter,
    action: Action,
    fetch: Option<Fetch>,
}

/// Commits that the store decides all or nothing.
struct Job {
    ops: Vec<Op>,
    parts: Vec<Part>,
}

fn ask<'r>(checks: &mut [impl Reserved<'r>]) -> Inquiry {
    let (inquiry, mut jobs) = (Inquiry::new(), Vec::<Job>::new());
    for (index, (backend, reservation)) in checks.iter_mut().map(Reserved::parts).enumerate() {
        let Some(counter) = backend.counter(reservation).filter(|_| reservation.is_unasked()) else { continue };
        let has_waited = std::mem::replace(&mut reservation.source, Source::Awaited) == Source::AskAgain;
        let (cost, mode) = (reservation.terms.cost, reservation.terms.mode);
        let leases = match backend.leases().filter(|_| mode != Mode::Peek) {
            Some(leases) if leases.is_fetching(counter.digest) && !has_waited => {
                await_lease(leases, counter, index, inquiry.replier());
                continue;
            }
            leases => leases.filter(|leases| !leases.is_fetching(counter.digest)),
        };
        let spare = leases.map_or(0, |leases| leases.size.saturating_sub(cost));
        let action = if mode == Mode::Peek { Action::Look } else { Action::Commit { cost, mode, spare } };
        let op = counter.op(action);
        let part = Part { index, action, fetch: leases.map(|leases| leases.begin_fetch(counter.clone())), counter };
        match jobs.iter_mut().find(|job| can_join(&job.parts[0].counter, &part.counter)) {
            Some(job) => {
                job.ops.push(op);
                job.parts.push(part);
            }
            None => jobs.push(Job { ops: vec![op], parts: vec![part] }),
        }
    }
    for Job { ops, parts } in jobs {
        let (store, replier) = (Rc::clone(&parts[0].counter.stored.store), inquiry.replier());
        store.client().apply(&ops, Box::new(move |answers| take_answers(parts, answers, &replier)));
    }
    inquiry
}

fn can_join(one: &Counter, other: &Counter) -> bool {
    let store = &one.stored.store;
    Rc::ptr_eq(store, &other.stored.store) && store.client().can_join(one.digest, other.digest)
}

fn await_lease(leases: &Leases, counter: Counter, index: usize, replier: Replier) {
    let reply = |was_answered, counter: Counter| match was_answered {
        true => Reply::AskAgain,
        false => Reply::Failed(counter.stored.store.fallback()),
    };
    leases.await_fetch(counter.digest, Box::new(move |answered| _ = replier.reply(index, reply(answered, counter))));
}

fn take_answers(parts: Vec<Part>, answers: Result<&[Answer], Unanswered>, replier: &Replier) {
    #[cfg(feature = "panic-test")]
    assert!(
        parts.iter().all(|part| part.counter.digest != limit_traffic_redis::Digest::of(b"panic later")),
        "a test asked for a panic"
    );
    for (number, Part { index, counter, action, fetch }) in parts.into_iter().enumerate() {
        if let Err(failure) = answers {
            counter.keep_missed(action, failure.trace(number));
        }
        let answer = answers.ok().and_then(|answers| answers.get(number)).inspect(|answer| counter.cache(answer));
        match answer {
            Some(answer) if replier.reply(index, Reply::Answered(answer.outcome)) => {}
            Some(answer) => counter.refund(answer.outcome.receipt),
            None => _ = replier.reply(index, Reply::Failed(counter.stored.store.fallback())),
        }
        if let Some(fetch) = fetch {
            fetch.end(answer);
        }
    }
}

/// Gives the checks the replies that have come. False if one is missing, as after a callback's panic.
pub fn collect<'r>(checks: &mut [impl Reserved<'r>], inquiry: Inquiry) -> bool {
    for (index, reply) in inquiry.close() {
        let (_, reservation) = checks[index].parts();
        if let (Reply::Failed(policy), Some(remote)) = (&reply, &mut reservation.remote) {
            remote.fallback = Some(*policy);
        }
        match reply {
            Reply::Answered(outcome) => reservation.set_outcome(Source::Store, outcome),
            Reply::AskAgain => reservation.source = Source::AskAgain,
            Reply::Failed(OnError::Local) => reservation.source = Source::Local,
            Reply::Failed(policy) => reservation
                .set_outcome(Source::Free, Admission::Unanswered { refuses: policy == OnError::Reject }.into()),
        }
    }
    checks.iter_mut().all(|check| check.parts().1.source != Source::Awaited)
}

/// Gives back what was charged for a decision that will never be made.
pub fn abandon<'r>(checks: &mut [impl Reserved<'r>]) {
    checks.iter_mut().map(Reserved::parts).for_each(|(backend, reservation)| backend.release(reservation));
}
