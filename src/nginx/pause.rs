//! Pausing a request in its phase, and taking it up again.
//!
//! A pause has an event of its own. Stock's, the connection's write timer, would also hold back the
//! output of a request whose background subrequest is the one that waits.

use std::cell::Cell;
use std::ffi::c_void;
use std::rc::Rc;
use std::{mem, ptr};

use limit_traffic_core::{Clock, Nanos};
use nginx_sys::{
    NGX_HTTP_INTERNAL_SERVER_ERROR, NGX_HTTP_VERSION_20, ngx_add_timer, ngx_del_timer, ngx_event_t,
    ngx_handle_read_event, ngx_handle_write_event, ngx_http_block_reading, ngx_http_cleanup_add,
    ngx_http_core_run_phases, ngx_http_finalize_request, ngx_http_log_ctx_t, ngx_http_request_t,
    ngx_http_run_posted_requests, ngx_http_test_reading, ngx_post_event, ngx_posted_events,
};

use super::{NoMemory, OK, Request};
use crate::system::SystemClock;

/// A paused request, for as long as it has neither ended nor been resumed. Use it only from an event
/// of the worker's own, never from within a request's handler.
#[derive(Clone)]
pub struct Parked(Rc<Cell<*mut ngx_http_request_t>>);

impl Parked {
    /// `None` if the request is no longer there.
    pub fn visit<T>(&self, visit: impl for<'r> FnOnce(Request<'r>) -> T) -> Option<T> {
        let request = self.0.get();
        // SAFETY: the pointer is cleared when the request ends, and `visit` works for any lifetime.
        unsafe { (!request.is_null() && is_paused(request)).then(|| visit(Request::from_raw(request))) }
    }

    pub fn resume(&self) {
        let request = self.0.replace(ptr::null_mut());
        if !request.is_null() {
            // SAFETY: the pointer is cleared when the request ends.
            unsafe { resume(request) };
        }
    }

    /// Ends the pause without running the request.
    pub(super) fn take(&self) -> Option<*mut ngx_http_request_t> {
        let request = self.0.replace(ptr::null_mut());
        // SAFETY: the pointer is cleared when the request ends.
        unsafe {
            (!request.is_null() && is_paused(request)).then(|| {
                (*(*(*(*request).connection).log).data.cast::<ngx_http_log_ctx_t>()).current_request = request;
                (*request).read_event_handler = Some(ngx_http_block_reading);
                (*request).write_event_handler = Some(nginx_sys::ngx_http_request_empty_handler);
                request
            })
        }
    }
}

impl Drop for Parked {
    /// Fails a request that nobody is left to resume, which only a panic brings about.
    fn drop(&mut self) {
        // The other count is the cleanup's.
        if Rc::strong_count(&self.0) == 2 && !self.0.get().is_null() {
            let orphan = self.clone();
            super::later(move || {
                let Some(request) = orphan.take() else { return };
                // SAFETY: the request is valid until it is finalized, and its connection, which nginx never frees, after.
                unsafe {
                    let connection = (*request).connection;
                    ngx_http_finalize_request(request, NGX_HTTP_INTERNAL_SERVER_ERROR as _);
                    ngx_http_run_posted_requests(connection);
                }
            });
        }
    }
}

unsafe extern "C" fn forget_parked(parked: *mut c_void) {
    // SAFETY: nginx calls a cleanup once, and this one owns a count.
    unsafe { Rc::from_raw(parked.cast::<Cell<*mut ngx_http_request_t>>()) }.set(ptr::null_mut());
}

