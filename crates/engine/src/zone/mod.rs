//! A zone at run time: its backend, statistics and rules, and how they pass from one configuration to the next.

pub mod ban_rule;
mod open;
mod parts;
mod roster;
mod take_over;
mod upkeep;

pub use open::{OpenError, Surroundings, ZoneMemory};
pub use parts::Zone;
pub use roster::Roster;
