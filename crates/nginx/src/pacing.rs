//! Letting the module say when a response's bytes may be sent.
//!
//! The module stands in for the connection's `send_chain`, which every response passes last, whatever its protocol.
//! A wait marks the write event as delayed, as `limit_rate` does, but has a timer of its own: one on that event would
//! be taken away by unbuffered proxying.

use std::ffi::c_void;
use std::{iter, mem, ptr};

use nginx_sys::{
    ngx_add_timer, ngx_buf_t, ngx_chain_t, ngx_connection_t, ngx_event_t, ngx_http_request_t, ngx_post_event,
    ngx_posted_events, ngx_send_chain_pt, off_t,
};

use crate::bit_fields::BitFields;
use crate::event_loop::{EventLoop, stop_timer};
use crate::guard::guard;
use crate::log::Level;
use crate::module::{Cleanup, Module, Pace};
use crate::request::Request;

/// `NGX_CHAIN_ERROR`.
pub const CHAIN_ERROR: *mut ngx_chain_t = ptr::without_provenance_mut(usize::MAX);

static MARK: Cleanup = restore;

/// Attached to a request whose response is paced.
struct Paced {
    connection: *mut ngx_connection_t,
    own: ngx_send_chain_pt,
    ours: ngx_send_chain_pt,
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
        let ours: ngx_send_chain_pt = Some(send::<M>);
        if request.attach(MARK, Paced { connection, own: (*connection).send_chain, ours, timer }).is_ok() {
            (*connection).send_chain = ours;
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
        let Some(state) = request.state() else { return CHAIN_ERROR };
        match send_turn::<M>(state, (*paced).own, (connection, chain, limit), &raw mut (*paced).timer) {
            Sent::Turn(rest) | Sent::Enough(rest) => rest,
            Sent::Waits => {
                (*(*connection).write.bits()).set_delayed(1);
                chain
            }
        }
    }
}

/// What came of a try at sending. A chain is what is left, or [`CHAIN_ERROR`].
pub enum Sent {
    /// The turn has limited what was sent, and there is more.
    Turn(*mut ngx_chain_t),
    /// The chain, the socket or nginx's own limit has ended the sending.
    Enough(*mut ngx_chain_t),
    /// Nothing has gone, and the timer is set.
    Waits,
}

/// Sends what the module allows now, by the connection's `own` function.
///
/// # Safety
///
/// The three arguments must be those that nginx gave a `send_chain`. The timer must be stopped before it is freed.
pub unsafe fn send_turn<M: Module>(
    state: &M::State<'_>,
    own: ngx_send_chain_pt,
    (connection, chain, limit): (*mut ngx_connection_t, *mut ngx_chain_t, off_t),
    timer: *mut ngx_event_t,
) -> Sent {
    // SAFETY: the caller is on nginx's thread, and vouches for the rest.
    unsafe {
        let (event_loop, pending) = (EventLoop::assume(), size_of_chain(chain));
        let Some(own) = own else { return Sent::Enough(CHAIN_ERROR) };
        if pending == 0 {
            return Sent::Enough(own(connection, chain, limit));
        }
        let is_last = buffers(chain).any(|buffer| buffer.last_buf() != 0);
        match guard(|| event_loop.log(), || M::pace(event_loop, state, pending, is_last)) {
            Some(Pace::Send(allowed)) => {
                // To nginx, a limit of 0 is none.
                let allowed = allowed.clamp(1, pending);
                let is_ours = allowed < pending && (limit == 0 || allowed < limit as u64);
                let rest = own(connection, chain, if is_ours { allowed as off_t } else { limit });
                if rest == CHAIN_ERROR {
                    return Sent::Enough(rest);
                }
                let sent = pending.saturating_sub(size_of_chain(rest));
                guard(|| event_loop.log(), || M::note_sent(state, sent));
                // TLS counts bytes that it has buffered toward the limit, so a turn may take two tries.
                if is_ours && !rest.is_null() { Sent::Turn(rest) } else { Sent::Enough(rest) }
            }
            Some(Pace::Wait(milliseconds)) => {
                // Adding a timer that runs would leave it as it is, if the two are within 300 ms.
                stop_timer(timer);
                ngx_add_timer(timer, milliseconds.clamp(1, 1 << 60) as _);
                Sent::Waits
            }
            None => Sent::Enough(CHAIN_ERROR),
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
        if !is_same(mem::replace(&mut (*(*paced).connection).send_chain, (*paced).own), (*paced).ours) {
            // Over HTTP/2, a header that was held back brings a function of its own when it is sent at last.
            let message =
                "a response was not paced, because a filter such as xslt or image_filter held back its header";
            EventLoop::assume().log().write(Level::Warn, message);
        }
    }
}

pub fn is_same(one: ngx_send_chain_pt, other: ngx_send_chain_pt) -> bool {
    one.zip(other).is_some_and(|(one, other)| ptr::fn_addr_eq(one, other))
}

/// # Safety
///
/// The chain must be valid, or null.
unsafe fn size_of_chain(chain: *mut ngx_chain_t) -> u64 {
    let size = |buffer: &ngx_buf_t| match buffer.temporary() | buffer.memory() | buffer.mmap() {
        0 => (buffer.file_last - buffer.file_pos) as u64,
        _ => (buffer.last.addr() - buffer.pos.addr()) as u64,
    };
    // SAFETY: the caller vouches for the chain.
    unsafe { buffers(chain) }.map(size).sum()
}

/// # Safety
///
/// The chain must be null, or valid and unchanged for `'a`.
unsafe fn buffers<'a>(chain: *mut ngx_chain_t) -> impl Iterator<Item = &'a ngx_buf_t> {
    // SAFETY: each link has a buffer.
    unsafe { iter::successors(chain.as_ref(), |link| link.next.as_ref()).map(|link| &*link.buf) }
}
