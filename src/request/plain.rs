//! The short way for [`Plain`] limits, which most are. It ends as the general one would.

use std::{ptr, slice};

use limit_traffic_core::internal::Ban;
use limit_traffic_core::{Account, Check, Key};

use super::evaluate::key_text;
use super::{Applied, Failed, bans, carry_out, decide_step};
use crate::config::{Plain, Planned};
use crate::nginx::{Next, NoMemory, PoolVec, Request};
use crate::system::SystemClock;
use crate::zone::Memory;

/// A step with no other limit. The check is decided before it is stored, and so stays in registers.
#[inline(always)]
pub fn decide_alone(request: Request<'_>, planned: &'static Planned, plain: &Plain) -> Result<Next, Failed> {
    let (location, earlier) = (request.location(), request.state());
    if earlier.is_some_and(|state| state.has_applied(planned) || state.pending(request).is_some()) {
        return decide_step(request, slice::from_ref(planned));
    }
    let text = key_text(request, plain.key)?;
    if text.is_empty() {
        return Ok(Next::Continue);
    }
    let memory = planned.limit.zone.memory();
    let counts = &memory.counts;
    let known = earlier.and_then(|state| state.last_check(|before| before.key_for(text, counts)));
    let key = known.unwrap_or_else(|| counts.key(text));
    if Ban::of(Account { table: counts, key, clock: &SystemClock }).is_some() {
        return decide_step(request, slice::from_ref(planned));
    }

    let state = match earlier {
        Some(state) => state,
        None => request.new_state()?,
    };
    let (applied, decision) = request.pool().reserve_pair()?;
    state.note(planned);
    let mut made = apply(planned, plain, memory, text, key);
    made.check.decide_alone(&SystemClock);
    let passes = made.check.passes();
    let decision = state.add(decision, request, location, slice::from_mut(applied.write(made)));
    if passes && !location.keeps_stats { Ok(Next::Continue) } else { carry_out(request, state, decision) }
}

/// Adds none if the key is empty.
#[inline(always)]
pub fn add_check<'r>(
    request: Request<'r>,
    planned: &'static Planned,
    plain: &Plain,
    checks: &mut PoolVec<'r, Applied<'r>>,
) -> Result<(), NoMemory> {
    let before = checks.last();
    let text = match before.filter(|before| before.planned.plain.is_some_and(|other| ptr::eq(other.key, plain.key))) {
        Some(before) => before.text,
        None => key_text(request, plain.key)?,
    };
    if !text.is_empty() {
        let memory = planned.limit.zone.memory();
        let counts = &memory.counts;
        let key = before.and_then(|before| before.key_for(text, counts)).unwrap_or_else(|| counts.key(text));
        bans::apply(checks.push_with(|| apply(planned, plain, memory, text, key))?);
    }
    Ok(())
}

#[inline(always)]
fn apply<'r>(
    planned: &'static Planned,
    plain: &Plain,
    memory: &'static Memory,
    text: &'r [u8],
    key: Key,
) -> Applied<'r> {
    let check = Check::new(plain.limit, memory.table_of(plain.limit), key);
    Applied { check, planned, text, stored: None, rule: None }
}
