//! Bans in a stored zone. They are enforced from the zone's own memory, which follows the store.
//!
//! A change is made here first, and stays `unconfirmed` until the store has it. `follow` reads other
//! machines' changes, and `sweep` sends what the store has missed or lost.

mod confirmed;
mod follow;
mod list;
mod shared;
mod state;
mod sweep;
mod unconfirmed;

pub use follow::{catch_up, poll};
pub use list::{List, as_ban, digest_of, history_key};
pub use shared::SharedBans;
