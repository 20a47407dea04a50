//! Safe wrappers for an nginx module in `http` and `stream`. They know nothing of what the module does.
//!
//! An adapter implements [`Module`] for a type, and names that type in [`export_module!`]. nginx then calls it:
//!
//! | when | the adapter is given | with which it |
//! |---|---|---|
//! | the configuration is read | [`Conf`], [`Directive`] | compiles [`Template`]s, and adds variables and zones |
//! | a zone is mapped | [`ZoneMemory`] | lays out its shared data |
//! | a connection is accepted | a bare [`Request`] | reads its addresses, and returns a [`Screening`] |
//! | a request is in a [`Phase`] | [`Request`] | reads it, keeps state in its [`Pool`], and returns [`Next`] |
//! | a request wants content | [`Responder`] | sends a [`Reply`], now or later |
//! | a worker starts, ticks or is woken | [`EventLoop`] | tells the time, logs, and asks for further events |
//!
//! Four rules make the wrappers sound:
//!
//! - Every callback works for any lifetime, so nothing borrowed from a request (`'r`) or from the parser (`'c`)
//!   outlives it. What may be kept is owned, and checks at each use that its request or configuration is still there.
//! - No call runs a request, or ends one that a callback is using. A [`Waker`], a [`Responder`] and
//!   [`EventLoop::unpark`] only post an event. Only the two calls that take a connection, [`EventLoop::remote_waker`]
//!   and [`EventLoop::listen_to_peers`], can end other requests.
//! - Only [`RemoteWaker`] reaches nginx from another thread. No other handle is `Send`.
//! - A panic in a callback is caught and logged, and fails only that request or configuration.
//!
//! Neither a type nor a check enforces two further duties, which is why [`Module`] is `unsafe` to implement:
//!
//! - [`Module::read_variable`] must not give a longer value when it is asked again at once.
//! - [`Module::end`] must not read the text of a variable or a template that the state has kept.

mod accept;
mod attachment;
mod bit_fields;
mod body;
mod conf;
mod connection;
mod content;
mod cycle;
mod directive;
mod error;
mod event_loop;
mod export;
mod guard;
mod header_filter;
mod lifecycle;
mod log;
mod module;
mod output;
mod pacing;
mod parked;
mod pause;
mod peers;
mod phases;
mod pool;
mod raw;
mod remote_waker;
mod reply;
mod request;
mod state;
mod stream;
mod template;
mod thread;
mod upstream;
mod variable;
mod watch;
mod zone;

pub use body::{RequestBody, Unreadable, Watch};
pub use conf::{Conf, Parser};
pub use connection::Client;
pub use directive::{Context, Directive};
pub use error::{ConfError, NoMemory};
pub use event_loop::EventLoop;
pub use guard::log_panics;
pub use log::{Level, Log};
pub use module::{Module, Next, Pace, Phase, Screening, ZoneMemory};
pub use output::Output;
pub use pause::{Responder, Suspension, Waker};
pub use pool::Pool;
pub use remote_waker::RemoteWaker;
pub use reply::{Page, Reply};
pub use request::Request;
pub use stream::{Stream, StreamConf, StreamHooks, StreamModule, StreamNext, StreamTemplate};
pub use template::Template;
pub use upstream::UpstreamTry;
pub use zone::ZONE_VARIANTS;

/// What [`export_module!`] expands to.
#[doc(hidden)]
pub mod exported {
    pub use nginx_sys::{ngx_command_t, ngx_core_module_t, ngx_http_module_t, ngx_module_t};

    pub use crate::export::{
        callbacks, commands, core_callbacks, core_definition, definition, filter_callbacks, filter_definition,
    };
    pub use crate::module::{Cleanup, Exported};
    pub use crate::state::end_state;
    pub use crate::stream::lifecycle::{stream_callbacks, stream_commands, stream_definition};
    pub use crate::stream::ngx_stream_module_t;
}
