//! Making a session wait, and taking it up again.

use nginx_sys::{ngx_add_timer, ngx_connection_t, ngx_event_t, ngx_handle_read_event, ngx_handle_write_event};

use super::session::{Context, Stream};
use crate::bit_fields::BitFields;
use crate::module::Module;
use crate::parked;

/// nginx compares timers by their signed difference, so one that is longer could fire at once.
const LONGEST_WAIT: u64 = 1 << 60;
const UNAVAILABLE: usize = 503;

/// Has the session's present phase run again later. False if it has no state, or the `id` is not its own.
pub fn begin<M: Module>(stream: Stream<'_, M>, milliseconds: u64, id: usize) -> bool {
    let Some(context) = stream.context().filter(|_| id.wrapping_sub(stream.id()) <= 1) else { return false };
    // SAFETY: the context lies in the session's pool, whose cleanup withdraws the event and the entry. The connection's
    // events get their own handlers back before any phase runs again.
    unsafe {
        Context::withdraw(context);
        let (wake, connection) = (&raw mut (*context).wake, stream.connection());
        (*wake).handler = Some(on_wake::<M>);
        ngx_add_timer(wake, milliseconds.min(LONGEST_WAIT) as _);
        parked::insert(stream.event_loop().0, &raw mut (*context).parked, id, wake);
        // nginx's own handler might take the client's next bytes for another PROXY header.
        let events = [(*connection).read, (*connection).write];
        (*context).handlers = events.map(|event| (*event).handler.replace(meanwhile::<M>));
    }
    true
}

/// Bytes that come during a wait stay unread.
unsafe extern "C" fn meanwhile<M: Module>(event: *mut ngx_event_t) {
    // SAFETY: these are the events of an open connection, whose data is the session.
    unsafe {
        let connection = (*event).data.cast::<ngx_connection_t>();
        let stream = Stream::<M>::from_raw((*connection).data.cast());
        if (*connection.bits()).close() != 0 {
            // `worker_shutdown_timeout` has run out.
            (stream.main_entry().symbols.finalize)(stream.0, UNAVAILABLE);
        } else if stream.is_tcp() {
            // Without this, a ready socket would spin the loop under `poll` and `select`.
            _ = if event == (*connection).read {
                ngx_handle_read_event(event, 0)
            } else {
                ngx_handle_write_event(event, 0)
            };
        }
    }
}

unsafe extern "C" fn on_wake<M: Module>(wake: *mut ngx_event_t) {
    // SAFETY: the event is withdrawn when its session ends, and the event loop is the caller.
    unsafe {
        let stream = Stream::<M>::from_raw((*wake).data.cast());
        let (Some(context), connection) = (stream.context(), stream.connection()) else { return };
        Context::withdraw(context);
        [(*(*connection).read).handler, (*(*connection).write).handler] = (*context).handlers;
        (stream.main_entry().symbols.run_phases)(stream.0);
    }
}
