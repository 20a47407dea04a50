//! The same module in `stream {}`.
//!
//! The shared object must also load into an nginx without that block, or before the module that provides it. So nothing
//! here is linked against it: its structures come from its headers, and its functions are looked up when it is read.

mod bindings;
mod conf;
mod entries;
mod handlers;
pub mod lifecycle;
mod module;
mod pacing;
mod session;
mod symbols;
mod variable;
mod wait;

pub use bindings::ngx_stream_module_t;
pub use conf::{StreamConf, StreamTemplate};
pub use module::{StreamHooks, StreamModule, StreamNext};
pub use session::Stream;
