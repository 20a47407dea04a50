//! Statistics in shared memory of a fixed size.
//!
//! Each structure has several stripes. A process writes to one, so that processes seldom share a cache
//! line, and a reader adds them up. All accesses are `Relaxed`: nothing is decided by these figures.

mod counters;
mod directory;
mod text;
mod top;

pub use counters::Counters;
pub use directory::Directory;
pub use text::TextBuffer;
pub use top::{Label, Labels, Tally, Top};
