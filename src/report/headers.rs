//! `Retry-After`, `X-RateLimit-*`, and the `RateLimit` fields of the IETF drafts.

use std::io::{self, Write};

use limit_traffic_core::internal::Limit;

use super::summary::{Figures, retry_after};
use crate::nginx::{NoMemory, PoolVec, Request};
use crate::request::{Applied, Decision, State};

/// The setting is that of the limits' location, not of an error page's.
#[inline]
pub fn add_headers<'r>(request: Request<'r>, state: &State<'r>) -> Result<(), NoMemory> {
    let Some(decision) = state.main_decisions().next().filter(|_| request.is_main()) else { return Ok(()) };
    let wanted = decision.location.settings.headers();
    if wanted.retry_after && state.is_closed() {
        set_number(request, "Retry-After", retry_after(state))?;
    }
    if wanted.x_ratelimit {
        add_x_ratelimit(request, state, wanted.epoch)?;
    }
    wanted.draft.map_or(Ok(()), |keys| add_draft_fields(request, state, keys))
}

#[inline(never)]
fn set_number(request: Request<'_>, name: &'static str, number: Option<u64>) -> Result<(), NoMemory> {
    number.map_or(Ok(()), |number| {
        request.set_header(name, request.pool().copy(itoa::Buffer::new().format(number).as_bytes())?)
    })
}

#[inline(never)]
fn add_x_ratelimit(request: Request<'_>, state: &State<'_>, epoch: bool) -> Result<(), NoMemory> {
    let Some(figures) = Figures::headline(state) else { return Ok(()) };
    set_number(request, "X-RateLimit-Limit", Some(figures.standing.limit))?;
    set_number(request, "X-RateLimit-Remaining", Some(figures.standing.remaining))?;
    set_number(request, "X-RateLimit-Reset", figures.reset(epoch))
}

#[inline(never)]
fn add_draft_fields<'r>(request: Request<'r>, state: &State<'r>, keys: [char; 2]) -> Result<(), NoMemory> {
    let mut fields =
        DraftFields { policies: request.pool().list(64)?, limits: request.pool().list(64)?, keys, separator: "" };
    for age in (0..state.main_decisions().count()).rev() {
        let decision = state.main_decisions().nth(age).ok_or(NoMemory)?;
        for applied in decision.checks.borrow().iter() {
            fields.add(request.pool().format(applied.policy_name())?, decision, applied).map_err(|_| NoMemory)?;
        }
    }
    if fields.separator.is_empty() {
        return Ok(());
    }
    request.set_header("RateLimit-Policy", fields.policies.into_slice())?;
    request.set_header("RateLimit", fields.limits.into_slice())
}

struct DraftFields<'r> {
    policies: PoolVec<'r, u8>,
    limits: PoolVec<'r, u8>,
    keys: [char; 2],
    separator: &'static str,
}

impl DraftFields<'_> {
    fn add(&mut self, name: &[u8], decision: &Decision<'_>, applied: &Applied<'_>) -> io::Result<()> {
        /// The largest integer of a structured field.
        const MOST: u64 = 999_999_999_999_999;
        let Some(figures) = Figures::of(decision, applied) else { return Ok(()) };
        for field in [&mut self.policies, &mut self.limits] {
            field.write_all(self.separator.as_bytes())?;
            write_string(field, name)?;
        }
        self.separator = ", ";

        let (quota, window) = match applied.limit() {
            // Clients divide the one by the other, so a window that was rounded up would understate the rate.
            Limit::Rate(rate) => {
                let (units, seconds) = rate.in_whole_seconds(figures.standing.limit);
                (units, Some(seconds))
            }
            _ => (figures.standing.limit.into(), figures.standing.window.map(|window| window.ceil_secs().into())),
        };
        write!(self.policies, ";q={}", quota.min(MOST.into()))?;
        match window {
            Some(window) => write!(self.policies, ";w={}", window.min(MOST.into()))?,
            None => write!(self.policies, ";qu=\"concurrent-requests\"")?,
        }
        write!(self.limits, ";{}={}", self.keys[0], figures.standing.remaining.min(MOST))?;
        figures.reset(false).map_or(Ok(()), |reset| write!(self.limits, ";{}={reset}", self.keys[1]))
    }
}

/// A structured field's string, which can hold only printable ASCII.
fn write_string(out: &mut impl Write, text: &[u8]) -> io::Result<()> {
    out.write_all(b"\"")?;
    for byte in text {
        match byte {
            b'"' | b'\\' => out.write_all(&[b'\\', *byte])?,
            b' '..=b'~' => out.write_all(&[*byte])?,
            _ => write!(out, "%{byte:02X}")?,
        }
    }
    out.write_all(b"\"")
}
