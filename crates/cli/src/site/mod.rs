//! A request's way through nginx before any limit decides: its server, its location, and what `set`, `if`, `rewrite`
//! and `return` do on the way.

mod locations;
mod redirects;
mod route;
mod script;
mod servers;

pub use redirects::notes_on_redirects;
pub use route::{Itineraries, Itinerary, Router, Stop};
pub use servers::Servers;
