//! What the module asks of the operating system: the time, processes, signals, randomness and state
//! files. The `unsafe` that this takes is here, so that the engine needs none. Only this project uses
//! the crate: any of its items may change in any release.

pub mod clock;
mod private_table;
mod process;
mod state_file;

pub use private_table::private_table;
pub use process::{is_dead, random_secret, this_process, with_signals_blocked};
pub use state_file::{StateFile, StateFileError};
