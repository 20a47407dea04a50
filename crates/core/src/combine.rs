//! Several limits as one decision: all are charged, or none.
//!
//! Every check is read first, so that a refusal normally writes nothing. Then each is committed,
//! and a lost race undoes those before it. Too many are never admitted, but a racing request may
//! briefly see a charge that is then undone.

use crate::{Check, Clock, Limiter, Mode, Verdict};

/// Decides a request by all of `checks`, and leaves in each its outcome. Dry runs are charged only
/// if the enforced checks admit the request.
#[inline(always)]
pub fn decide<'a, L, C>(checks: &mut [C], clock: &dyn Clock) -> Verdict
where
    L: Limiter + ?Sized + 'a,
    C: AsRef<Check<'a, L>> + AsMut<Check<'a, L>>,
{
    match checks {
        [only] => only.as_mut().commit(clock),
        _ => decide_several(checks, clock),
    }
    if checks.iter().all(|check| check.as_ref().passes()) {
        return Verdict::Pass;
    }
    Verdict::of(checks, Mode::Enforce)
}

#[inline(never)]
fn decide_several<'a, L, C>(checks: &mut [C], clock: &dyn Clock)
where
    L: Limiter + ?Sized + 'a,
    C: AsRef<Check<'a, L>> + AsMut<Check<'a, L>>,
{
    if commit_together(checks, Mode::Enforce, clock) {
        if checks.iter().any(|check| check.as_ref().mode != Mode::Enforce) {
            commit_together(checks, Mode::Rehearse, clock);
            in_mode(checks, Mode::Trial).for_each(|check| check.commit(clock));
        }
    } else {
        let dry_runs = checks.iter_mut().map(C::as_mut).filter(|check| check.mode != Mode::Enforce);
        dry_runs.for_each(|check| check.look(clock));
    }
}

#[inline]
fn in_mode<'a: 'b, 'b, L: ?Sized + 'a, C: AsMut<Check<'a, L>>>(
    checks: &'b mut [C],
    mode: Mode,
) -> impl Iterator<Item = &'b mut Check<'a, L>> {
    checks.iter_mut().map(C::as_mut).filter(move |check| check.mode == mode)
}

#[inline(always)]
fn commit_together<'a, L, C>(checks: &mut [C], mode: Mode, clock: &dyn Clock) -> bool
where
    L: Limiter + ?Sized + 'a,
    C: AsMut<Check<'a, L>>,
{
    let mut members = in_mode(checks, mode);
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

    let lost = in_mode(checks, mode).any(|check| {
        check.commit(clock);
        !check.granted
    });
    if lost {
        for check in in_mode(checks, mode) {
            check.granted = false;
            if !check.ruled {
                check.undo(clock);
            }
        }
    }
    !lost
}
