//! The rules of a rules zone, and how an edit of their file reaches every worker.
//!
//! One worker at a time looks at the file. If it finds good new rules it puts their text in shared
//! memory, and all follow that copy, so they agree even once the file has gone bad.

mod file;
mod load;
mod set;
mod shared_file;
mod version;
mod watch;

pub use file::LoadError;
pub use set::RuleSet;
pub use version::RulesVersion;
