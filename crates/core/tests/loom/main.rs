//! The shipped lock-free code under every order of its steps, up to a number of preemptions.
//! `scripts/loom.sh` runs it.
#![cfg(loom)]

mod backlog;
mod combine;
mod ledger;
mod queue;
mod support;
mod table;
mod transaction;
mod windows;
