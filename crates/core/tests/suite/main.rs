//! The core's behaviour, at given times and through its interface. One binary, so that it links once.
#![cfg(not(loom))]

mod absorb;
mod adaptive;
mod backlog;
mod bandwidth;
mod bans;
mod calendar;
mod capacity;
mod clock_range;
mod combine;
mod concurrency;
mod custom_limiter;
mod digests;
mod distinct;
mod eviction;
mod kills;
mod leases;
mod networks;
mod normalize;
mod processes;
mod promises;
mod query;
mod queue;
mod quota;
mod races;
mod rate;
mod refunds;
mod released;
mod stats;
mod support;
mod throttle;
mod time_zones;
mod units;
