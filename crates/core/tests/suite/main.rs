//! The core's behaviour, at given times and through its interface. One binary, so that it links once.
#![cfg(not(loom))]

mod bans;
mod calendar;
mod combine;
mod concurrency;
mod custom_limiter;
mod promises;
mod quota;
mod rate;
mod refunds;
mod support;
mod units;
