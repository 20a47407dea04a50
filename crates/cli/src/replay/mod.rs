//! `limit-traffic replay`: the module's engine, on the log's clock.

mod clients;
mod command;
mod request;
mod simulation;
mod tally;
mod verdicts;
mod world;
mod worst_hit;

pub use command::run;
