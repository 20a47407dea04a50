//! The command as its users run it.

mod configurations;
mod limits;
mod logs;
mod run;
mod suggest;
mod usage;
