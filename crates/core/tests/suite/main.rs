//! The core's behaviour, at given times and through its interface. One binary, so that it links once.
#![cfg(not(loom))]

mod combine;
mod concurrency;
mod custom_limiter;
mod rate;
mod support;
