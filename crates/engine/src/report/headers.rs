//! `Retry-After`, `X-RateLimit-*`, and the `RateLimit` fields of the IETF drafts.

use std::io::{self, Write};

use limit_traffic_core::Clock;
use limit_traffic_core::internal::Limit;

use super::figures::Figures;
use super::summary::Report;
use crate::arena::{Arena, NoMemory};
use crate::check::RequestCheck;
use crate::host::Host;

impl<'r> Report<'r> {
    /// Gives `set` each header of the client's response.
    pub fn write_headers(
        self,
        host: impl Host<'r>,
        set: impl Fn(&'static str, &'r [u8]) -> Result<(), NoMemory>,
    ) -> Result<(), NoMemory> {
        let Some(wanted) = self.headers() else { return Ok(()) };
        let set_number = |name, number: Option<u64>| {
            number.map_or(Ok(()), |number| set(name, host.arena().copy(itoa::Buffer::new().format(number).as_bytes())?))
        };
        if wanted.retry_after && self.is_refused {
            set_number("Retry-After", self.retry_after())?;
        }
        if let Some(figures) = wanted.x_ratelimit.then(|| self.headline(&host)).flatten() {
            set_number("X-RateLimit-Limit", Some(figures.allowance.limit))?;
            set_number("X-RateLimit-Remaining", Some(figures.allowance.remaining))?;
            set_number("X-RateLimit-Reset", figures.reset(wanted.epoch, &host))?;
        }
        if let Some([policies, limits]) = wanted.draft.map_or(Ok(None), |keys| self.draft_fields(host, keys))? {
            set("RateLimit-Policy", policies)?;
            set("RateLimit", limits)?;
        }
        Ok(())
    }

    /// `RateLimit-Policy` and `RateLimit`, unless they would be empty.
    fn draft_fields(self, host: impl Host<'r>, keys: [char; 2]) -> Result<Option<[&'r [u8]; 2]>, NoMemory> {
        let arena = host.arena();
        let mut fields = DraftFields { policies: arena.list(64)?, limits: arena.list(64)?, keys, separator: "" };
        for decision in (0..self.main_decisions().count()).rev().filter_map(|age| self.main_decisions().nth(age)) {
            for check in decision.checks {
                if let Some(figures) = Figures::of(decision, check, &host) {
                    fields.add(arena.format(check.policy_name())?, check, figures, &host).map_err(|_| NoMemory)?;
                }
            }
        }
        Ok((!fields.separator.is_empty()).then(|| [&*fields.policies.into_slice(), fields.limits.into_slice()]))
    }
}

struct DraftFields<W> {
    policies: W,
    limits: W,
    keys: [char; 2],
    separator: &'static str,
}

impl<W: Write> DraftFields<W> {
    fn add(&mut self, name: &[u8], check: &RequestCheck<'_>, figures: Figures, clock: &dyn Clock) -> io::Result<()> {
        /// The largest integer of a structured field.
        const MOST: u64 = 999_999_999_999_999;
        for field in [&mut self.policies, &mut self.limits] {
            field.write_all(self.separator.as_bytes())?;
            write_string(field, name)?;
        }
        self.separator = ", ";

        let (quota, window) = match check.limit() {
            // Clients divide the one by the other, so a window that was rounded up would understate the rate.
            Limit::Rate(rate) => {
                let (units, seconds) = rate.in_whole_seconds(figures.allowance.limit);
                (units, Some(seconds))
            }
            _ => (figures.allowance.limit.into(), figures.allowance.window.map(|window| window.ceil_secs().into())),
        };
        write!(self.policies, ";q={}", quota.min(MOST.into()))?;
        match window {
            Some(window) => write!(self.policies, ";w={}", window.min(MOST.into()))?,
            None => write!(self.policies, ";qu=\"concurrent-requests\"")?,
        }
        write!(self.limits, ";{}={}", self.keys[0], figures.allowance.remaining.min(MOST))?;
        figures.reset(false, clock).map_or(Ok(()), |reset| write!(self.limits, ";{}={reset}", self.keys[1]))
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
