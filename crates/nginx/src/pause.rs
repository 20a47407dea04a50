//! Pausing a request, and taking it up again.
//!
//! A pause has an event of its own. Stock's, the connection's write timer, would also hold back the
//! output of a request whose background subrequest is the one that waits.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;
use std::{mem, ptr};

use nginx_sys::{
    NGX_HTTP_VERSION_20, ngx_add_timer, ngx_delete_posted_event, ngx_event_t, ngx_handle_read_event,
    ngx_handle_write_event, ngx_http_block_reading, ngx_http_cleanup_add, ngx_http_core_run_phases,
    ngx_http_finalize_request, ngx_http_log_ctx_t, ngx_http_request_empty_handler, ngx_http_request_t,
    ngx_http_run_posted_requests, ngx_http_test_reading, ngx_post_event, ngx_posted_events,
};

use crate::bit_fields::BitFields;
use crate::error::NoMemory;
use crate::event_loop::stop_timer;
use crate::parked;
use crate::raw::{OK, SERVER_ERROR};
use crate::reply::Reply;
use crate::request::Request;
use crate::thread::NginxThread;

/// nginx compares timers by their signed difference, so one that is longer could fire at once.
const LONGEST_SLEEP: u64 = 1 << 60;

/// What a pause needs of the module that begins it.
///
/// # Safety
///
/// The context at that index must be used for nothing but pauses.
pub unsafe trait Pauser: Sized {
    /// The place of the module's context in a request.
    fn context_index() -> usize;

    /// The request has been led away from its pause, and will not come back to it.
    fn abandon(request: Request<'_, Self>);
}

/// What happens to a request when its pause ends.
#[derive(Default)]
pub enum Action {
    Resume,
    Reply(Reply),
    #[default]
    Fail,
}

/// What a [`Waker`] and its [`Suspension`] share. Neither can be cloned, so a count of 1 means that the other is gone.
struct Link {
    /// It is null before the pause begins, and after its request has ended.
    pause: Cell<*mut Pause>,
    action: Cell<Action>,
    thread: NginxThread,
}

/// The wait that a [`Waker`] ends. It begins when a phase handler returns it in [`Next`](crate::Next).
#[must_use = "the request waits only if its handler returns this"]
pub struct Suspension(Rc<Link>);

impl Suspension {
    /// The action, if the waker has been used or dropped already.
    pub(crate) fn take_action(&self) -> Option<Action> {
        (Rc::strong_count(&self.0) == 1).then(|| self.0.action.take())
    }
}

/// Ends a [`Suspension`]. Dropping it without a call of [`wake`](Self::wake) fails the request with a 500.
pub struct Waker(Rc<Link>);

impl Waker {
    /// Posts an event, from which the handler that suspended the request runs again. It does nothing if the
    /// request has ended, and may be called before the handler has returned.
    pub fn wake(self) {
        self.0.action.set(Action::Resume);
    }

    /// Whether the request still waits, or is about to.
    pub fn is_wanted(&self) -> bool {
        let pause = self.0.pause.get();
        // SAFETY: the pointer is cleared when the request ends.
        if pause.is_null() { Rc::strong_count(&self.0) > 1 } else { unsafe { is_current(pause) } }
    }
}

impl Drop for Waker {
    fn drop(&mut self) {
        let pause = self.0.pause.get();
        if !pause.is_null() && self.0.thread.is_serving() {
            // SAFETY: when the request ends, the pointer is cleared and the event is taken from the queue.
            unsafe { ngx_post_event(&raw mut (*pause).event, &raw mut ngx_posted_events) };
        }
    }
}

/// Answers a request in its content phase. Dropping it unused answers with a 500.
pub struct Responder(pub(crate) Waker);

impl Responder {
    /// Has the reply sent once the running callback has returned. It does nothing if the request has ended.
    pub fn send(self, reply: Reply) {
        self.0.0.action.set(Action::Reply(reply));
    }

    /// Whether the request still waits for its reply.
    pub fn is_wanted(&self) -> bool {
        self.0.is_wanted()
    }
}

impl<M> Request<'_, M> {
    /// Prepares a wait of unknown length: the handler returns the suspension, and hands the waker to what it waits for.
    pub fn suspend(self) -> (Suspension, Waker) {
        let (pause, thread) = (Cell::new(ptr::null_mut()), self.event_loop().0);
        let link = Rc::new(Link { pause, action: Cell::default(), thread });
        (Suspension(Rc::clone(&link)), Waker(link))
    }
}

