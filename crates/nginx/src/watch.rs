//! Having the event loop watch a descriptor of the module's own.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use nginx_sys::{ngx_cycle, ngx_event_t, ngx_free_connection, ngx_get_connection, ngx_handle_read_event};

use crate::bit_fields::BitFields;
use crate::raw::OK;

/// Has `handler` called whenever the descriptor becomes readable, and returns that event, which lasts as long as the
/// process. It takes one of the worker's connections.
///
/// # Safety
///
/// The caller must be on the thread of a process that serves, and must never close a descriptor that is watched.
pub unsafe fn watch(
    descriptor: BorrowedFd<'_>,
    handler: unsafe extern "C" fn(*mut ngx_event_t),
) -> io::Result<*mut ngx_event_t> {
    // SAFETY: a worker's cycle has connections, each with its two events.
    unsafe {
        let log = (*ngx_cycle).log;
        let connection = ngx_get_connection(descriptor.as_raw_fd(), log);
        if connection.is_null() {
            return Err(io::Error::other("no connection is free"));
        }
        let read = (*connection).read;
        (*read).handler = Some(handler);
        (*read).log = log;
        // Like the master's channel, it is neither closed at shutdown nor reported as left open.
        (*read.bits()).set_channel(1);
        if ngx_handle_read_event(read, 0) != OK {
            ngx_free_connection(connection);
            (*connection).fd = -1;
            return Err(io::Error::other("the event loop cannot watch a descriptor"));
        }
        Ok(read)
    }
}
