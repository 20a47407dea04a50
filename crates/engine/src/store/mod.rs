//! A worker's side of `limit_traffic_store`.

mod health;
mod no_client;
mod worker;

pub use worker::Store;