/// It lies in the request's pool.
struct Pause {
    event: ngx_event_t,
    request: *mut ngx_http_request_t,
    /// The module's context in the request, which points at the request's latest pause.
    context: *mut *mut c_void,
    /// A sleep has none.
    suspension: Option<Suspension>,
    parked: parked::Entry,
    /// It has ended and its request has not, so it can serve for that request's next pause.
    is_spare: bool,
}

/// Pauses the request for a time, counted from the event loop's.
///
/// # Safety
///
/// As for [`begin`].
pub unsafe fn sleep<M: Pauser>(request: *mut ngx_http_request_t, milliseconds: u64) -> Result<(), NoMemory> {
    // SAFETY: the caller vouches for the request, and the timer is deleted when that ends.
    unsafe {
        let pause = begin::<M>(request)?;
        ngx_add_timer(&raw mut (*pause).event, milliseconds.min(LONGEST_SLEEP) as _);
    }
    Ok(())
}

/// Does as [`sleep`], and lets [`EventLoop::unpark`](crate::EventLoop::unpark) end the pause.
///
/// # Safety
///
/// As for [`begin`].
pub unsafe fn park<M: Pauser>(request: *mut ngx_http_request_t, milliseconds: u64) -> Result<(), NoMemory> {
    // SAFETY: the caller vouches for the request, whose context is then its pause. The entry is removed when that ends.
    unsafe {
        sleep::<M>(request, milliseconds)?;
        let pause = (*(*request).ctx.add(M::context_index())).cast::<Pause>();
        parked::insert(NginxThread::assume(), &raw mut (*pause).parked, request.addr(), &raw mut (*pause).event);
    }
    Ok(())
}

/// Pauses the request until the suspension's waker is used or dropped.
///
/// # Safety
///
/// As for [`begin`].
pub unsafe fn suspend<M: Pauser>(request: *mut ngx_http_request_t, suspension: Suspension) -> Result<(), NoMemory> {
    // SAFETY: the caller vouches for the request. When that ends, the link is cleared and the event is withdrawn.
    unsafe {
        let pause = begin::<M>(request)?;
        suspension.0.pause.set(pause);
        if Rc::strong_count(&suspension.0) == 1 {
            ngx_post_event(&raw mut (*pause).event, &raw mut ngx_posted_events);
        }
        (*pause).suspension = Some(suspension);
        // A client that has only closed its sending side looks like one that has left. The
        // wait is short, so both are served, as they would be without it.
        if (*request).http_version < NGX_HTTP_VERSION_20 as usize {
            (*request).read_event_handler = Some(ngx_http_block_reading);
        }
    }
    Ok(())
}

/// Leaves the request watching only for its client to go.
///
/// # Safety
///
/// The caller must be the request's phase or content handler, and must return `NGX_DONE` if this succeeds.
unsafe fn begin<M: Pauser>(request: *mut ngx_http_request_t) -> Result<*mut Pause, NoMemory> {
    // SAFETY: the request, its connection and their events are valid, and the module's context is null or a pause.
    unsafe {
        let (connection, context) = ((*request).connection, (*request).ctx.add(M::context_index()));
        let latest = (*context).cast::<Pause>();
        // A request may be parked many times, and must not take more memory each time.
        let pause = if !latest.is_null() && (*latest).is_spare { latest } else { allocate::<M>(request, context)? };
        (*pause).is_spare = false;

        let read = (*connection).read;
        if (*read.bits()).ready() != 0 {
            // The client may have left already, which raises no further event.
            ngx_post_event(read, &raw mut ngx_posted_events);
        } else if ngx_handle_read_event(read, 0) != OK {
            return Err(NoMemory);
        }
        (*request).read_event_handler = Some(ngx_http_test_reading);
        (*request).write_event_handler = Some(PAUSED);
        *context = pause.cast();
        Ok(pause)
    }
}

