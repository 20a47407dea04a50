//! Bans: keys and networks that are refused outright for a time.

mod filter;
mod history;
mod network;
mod record;

pub use filter::NetworkFilter;
pub use history::History;
pub use network::NetworkBans;
pub use record::{Ban, BanPolicy};
