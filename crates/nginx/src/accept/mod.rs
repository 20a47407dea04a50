//! Showing the module each new connection, before nginx spends anything on it.

mod bare_request;
mod listener;
mod proxy_header;
mod servers;

pub use listener::install;
