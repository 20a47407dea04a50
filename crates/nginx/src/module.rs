//! What an adapter implements.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use nginx_sys::ngx_module_t;

use crate::conf::Conf;
use crate::directive::{Context, Directive};
use crate::error::{ConfError, NoMemory};
use crate::event_loop::EventLoop;
use crate::output::Output;
use crate::pause::{Responder, Suspension};
use crate::reply::Page;
use crate::request::Request;

/// An HTTP module. [`export_module!`](crate::export_module) makes it one that nginx can load.
///
/// The callbacks are listed in the order in which nginx first calls them.
///
/// # Safety
///
/// [`read_variable`](Self::read_variable) and [`end`](Self::end) each state a duty that nothing here can enforce.
pub unsafe trait Module: Exported + Sized + 'static {
    /// The first word of the log line about a panic.
    const LOG_PREFIX: &'static str;

    /// The module's directives.
    const DIRECTIVES: &'static [(&'static CStr, Context)];

    /// What the module keeps for a whole configuration. It is dropped with that, after its zones may have been unmapped.
    type MainConf: Default + 'static;

    /// What it keeps for each level: `http`, a server, a location, an `if` or a `limit_except`.
    type LocationConf: Default + 'static;

    /// What it keeps for a request and all its subrequests. It is never dropped: see [`end`](Self::end).
    type State<'r>: Default + 'r;

    /// What tells its variables apart.
    type Variable: 'static;

    /// The `http` block begins.
    fn preconfiguration(conf: Conf<'_, Self>, main: &Self::MainConf) -> Result<(), ConfError>;

    /// The parser has met one of [`DIRECTIVES`](Self::DIRECTIVES), at the level of `location`.
    fn read_directive(
        conf: Conf<'_, Self>,
        directive: &Directive<'_>,
        main: &Self::MainConf,
        location: &Self::LocationConf,
    ) -> Result<(), ConfError>;

    /// A level inherits from the one around it, outermost first. `conf` is at the level of `child`.
    fn merge_location(
        conf: Conf<'_, Self>,
        main: &Self::MainConf,
        parent: &Self::LocationConf,
        child: &Self::LocationConf,
    ) -> Result<(), ConfError>;

    /// All levels are merged. Returns the phases in which the module is to be called; the others cost nothing.
    fn postconfiguration(conf: Conf<'_, Self>, main: &Self::MainConf) -> Result<Vec<Phase>, ConfError>;

    /// Every block has been read. [`EventLoop::log`] is the log for what is wrong with them.
    fn finish_configuration(event_loop: EventLoop, main: &Self::MainConf) -> Result<(), ConfError>;

    /// nginx has mapped the zone that was added under `index`. The configuration may still fail afterwards.
    fn init_zone(event_loop: EventLoop, main: &Self::MainConf, index: usize, zone: ZoneMemory)
    -> Result<(), ConfError>;

    /// The configuration can no longer fail, and the previous one and its zones are still there. This runs in the
    /// master, and under `nginx -t` too.
    fn init_module(event_loop: EventLoop, main: &Self::MainConf);

    /// A worker starts. This is not called in the cache's helper processes.
    fn init_process(event_loop: EventLoop, main: &Self::MainConf);

    /// Whether [`screen`](Self::screen) is to see the connections to the addresses whose default server this is. It is
    /// first asked after `init_module`, and must not panic.
    fn screens_connections(server: &Self::LocationConf) -> bool;

    /// A connection has been accepted, and any PROXY header has come. `request` stands for it, at the level of the
    /// default server, and has no line or headers. A panic closes the connection.
    fn screen(request: Request<'_, Self>) -> Screening;

    /// A request is in [`Phase::Rewrite`].
    fn rewrite(request: Request<'_, Self>) -> Next<'_>;

    /// A request is in [`Phase::Body`].
    fn body(request: Request<'_, Self>) -> Next<'_>;

    /// A request is in [`Phase::Access`].
    fn access(request: Request<'_, Self>) -> Next<'_>;

    /// A request is in [`Phase::PreContent`].
    fn pre_content(request: Request<'_, Self>) -> Next<'_>;

    /// One of those four handlers has panicked, or its pause could not be made. The request is about to get a 500.
    fn on_failure(request: Request<'_, Self>);

    /// A pause has ended, but `post_action` has led its request elsewhere, so the handler is not called again.
    fn pause_abandoned<'r>(request: Request<'r, Self>, state: &'r Self::State<'r>);

    /// A request has reached a location on which [`Conf::serve_content`] was called.
    fn content(request: Request<'_, Self>, responder: Responder);

    /// Whether [`header_filter`](Self::header_filter) has anything to do. It is not called for a request without state.
    fn needs_header_filter(state: &Self::State<'_>) -> bool;

    /// A response's headers are about to be sent. They go out even if this panics.
    fn header_filter<'r>(request: Request<'r, Self>, state: &'r Self::State<'r>);

    /// A piece of a response that is watched with [`Watch::Read`](crate::Watch::Read) is about to be sent.
    fn read_response<'r>(state: &'r Self::State<'r>, piece: &[u8], is_last: bool);

    /// The same for [`Watch::Edit`](crate::Watch::Edit), with `None` after the last piece. Returns how many of the
    /// piece's first bytes are sent, after anything that it adds to `output`. An error or a panic breaks the response off.
    fn edit_response<'r>(
        state: &'r Self::State<'r>,
        piece: Option<&mut [u8]>,
        output: &mut Output<'r>,
    ) -> Result<usize, NoMemory>;

    /// Whether [`pace`](Self::pace) is to be asked about the client's response. It is asked after the header filter.
    fn is_paced(state: &Self::State<'_>) -> bool;

    /// A paced response has so many bytes to send, which may be its last. A panic breaks it off.
    fn pace(event_loop: EventLoop, state: &Self::State<'_>, pending: u64, is_last: bool) -> Pace;

    /// So many of them have gone.
    fn note_sent(state: &Self::State<'_>, bytes: u64);

    /// nginx has finished with an upstream that [`Request::watch_upstream`] was called for, and the request goes on.
    fn upstream_read<'r>(request: Request<'r, Self>, state: &'r Self::State<'r>);

    /// The value of a variable that [`Conf::add_variable`] has added. `None` leaves it unset.
    ///
    /// Reading a variable or a template from here panics. nginx may have measured that variable for a buffer that it
    /// is filling, and would overrun the buffer with a new value.
    ///
    /// For the same reason, the length must not change between two calls that have no other callback between them:
    /// `set` and `rewrite` ask once to measure and again to copy. So a value must not come straight from shared
    /// memory, and its length must not depend on a clock other than [`EventLoop::loop_time`].
    fn read_variable<'r>(request: Request<'r, Self>, variable: &Self::Variable) -> Result<Option<&'r [u8]>, NoMemory>;

    /// A request is in [`Phase::Log`].
    fn log(request: Request<'_, Self>);

    /// The pool that holds `state` is about to be freed. This is called even for a request that is never logged.
    ///
    /// The text of a variable or a template must not be read from here. It may lie in memory that another module's
    /// cleanup has just freed.
    fn end<'r>(event_loop: EventLoop, state: &'r Self::State<'r>);

    /// The interval of [`EventLoop::start_ticking`] has passed.
    fn tick(event_loop: EventLoop, main: &Self::MainConf);

    /// The turn of the loop in which [`EventLoop::flush_soon`] was called is ending.
    fn flush(event_loop: EventLoop, main: &Self::MainConf);

    /// Some thread has used a [`RemoteWaker`](crate::RemoteWaker).
    fn remote_wake(event_loop: EventLoop, main: &Self::MainConf);

    /// Some worker has called [`EventLoop::wake_peer`] for this one. It may also be called for no reason.
    fn peer_wake(event_loop: EventLoop, main: &Self::MainConf);
}

/// Where in a request's life the module can be called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Once a location is found, before its `rewrite`, `set` and `return`.
    Rewrite,
    /// Just before [`Access`](Self::Access), and in the same way.
    Body,
    /// Before every other access handler, for subrequests too, and whatever `satisfy` says.
    Access,
    /// After access is granted.
    PreContent,
    /// When the request is logged.
    Log,
}

/// What nginx does with a request after a phase handler. There is no `NGX_OK`, which would grant access.
pub enum Next<'r> {
    /// It goes on to the next handler.
    Continue,
    /// It ends the request with this status, from 300 to 599. Any other gives a 500.
    Respond(u16),
    /// It ends the request with this response, and no `error_page`.
    Send(&'r Page<'r>),
    /// It calls the same handler again once it has read a body that is [unread](Request::has_unread_body).
    ReadBody,
    /// It calls the same handler again, this many milliseconds after [`EventLoop::loop_time`].
    Sleep(u64),
    /// The same, or sooner if [`EventLoop::unpark`] is called for the request.
    Park(u64),
    /// It calls the same handler again when the waker from [`Request::suspend`] is used.
    Suspend(Suspension),
}

/// What a paced response does now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// It sends at most this many bytes, or one.
    Send(u64),
    /// It asks again, this many milliseconds after [`EventLoop::loop_time`].
    Wait(u64),
}

/// What nginx does with a connection that it has just accepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screening {
    /// It serves it. The state of the request that stood for it ends at once.
    Pass,
    /// The same, but that state lasts until the connection is closed.
    PassAndKeepState,
    /// It closes it without a word.
    Close,
}

/// A zone's memory, less the slab header that the master expects at its start.
#[derive(Debug)]
pub struct ZoneMemory {
    /// Whole pages that nothing else uses, and that are zeroes when new. nginx unmaps them in the master just after
    /// [`Module::init_module`] of a configuration that does not reuse them, or when a reload that mapped them fails.
    /// Under `master_process off`, requests of the old configuration may still be running then.
    pub memory: NonNull<[u8]>,
    /// The previous configuration used the same memory, and its workers still do.
    pub is_reused: bool,
}

/// The handler of a pool cleanup.
pub type Cleanup = unsafe extern "C" fn(*mut c_void);

/// The statics of a module.
///
/// # Safety
///
/// Only [`export_module!`](crate::export_module) may implement it.
pub unsafe trait Exported {
    /// The structure by which nginx knows the module.
    fn definition() -> *const ngx_module_t;

    /// The same as a core module, which holds what `http` and `stream` share.
    fn core_definition() -> *const ngx_module_t;

    /// The same as a stream module.
    fn stream_definition() -> *const ngx_module_t;

    /// The cleanup that ends a request's state. It comes from a static, so that it has one address to be found by.
    fn state_cleanup() -> Cleanup;
}

/// The index of the module's entry among the configurations and contexts of all http modules.
#[inline]
pub fn module_index<M: Module>() -> usize {
    // SAFETY: the definition is static. The callers are on nginx's thread, which is the one that writes this field.
    unsafe { (*M::definition()).ctx_index }
}
