//! nginx's configuration, as far as its syntax and its blocks go.

mod files;
mod outline;
mod syntax;

pub use outline::{Outline, Scope, ScopeKind};
