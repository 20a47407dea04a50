//! The operating system's time.

use std::time::UNIX_EPOCH;

use crate::{Clock, Nanos};

/// `CLOCK_MONOTONIC`, which is the same in every thread and process of a machine.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemClock;

impl Clock for SystemClock {
    // `Instant` reads the same clock, but does not show its value, which other processes must agree on.
    #[inline]
    fn now(&self) -> Nanos {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only to `time`. It cannot fail, since this clock always exists.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        Nanos::from_secs(time.tv_sec as u64) + Nanos(time.tv_nsec as u64)
    }

    fn unix(&self) -> Nanos {
        UNIX_EPOCH.elapsed().unwrap_or_default().into()
    }
}