/// # Safety
///
/// nginx must be processing the request.
unsafe fn allocate<M: Pauser>(
    request: *mut ngx_http_request_t,
    context: *mut *mut c_void,
) -> Result<*mut Pause, NoMemory> {
    // SAFETY: all zeroes is an idle event, and an entry that is not listed. nginx runs the cleanup when the request is
    // terminated or freed, whichever is first.
    unsafe {
        let pause = Request::<()>::from_raw(request).pool().reserve::<Pause>()?;
        let (data, log) = (pause.cast(), (*(*request).connection).log);
        let event = ngx_event_t { handler: Some(on_pause_over::<M>), data, log, ..mem::zeroed() };
        pause.write(Pause { event, request, context, suspension: None, parked: mem::zeroed(), is_spare: false });

        let cleanup = ngx_http_cleanup_add(request, 0).as_mut().ok_or(NoMemory)?;
        cleanup.handler = Some(on_request_end);
        cleanup.data = data;
        Ok(pause)
    }
}

/// Makes sure that nothing runs the pause's event.
///
/// # Safety
///
/// The pause must be valid, and the caller on nginx's thread.
unsafe fn withdraw(pause: *mut Pause) {
    // SAFETY: each of the three is undone only if it was done.
    unsafe {
        let event = &raw mut (*pause).event;
        stop_timer(event);
        if (*event.bits()).posted() != 0 {
            ngx_delete_posted_event(event);
        }
        parked::remove(NginxThread::assume(), &raw mut (*pause).parked);
    }
}

/// `post_action` takes a request out of its pause without running its cleanups, and may lead it into another.
///
/// # Safety
///
/// The pause's request must not have ended.
unsafe fn is_current(pause: *mut Pause) -> bool {
    // SAFETY: the pause, its request and the request's contexts lie in one pool.
    let (latest, handler) = unsafe { (*(*pause).context, (*(*pause).request).write_event_handler) };
    latest == pause.cast() && handler.is_some_and(|handler| ptr::fn_addr_eq(handler, PAUSED))
}

unsafe extern "C" fn on_pause_over<M: Pauser>(event: *mut ngx_event_t) {
    // SAFETY: the event is withdrawn when its request ends. The request is valid until it is run or finalized.
    // Its connection stays valid after that: nginx frees only an HTTP/2 stream's, and only from a later event. The
    // event loop is the caller, so nothing else uses the request.
    unsafe {
        let pause = (*event).data.cast::<Pause>();
        withdraw(pause);
        if !is_current(pause) {
            // A request that has begun another pause has been through its handler since.
            if (*(*pause).context).is_null() {
                M::abandon(Request::from_raw((*pause).request));
            }
            return;
        }
        (*pause).is_spare = true;
        let request = (*pause).request;
        let connection = (*request).connection;
        (*(*(*connection).log).data.cast::<ngx_http_log_ctx_t>()).current_request = request;
        (*request).read_event_handler = Some(ngx_http_block_reading);
        (*request).write_event_handler = Some(ngx_http_request_empty_handler);

        match (*pause).suspension.take().map_or(Action::Resume, |suspension| suspension.0.action.take()) {
            Action::Resume if ngx_handle_read_event((*connection).read, 0) == OK => {
                (*request).write_event_handler = Some(ngx_http_core_run_phases);
                ngx_http_core_run_phases(request);
            }
            Action::Reply(reply) => ngx_http_finalize_request(request, reply.send(request)),
            Action::Resume | Action::Fail => ngx_http_finalize_request(request, SERVER_ERROR),
        }
        ngx_http_run_posted_requests(connection);
    }
}

unsafe extern "C" fn on_request_end(pause: *mut c_void) {
    let pause = pause.cast::<Pause>();
    // SAFETY: the pause lies in the request's pool, which is freed after its cleanups.
    unsafe {
        withdraw(pause);
        (*pause).is_spare = false;
        if let Some(suspension) = (*pause).suspension.take() {
            suspension.0.pause.set(ptr::null_mut());
        }
    }
}

/// A static, so that the function has the one address by which a paused request is known.
static PAUSED: unsafe extern "C" fn(*mut ngx_http_request_t) = ignore_write;

/// Without this, a writable socket would spin the loop under `poll` and `select`.
unsafe extern "C" fn ignore_write(request: *mut ngx_http_request_t) {
    // SAFETY: nginx passes a request that it is processing.
    unsafe { ngx_handle_write_event((*(*request).connection).write, 0) };
}
