//! Changes to a zone's quotas that its store has missed, or may have: keeping them, and writing them back.

mod change;
mod shared;
mod write_back;

pub use change::Change;
pub use shared::ZoneBacklog;
pub use write_back::write_back_if_due;
