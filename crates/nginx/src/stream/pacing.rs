//! Letting the module say when bytes may be sent to a TCP client.
//!
//! Unlike a request's, the write event is left as it is: its timer is `proxy_timeout`.

use std::ffi::c_void;
use std::mem;

use nginx_sys::{
    ngx_chain_t, ngx_connection_t, ngx_event_t, ngx_pool_cleanup_add, ngx_post_event, ngx_posted_events,
    ngx_send_chain_pt, off_t,
};

use super::bindings::ngx_stream_session_t;
use super::session::Stream;
use crate::attachment::attachments_in;
use crate::bit_fields::BitFields;
use crate::error::NoMemory;
use crate::event_loop::{EventLoop, stop_timer};
use crate::log::Level;
use crate::module::{Cleanup, Module};
use crate::pacing::{self, CHAIN_ERROR, Sent};

static MARK: Cleanup = stop;

/// It is found by the connection's pool, because `pass` gives the connection to a session or a request of another server.
struct Paced {
    /// Null once the connection has been seen to serve another.
    session: *mut ngx_stream_session_t,
    own: ngx_send_chain_pt,
    ours: ngx_send_chain_pt,
    timer: ngx_event_t,
}

/// Call it once for a session, when the connection has its final `send_chain`.
pub fn install<M: Module>(stream: Stream<'_, M>) -> Result<(), NoMemory> {
    let (connection, place) = (stream.connection(), stream.pool().reserve::<Paced>()?);
    // SAFETY: the place is new, and ends with the connection. All zeroes is an idle event.
    unsafe {
        let present = (*connection).send_chain;
        let earlier = find(connection).filter(|earlier| pacing::is_same((**earlier).ours, present));
        let (own, ours): (_, ngx_send_chain_pt) = (earlier.map_or(present, |earlier| (*earlier).own), Some(send::<M>));
        let timer =
            ngx_event_t { handler: Some(on_turn), data: connection.cast(), log: (*connection).log, ..mem::zeroed() };
        let cleanup = ngx_pool_cleanup_add(stream.pool().as_ptr(), 0).as_mut().ok_or(NoMemory)?;
        place.write(Paced { session: stream.0, own, ours, timer });
        (cleanup.handler, cleanup.data, (*connection).send_chain) = (Some(MARK), place.cast(), ours);
    }
    Ok(())
}

/// # Safety
///
/// The connection must be open.
unsafe fn find(connection: *mut ngx_connection_t) -> Option<*mut Paced> {
    // SAFETY: an open connection has its pool.
    unsafe { attachments_in((*connection).pool, MARK) }.next()
}

unsafe extern "C" fn send<M: Module>(
    connection: *mut ngx_connection_t,
    mut chain: *mut ngx_chain_t,
    limit: off_t,
) -> *mut ngx_chain_t {
    // SAFETY: `install` has kept the connection's own function, and the session lies in the connection's pool.
    unsafe {
        let Some(paced) = find(connection) else { return CHAIN_ERROR };
        if (*connection).data != (*paced).session.cast() {
            if !mem::take(&mut (*paced).session).is_null() {
                let message =
                    "a connection is not paced after \"pass\"; limit its bandwidth in the server that takes it";
                EventLoop::assume().log().write(Level::Warn, message);
            }
            return (*paced).own.map_or(CHAIN_ERROR, |own| own(connection, chain, limit));
        }
        let Some(state) = Stream::<M>::from_raw((*paced).session).state() else { return CHAIN_ERROR };
        // Nothing calls again for the rest of a chain while the socket has room, so this must arrange the next turn.
        loop {
            match pacing::send_turn::<M>(state, (*paced).own, (connection, chain, limit), &raw mut (*paced).timer) {
                Sent::Turn(rest) if (*(*connection).write.bits()).ready() != 0 => chain = rest,
                Sent::Turn(rest) | Sent::Enough(rest) => return rest,
                Sent::Waits => return chain,
            }
        }
    }
}

unsafe extern "C" fn on_turn(timer: *mut ngx_event_t) {
    // SAFETY: the timer is stopped when its connection ends.
    unsafe { ngx_post_event((*(*timer).data.cast::<ngx_connection_t>()).write, &raw mut ngx_posted_events) };
}

unsafe extern "C" fn stop(paced: *mut c_void) {
    // SAFETY: this is what `install` made, in a pool that is not freed yet.
    unsafe { stop_timer(&raw mut (*paced.cast::<Paced>()).timer) };
}
