//! A request's way through its limits: checks, a decision, its verdict, and the end of the request.

mod admit;
mod bans;
mod bodies;
mod conclude;
mod evaluate;
mod finish;
mod match_rules;
mod network_bans;
mod pace;
mod parameters;
mod plain;
mod progress;
mod queue;
mod response;
mod state;

pub use progress::Progress;
pub use state::Session;
