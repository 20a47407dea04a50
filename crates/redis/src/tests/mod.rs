//! The scripts on a real server, at a given time. `TEST_REDIS_SERVER` names its binary.

mod backends;
mod bans;
mod calendar;
mod client;
mod differential;
mod pace;
mod receipts;
mod server;
mod spare;
mod vectors;
