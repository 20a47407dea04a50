//! The steady clock that all of a master's processes share.
//!
//! It runs with `CLOCK_BOOTTIME`, so it counts a suspend. The master sets it once: to the clock of a
//! state file, which other masters may be using, or else to `CLOCK_MONOTONIC`. Offsets between clocks
//! may be negative, so they are added with wrapping.

use std::fs;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

use limit_traffic_core::Nanos;

/// A table's times end after 24 years, so the clock starts no later than this.
pub(crate) const LATEST_START: u64 = Nanos::from_secs(23 * 365 * 86_400).0;

/// How far this clock is ahead of `CLOCK_BOOTTIME`.
static BOOTTIME_LEAD: AtomicU64 = AtomicU64::new(0);
/// How far it is ahead of `CLOCK_MONOTONIC`, on which the event loop runs. A suspend adds to this.
static MONOTONIC_LEAD: AtomicU64 = AtomicU64::new(0);

/// The time now.
pub fn now() -> Nanos {
    Nanos(read(libc::CLOCK_BOOTTIME).wrapping_add(BOOTTIME_LEAD.load(Relaxed)))
}

/// The time since the Unix epoch.
pub fn unix() -> Nanos {
    Nanos(read(libc::CLOCK_REALTIME))
}

/// The time at a reading of `CLOCK_MONOTONIC`, such as an event loop keeps. After a suspend it lags
/// by the suspend's length, until [`catch_up`] is called.
pub fn at_monotonic(reading: Nanos) -> Nanos {
    Nanos(reading.0.wrapping_add(MONOTONIC_LEAD.load(Relaxed)))
}

/// Takes note of any suspend since the last call.
pub fn catch_up() {
    // In this order, a delay between the readings can only make the lead seem smaller.
    let lead = now().0.wrapping_sub(monotonic());
    if lead.wrapping_sub(MONOTONIC_LEAD.load(Relaxed)).cast_signed() > Nanos::MILLISECOND.0.cast_signed() {
        MONOTONIC_LEAD.store(lead, Relaxed);
    }
}

/// Sets the clock, so far ahead of the machine's uptime if `boot_lead` is given. Only the first call counts.
pub fn start(boot_lead: Option<u64>) {
    static START: Once = Once::new();
    START.call_once(|| {
        let suspended = time_suspended();
        let lead = match boot_lead {
            Some(lead) => lead.wrapping_sub(namespace_offset()),
            None if monotonic() <= LATEST_START => suspended.wrapping_neg(),
            None => Nanos::SECOND.0.wrapping_sub(read(libc::CLOCK_BOOTTIME)),
        };
        BOOTTIME_LEAD.store(lead, Relaxed);
        MONOTONIC_LEAD.store(lead.wrapping_add(suspended), Relaxed);
    });
}

/// How far the clock is ahead of the machine's uptime, which is the same in every time namespace.
pub(crate) fn boot_lead() -> u64 {
    BOOTTIME_LEAD.load(Relaxed).wrapping_add(namespace_offset())
}

pub(crate) fn monotonic() -> u64 {
    read(libc::CLOCK_MONOTONIC)
}

/// `CLOCK_BOOTTIME` less `CLOCK_MONOTONIC`.
fn time_suspended() -> u64 {
    // A delay between the readings makes the difference too small, so the largest is the truest.
    let measure = |_| read(libc::CLOCK_BOOTTIME).wrapping_sub(monotonic()).cast_signed();
    let difference = (0..5).map(measure).max().unwrap_or(0);
    if difference.unsigned_abs() < Nanos::MILLISECOND.0 { 0 } else { difference.cast_unsigned() }
}

/// What this process's time namespace adds to `CLOCK_BOOTTIME`.
fn namespace_offset() -> u64 {
    static OFFSET: OnceLock<u64> = OnceLock::new();
    let parse = |text: String| {
        let mut numbers = text.lines().find_map(|line| line.strip_prefix("boottime"))?.split_whitespace();
        let mut next = || numbers.next()?.parse().ok().map(i64::cast_unsigned);
        Some(next()?.wrapping_mul(Nanos::SECOND.0).wrapping_add(next()?))
    };
    *OFFSET.get_or_init(|| fs::read_to_string("/proc/self/timens_offsets").ok().and_then(parse).unwrap_or(0))
}

fn read(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &raw mut time) };
    (time.tv_sec as u64).wrapping_mul(Nanos::SECOND.0).wrapping_add(time.tv_nsec as u64)
}
