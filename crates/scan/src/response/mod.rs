//! Reads a reply as it passes. A reply is never refused: what cannot be read is passed over.

mod documents;
mod events;
mod meter;
mod places;
mod reader;
mod scanner;
mod usage;
mod withhold;

pub use events::MOST_HELD;
pub use scanner::ResponseScanner;
pub use usage::Usage;
