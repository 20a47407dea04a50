//! The bodies of a client's request and of its response.

mod encoding;
mod filter;
mod request;
mod splice;

pub use filter::{Watch, install};
pub use request::{RequestBody, Unreadable, read};
