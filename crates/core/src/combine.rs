//! Several limits as one decision: all are charged, or none.
//!
//! Every check is read first, so that a refusal normally writes nothing. Then each is committed,
//! and a lost race undoes those before it. Too many are never admitted, but a racing request may
//! briefly see a charge that is then undone.

use crate::decidable::{Decidable, Mode};
use crate::{Check, Clock, Limiter, Verdict};

/// Decides a request by all of `checks`, and leaves in each its outcome. Dry runs are charged only
/// if the enforced checks admit the request.
#[inline(always)]
pub fn decide<'a, L, C>(checks: &mut [C], clock: &dyn Clock) -> Verdict
where
    L: Limiter + ?Sized + 'a,
    C: AsRef<Check<'a, L>> + AsMut<Check<'a, L>>,
{
    decide_parts(checks, C::as_mut, clock);
    if checks.iter().all(|check| check.as_ref().admission().passes()) {
        return Verdict::Pass;
    }
    Verdict::of_each(checks.iter().map(C::as_ref), Mode::Enforce)
}

/// Does what [`decide`] does, and leaves the verdict to the caller.
#[inline]
pub fn decide_together<D: Decidable>(checks: &mut [D], clock: &dyn Clock) {
    decide_parts(checks, |check| check, clock);
}

/// `part` finds the check in each of `items`.
#[inline(always)]
fn decide_parts<T, D: Decidable>(items: &mut [T], part: impl Fn(&mut T) -> &mut D + Copy, clock: &dyn Clock) {
    match items {
        [only] => part(only).commit(clock),
        _ => decide_several(items, part, clock),
    }
}

#[inline(never)]
fn decide_several<T, D: Decidable>(items: &mut [T], part: impl Fn(&mut T) -> &mut D + Copy, clock: &dyn Clock) {
    if commit_together(items, part, Mode::Enforce, clock) {
        if items.iter_mut().map(part).any(|check| check.mode() != Mode::Enforce) {
            commit_together(items, part, Mode::Rehearse, clock);
            in_mode(items, part, Mode::Trial).for_each(|check| check.commit(clock));
        }
    } else {
        let dry_runs = items.iter_mut().map(part).filter(|check| check.mode() != Mode::Enforce);
        dry_runs.for_each(|check| check.look(clock));
    }
}

#[inline]
fn in_mode<'a, T, D: Decidable + 'a>(
    items: &'a mut [T],
    part: impl Fn(&mut T) -> &mut D,
    mode: Mode,
) -> impl Iterator<Item = &'a mut D> {
    items.iter_mut().map(part).filter(move |check| check.mode() == mode)
}

#[inline(always)]
fn commit_together<T, D: Decidable>(
    items: &mut [T],
    part: impl Fn(&mut T) -> &mut D + Copy,
    mode: Mode,
    clock: &dyn Clock,
) -> bool {
    let mut members = in_mode(items, part, mode);
    // The first to be committed needs no reading: if it refuses, nothing has been charged.
    let Some(first) = members.next() else { return true };
    let mut refused = false;
    for check in members {
        check.look(clock);
        refused |= check.refuses();
    }
    if refused {
        first.look(clock);
        return false;
    }

    let lost = in_mode(items, part, mode).any(|check| {
        check.commit(clock);
        !check.is_granted()
    });
    if lost {
        in_mode(items, part, mode).for_each(|check| check.revoke(clock));
    }
    !lost
}
