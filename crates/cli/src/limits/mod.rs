//! The limits in a configuration, read by the module's own code, and which of them a log can show.

mod gaps;
mod loader;
mod read;

pub use gaps::{Omission, leave_out};
pub use read::Limits;
