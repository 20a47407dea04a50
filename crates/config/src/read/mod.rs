//! Reading each directive.

mod api;
mod bans;
mod bodies;
mod conflicts;
mod directives;
mod input;
mod limits;
mod parameters;
mod queue;
mod quota;
mod settings;
mod stores;
mod zone_specs;
mod zones;

pub use directives::{DIRECTIVES, Declarations, DirectiveSpec, directive};
