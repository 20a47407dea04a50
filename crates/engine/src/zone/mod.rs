//! A zone at run time: its backend, statistics and rules, and how they pass from one configuration to the next.

pub mod ban_rule;
mod open;
mod parts;
mod queues;
mod recent_lines;
mod roster;
mod take_over;
mod upkeep;

pub use open::{OpenError, Surroundings, ZoneMemory, ZoneUses};
pub use parts::Zone;
pub use queues::ZoneQueues;
pub use roster::Roster;
