//! A TCP connection or a UDP session.

use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;

use nginx_sys::{ngx_connection_t, ngx_delete_posted_event, ngx_event_handler_pt, ngx_event_t, ngx_pool_cleanup_add};

use super::bindings::ngx_stream_session_t;
use super::entries::{self, MainEntry, ServerEntry};
use crate::bit_fields::BitFields;
use crate::connection::Client;
use crate::error::NoMemory;
use crate::event_loop::{EventLoop, stop_timer};
use crate::guard::guard;
use crate::log::Log;
use crate::module::Module;
use crate::parked;
use crate::pool::Pool;
use crate::thread::ThreadBound;

/// Makes `'r` invariant, so that nothing that ends before the session can be put into its state.
type Invariant<'r, M> = PhantomData<fn(&'r (), M) -> (&'r (), M)>;

/// Ids are counted down from above every address, so that none is ever a request's, or used again.
static LAST_ID: ThreadBound<Cell<usize>> = ThreadBound::new(Cell::new(usize::MAX));

/// A session, as module `M` sees it. `'r` is the life of its connection's pool.
pub struct Stream<'r, M>(pub(super) *mut ngx_stream_session_t, Invariant<'r, M>);

impl<M> Clone for Stream<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Stream<'_, M> {}

/// The module's context in a session.
pub(super) struct Context<'r, M: Module> {
    state: M::State<'r>,
    id: usize,
    /// It ends a wait.
    pub wake: ngx_event_t,
    pub parked: parked::Entry,
    /// The handlers of the connection's read and write events, which are replaced during a wait.
    pub handlers: [ngx_event_handler_pt; 2],
}

impl<'r, M: Module> Stream<'r, M> {
    /// # Safety
    ///
    /// `session` must be one that nginx is processing. The result must be handed only to code that works for any `'r`.
    pub(super) unsafe fn from_raw(session: *mut ngx_stream_session_t) -> Self {
        Self(session, PhantomData)
    }

    pub(super) fn connection(self) -> *mut ngx_connection_t {
        // SAFETY: the session is valid.
        unsafe { (*self.0).connection }
    }

    /// The loop that runs it.
    pub fn event_loop(self) -> EventLoop {
        // SAFETY: a session cannot leave nginx's thread.
        unsafe { EventLoop::assume() }
    }

    /// Its memory.
    pub fn pool(self) -> Pool<'r> {
        // SAFETY: an open connection has its pool, and `'r` is the life of that.
        unsafe { Pool::from_raw(NonNull::new_unchecked((*self.connection()).pool)) }
    }

    /// The log whose lines name the client.
    pub fn log(self) -> Log<'r> {
        // SAFETY: the log lies in the connection's pool.
        unsafe { Log::from_raw(self.event_loop().0, (*self.connection()).log) }
    }

    /// Who it is from.
    pub fn client(self) -> Client<'r> {
        // SAFETY: the connection is open, and `'r` is the life of its pool.
        unsafe { Client::from_raw(self.connection()) }
    }

    /// The milliseconds since it began.
    pub fn age(self) -> u64 {
        let now = nginx_sys::ngx_timeofday();
        // SAFETY: the session is valid.
        let (sec, msec) = unsafe { ((*self.0).start_sec, (*self.0).start_msec) };
        ((now.sec - sec) * 1000 + now.msec as i64 - msec as i64).try_into().unwrap_or(0)
    }

    /// False for UDP.
    pub fn is_tcp(self) -> bool {
        // SAFETY: the connection is open.
        unsafe { (*self.connection()).type_ == libc::SOCK_STREAM }
    }

    /// What [`EventLoop::unpark`] knows it by, once it has a state.
    pub fn id(self) -> usize {
        // SAFETY: the context lies in the pool.
        self.context().map_or(0, |context| unsafe { (*context).id })
    }

    /// What the module keeps for the whole configuration.
    pub fn main_conf(self) -> &'r M::MainConf {
        // SAFETY: a configuration outlives its sessions.
        unsafe { &(*self.main_entry().cycle).main }
    }

    /// What the module keeps for its server.
    pub fn server(self) -> &'r M::LocationConf {
        &self.server_entry().level
    }

    /// Its state, if one has been made.
    pub fn state(self) -> Option<&'r M::State<'r>> {
        // SAFETY: the context lies in the pool, and its state is only ever shared.
        self.context().map(|context| unsafe { &(*context).state })
    }

    /// Its state, which is made if there is none yet.
    pub fn state_or_default(self) -> Result<&'r M::State<'r>, NoMemory> {
        if self.context().is_none() {
            let (place, last_id) = (self.pool().reserve::<Context<'r, M>>()?, LAST_ID.on(self.event_loop().0));
            last_id.update(|id| id - 2);
            // SAFETY: the pool is valid, and the place is new. All zeroes is an idle event, and an unlisted entry.
            unsafe {
                let cleanup = ngx_pool_cleanup_add(self.pool().as_ptr(), 0).as_mut().ok_or(NoMemory)?;
                let wake = ngx_event_t { data: self.0.cast(), log: (*self.connection()).log, ..mem::zeroed() };
                let (state, id, parked) = (Default::default(), last_id.get(), mem::zeroed());
                place.write(Context { state, id, wake, parked, handlers: [None; 2] });
                (cleanup.handler, cleanup.data) = (Some(end::<M> as _), place.cast());
                (*self.0).ctx.add(entries::index::<M>()).write(place.cast());
            }
        }
        self.state().ok_or(NoMemory)
    }

    pub(super) fn context(self) -> Option<*mut Context<'r, M>> {
        // SAFETY: the session has a context for each module, and ours is null or what `state_or_default` made.
        NonNull::new(unsafe { *(*self.0).ctx.add(entries::index::<M>()) }).map(|context| context.as_ptr().cast())
    }

    pub(super) fn main_entry(self) -> &'r MainEntry<M> {
        // SAFETY: this is what the module made for the configuration, which outlives its sessions.
        unsafe { &*(*(*self.0).main_conf.add(entries::index::<M>())).cast() }
    }

    pub(super) fn server_entry(self) -> &'r ServerEntry<M> {
        // SAFETY: this is what the module made for the server, which outlives its sessions.
        unsafe { &*(*(*self.0).srv_conf.add(entries::index::<M>())).cast() }
    }
}

impl<M: Module> Context<'_, M> {
    /// Makes sure that nothing runs the event that ends a wait.
    ///
    /// # Safety
    ///
    /// The context must be valid, and the caller on nginx's thread.
    pub unsafe fn withdraw(context: *mut Self) {
        // SAFETY: each of the three is undone only if it was done.
        unsafe {
            let wake = &raw mut (*context).wake;
            stop_timer(wake);
            if (*wake.bits()).posted() != 0 {
                ngx_delete_posted_event(wake);
            }
            parked::remove(EventLoop::assume().0, &raw mut (*context).parked);
        }
    }
}

unsafe extern "C" fn end<M: Module>(context: *mut c_void) {
    // SAFETY: nginx calls a cleanup on its thread, with the data that it was given, before it frees the pool.
    let (event_loop, state) = unsafe {
        let context = context.cast::<Context<'_, M>>();
        Context::withdraw(context);
        (EventLoop::assume(), &(*context).state)
    };
    guard(|| event_loop.log(), || M::end(event_loop, state));
}
