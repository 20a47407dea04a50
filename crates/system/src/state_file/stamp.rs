//! Which clock a state file's times are on, and what that clock shows now.

use std::fs::File;
use std::io::Read;
use std::sync::OnceLock;

use limit_traffic_core::Nanos;

use crate::clock;

/// The text of the kernel's boot id.
pub type BootId = [u8; 36];

/// Stands for the boot id where `/proc/sys` is hidden.
const UNKNOWN_BOOT: BootId = [0; _];
/// Clocks that differ by less are the same clock, read at two moments. A reboot takes longer.
const TOLERANCE: u64 = Nanos::from_millis(500).0;

pub fn boot_id() -> BootId {
    static ID: OnceLock<BootId> = OnceLock::new();
    *ID.get_or_init(|| {
        let mut id = UNKNOWN_BOOT;
        let read = File::open("/proc/sys/kernel/random/boot_id").and_then(|mut file| file.read_exact(&mut id));
        read.map_or(UNKNOWN_BOOT, |()| id)
    })
}

/// A reading of a steady clock, with what ties it to other clocks. A lead may be negative, and wraps.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub boot_id: BootId,
    pub steady: u64,
    /// Unix time less steady time.
    pub unix_lead: u64,
    /// Steady time less the machine's uptime. A file without it is on its writer's `CLOCK_MONOTONIC`.
    pub boot_lead: Option<u64>,
}

impl Stamp {
    pub fn now() -> Self {
        let (boot_id, boot_lead) = (boot_id(), Some(clock::boot_lead()));
        let steady = clock::now().0;
        Self { boot_id, steady, unix_lead: clock::unix().0.wrapping_sub(steady), boot_lead }
    }

    /// The `boot_lead` with which our clock would be this one, if this one still runs.
    pub fn clock_to_adopt(&self, now: &Self, monotonic: u64) -> Option<u64> {
        let time = self.running_time(now, monotonic).filter(|_| self.boot_lead.is_some());
        self.boot_lead.filter(|_| time.is_some_and(|time| time <= clock::LATEST_START))
    }

    pub fn is_on_clock_of(&self, now: &Self, monotonic: u64) -> bool {
        self.running_time(now, monotonic).is_some_and(|time| is_near(time, now.steady))
    }

    /// What this clock shows at `now`. If it has stopped, the wall clock tells how long ago that was;
    /// if the wall clock has gone back, no time has passed.
    pub fn time_at(&self, now: &Self) -> u64 {
        let by_wall_clock = || self.steady.saturating_add(now.unix().saturating_sub(self.unix()));
        self.boot_lead.and_then(|_| self.running_time(now, 0)).unwrap_or_else(by_wall_clock)
    }

    /// What this clock shows at `now`, if it is a clock of this boot.
    fn running_time(&self, now: &Self, monotonic: u64) -> Option<u64> {
        let uptime = now.steady.wrapping_sub(now.boot_lead?);
        let time = self.boot_lead.map_or(monotonic, |lead| uptime.wrapping_add(lead));
        let agrees_with_wall_clock = is_near(time.wrapping_add(self.unix_lead), now.unix());
        let is_running = if self.boot_id == UNKNOWN_BOOT || now.boot_id == UNKNOWN_BOOT {
            agrees_with_wall_clock
        } else {
            // Without a `boot_lead`, the writer may have been in another time namespace than ours.
            self.boot_id == now.boot_id && (self.boot_lead.is_some() || agrees_with_wall_clock || is_near(time, uptime))
        };
        // Workers that use the file may have stamped it since `now` was read.
        let has_gone_back = time.saturating_add(TOLERANCE) < self.steady;
        (is_running && !has_gone_back && time <= Nanos::CLOCK_RANGE.0).then_some(time)
    }

    fn unix(&self) -> u64 {
        self.steady.wrapping_add(self.unix_lead)
    }
}

fn is_near(one: u64, other: u64) -> bool {
    one.wrapping_sub(other).cast_signed().unsigned_abs() < TOLERANCE
}
