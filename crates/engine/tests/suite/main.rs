//! The engine without nginx: a fake host and store, and a given clock.

mod api;
mod fake_store;
mod leases;
mod local;
mod plain;
mod queues;
mod stores;
mod world;