impl Request<'_> {
    /// Pauses until `moment`. Counting from a moment keeps waiting requests in their order,
    /// however far the event loop's time lags.
    pub fn sleep_until(self, moment: Nanos) -> Result<(), NoMemory> {
        // SAFETY: all zeroes is an idle event.
        let event = ptr::from_mut(self.pool().keep::<ngx_event_t>(unsafe { mem::zeroed() })?);
        self.on_end(cancel_timer, event.cast())?;
        self.pause()?;
        // Otherwise a wait that begins just after a suspend would be longer by all of it.
        SystemClock.catch_up();
        // SAFETY: the event lives in the pool, and its timer is deleted when the request ends.
        unsafe {
            (*event).handler = Some(on_timer);
            (*event).data = self.0.cast();
            (*event).log = (*self.connection()).log;
            ngx_add_timer(event, (moment - SystemClock.recent()).ceil_millis() as _);
        }
        Ok(())
    }

    /// Pauses until the result is resumed.
    pub fn park(self) -> Result<Parked, NoMemory> {
        let parked = Parked(Rc::new(Cell::new(self.0)));
        self.on_end(forget_parked, Rc::as_ptr(&parked.0).cast_mut().cast())?;
        // The cleanup now owns one count.
        mem::forget(parked.clone());
        self.pause()?;
        // SAFETY: the request is valid.
        unsafe {
            // A client that has only closed its sending side looks like one that has left. The
            // wait is short, so both are served, as under a local limit.
            if (*self.0).http_version < NGX_HTTP_VERSION_20 as usize {
                (*self.0).read_event_handler = Some(ngx_http_block_reading);
            }
        }
        Ok(parked)
    }

    /// Calls `handler` when the request is terminated or freed, whichever is first.
    fn on_end(self, handler: unsafe extern "C" fn(*mut c_void), data: *mut c_void) -> Result<(), NoMemory> {
        // SAFETY: the request is valid.
        let cleanup = unsafe { ngx_http_cleanup_add(self.0, 0).as_mut() }.ok_or(NoMemory)?;
        (cleanup.handler, cleanup.data) = (Some(handler), data);
        Ok(())
    }

    /// Leaves the request watching only for its client to go.
    fn pause(self) -> Result<(), NoMemory> {
        // SAFETY: the request, its connection and their events are valid.
        unsafe {
            let read = (*self.connection()).read;
            if (*read).ready() != 0 {
                // The client may have left already, which raises no further event.
                ngx_post_event(read, &raw mut ngx_posted_events);
            } else if ngx_handle_read_event(read, 0) != OK {
                return Err(NoMemory);
            }
            (*self.0).read_event_handler = Some(ngx_http_test_reading);
            (*self.0).write_event_handler = Some(PAUSED);
        }
        Ok(())
    }
}

/// `post_action` takes a request out of its pause without running its cleanups.
///
/// # Safety
///
/// The request must not have ended.
unsafe fn is_paused(request: *mut ngx_http_request_t) -> bool {
    // SAFETY: the request is valid.
    unsafe { (*request).write_event_handler }.is_some_and(|handler| ptr::fn_addr_eq(handler, PAUSED))
}

/// Runs a paused request's phases again, from the handler that paused it.
///
/// # Safety
///
/// The request must not have ended. It may be freed on return.
unsafe fn resume(request: *mut ngx_http_request_t) {
    // SAFETY: the request is valid until it is run, and its connection, which nginx never frees, after.
    unsafe {
        if !is_paused(request) {
            return;
        }
        let connection = (*request).connection;
        (*(*(*connection).log).data.cast::<ngx_http_log_ctx_t>()).current_request = request;
        if ngx_handle_read_event((*connection).read, 0) == OK {
            (*request).read_event_handler = Some(ngx_http_block_reading);
            (*request).write_event_handler = Some(ngx_http_core_run_phases);
            ngx_http_core_run_phases(request);
        } else {
            ngx_http_finalize_request(request, NGX_HTTP_INTERNAL_SERVER_ERROR as _);
        }
        ngx_http_run_posted_requests(connection);
    }
}

unsafe extern "C" fn on_timer(event: *mut ngx_event_t) {
    // SAFETY: the timer is deleted when its request ends.
    unsafe { resume((*event).data.cast()) }
}

unsafe extern "C" fn cancel_timer(event: *mut c_void) {
    let event = event.cast::<ngx_event_t>();
    // SAFETY: the event lives in the request's pool, which is freed after its cleanups.
    unsafe {
        if (*event).timer_set() != 0 {
            ngx_del_timer(event);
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
