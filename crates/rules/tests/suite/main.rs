//! Reading and matching, through the crate's interface. One binary, so that it links once.

mod allocation;
mod bounds;
mod errors;
mod limits;
mod lists;
mod matching;
mod mistakes;
mod nogo;
mod properties;
mod saved_files;
mod schema;
mod support;
