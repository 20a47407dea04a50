//! Letting the module say when a response's bytes may be sent.
//!
//! The module stands in for the connection's `send_chain`, which every response passes last, whatever its protocol.
//! A wait marks the write event as delayed, as `limit_rate` does, but has a timer of its own: one on that event would
//! be taken away by unbuffered proxying.

use std::ffi::c_void;
use std::{iter, mem};

use nginx_sys::{
    ngx_add_timer, ngx_buf_t, ngx_chain_t, ngx_connection_t, ngx_event_t, ngx_http_request_t, ngx_post_event,
    ngx_posted_events, ngx_send_chain_pt, off_t,
};

use crate::bit_fields::BitFields;
use crate::event_loop::stop_timer;
use crate::guard::guard;
use crate::module::{Cleanup, Module, Pace};
use crate::request::Request;

/// `NGX_CHAIN_ERROR`.
const CHAIN_ERROR: *mut ngx_chain_t = std::ptr::without_provenance_mut(usize::MAX);

static MARK: Cleanup = restore;

/// Attached to a request whose response is paced.
struct Paced {
    connection: *mut ngx_connection_t,
    send: ngx_send_chain_pt,
    timer: ngx_event_t,
}

/// Has [`Module::pace`] asked before each send. A second call does nothing, and nor does one that finds no memory.
///
/// # Safety
///
/// It must be called for a client's request after the header filters, the last of which may choose `send_chain`.
pub unsafe fn install<M: Module>(request: Request<'_, M>) {
    if request.attachments::<Paced>(MARK).next().is_some() {
        return;
    }
    let connection = request.connection();
    // SAFETY: the connection outlives the request, and the mark is this type's. All zeroes is an idle event. The
    // attachment's cleanup stops the timer, and gives the connection its own function back.
    unsafe {
        let timer =
            ngx_event_t { handler: Some(on_turn), data: connection.cast(), log: (*connection).log, ..mem::zeroed() };
        if request.attach(MARK, Paced { connection, send: (*connection).send_chain, timer }).is_ok() {
            (*connection).send_chain = Some(send::<M>);
        }
    }
}

unsafe extern "C" fn send<M: Module>(
    connection: *mut ngx_connection_t,
    chain: *mut ngx_chain_t,
    limit: off_t,
) -> *mut ngx_chain_t {
    // SAFETY: only the write filter calls this, while the connection's data is the paced request or a subrequest of it.
    // The connection's own function takes the same, and returns the rest of the chain.
    unsafe {
        let request = Request::<M>::from_raw((*connection).data.cast::<ngx_http_request_t>());
        let Some(paced) = request.attachments::<Paced>(MARK).next() else { return CHAIN_ERROR };
        let (Some(own_send), Some(state), pending) = ((*paced).send, request.state(), size_of_chain(chain)) else {
            return CHAIN_ERROR;
        };
        if pending == 0 {
            return own_send(connection, chain, limit);
        }
        match guard(|| request.log(), || M::pace(request.event_loop(), state, pending)) {
            Some(Pace::Send(allowed)) => {
                // To nginx, a limit of 0 is none.
                let allowed = allowed.clamp(1, pending) as off_t;
                let is_limited = allowed < pending as off_t && (limit == 0 || allowed < limit);
                let rest = own_send(connection, chain, if is_limited { allowed } else { limit });
                if rest != CHAIN_ERROR {
                    guard(|| request.log(), || M::note_sent(state, pending.saturating_sub(size_of_chain(rest))));
                }
                rest
            }
            Some(Pace::Wait(milliseconds)) => {
                (*(*connection).write.bits()).set_delayed(1);
                // Adding a timer that runs would leave it as it is, if the two are within 300 ms.
                stop_timer(&raw mut (*paced).timer);
                ngx_add_timer(&raw mut (*paced).timer, milliseconds.clamp(1, 1 << 60) as _);
                chain
            }
            None => CHAIN_ERROR,
        }
    }
}

unsafe extern "C" fn on_turn(timer: *mut ngx_event_t) {
    // SAFETY: the timer is stopped when its request ends, so the connection is open.
    unsafe {
        let write = (*(*timer).data.cast::<ngx_connection_t>()).write;
        // The wait was ours, and must not count toward `send_timeout`.
        stop_timer(write);
        (*write.bits()).set_delayed(0);
        ngx_post_event(write, &raw mut ngx_posted_events);
    }
}

unsafe extern "C" fn restore(paced: *mut c_void) {
    // SAFETY: this is the attachment, whose connection is closed or used again only after its request has been freed.
    unsafe {
        let paced = paced.cast::<Paced>();
        stop_timer(&raw mut (*paced).timer);
        (*(*paced).connection).send_chain = (*paced).send;
    }
}

/// # Safety
///
/// The chain must be valid, or null.
unsafe fn size_of_chain(chain: *mut ngx_chain_t) -> u64 {
    let size = |buffer: &ngx_buf_t| match buffer.temporary() | buffer.memory() | buffer.mmap() {
        0 => (buffer.file_last - buffer.file_pos) as u64,
        _ => (buffer.last.addr() - buffer.pos.addr()) as u64,
    };
    // SAFETY: each link has a buffer.
    unsafe { iter::successors(chain.as_ref(), |link| link.next.as_ref()).map(|link| size(&*link.buf)).sum() }
}
