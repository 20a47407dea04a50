//! Waiting for the PROXY protocol's header, which names the real client. It is left unread, for nginx to read again.

use std::io;
use std::mem::MaybeUninit;
use std::ptr;

use nginx_sys::{
    ngx_connection_t, ngx_event_handler_pt, ngx_event_t, ngx_http_close_connection, ngx_http_connection_t,
    ngx_http_init_connection, ngx_pool_cleanup_add, ngx_proxy_protocol_read,
};

use super::bare_request;
use crate::bit_fields::BitFields;
use crate::module::Module;

/// The most that any nginx reads.
const LONGEST_HEADER: usize = 4096;

/// Lets nginx set the connection up, with its time-out, and puts the module before its first read.
///
/// # Safety
///
/// The connection must be new, and must not be used afterwards: it may have been closed.
pub unsafe fn await_header<M: Module>(connection: *mut ngx_connection_t) {
    // SAFETY: a closed connection's structure stays in the cycle's array. Nothing else adds a cleanup to the pool before
    // the first read, so the first in its list stays this one, which has no handler and only holds nginx's.
    unsafe {
        let read = (*connection).read;
        // With `deferred` nginx would read at once. Once it watches the socket, it is told of the data again.
        (*read.bits()).set_ready(0);
        ngx_http_init_connection(connection);
        if (*connection.bits()).destroyed() != 0 {
            return;
        }
        match ngx_pool_cleanup_add((*connection).pool, size_of::<ngx_event_handler_pt>()).as_mut() {
            Some(kept) => kept.data.cast::<ngx_event_handler_pt>().write((*read).handler.replace(on_readable::<M>)),
            None => ngx_http_close_connection(connection),
        }
    }
}

enum Peek {
    NotYet,
    Passed,
    /// nginx's handler will see the same, and close the connection with its usual log line.
    Ended,
    Refused,
}

unsafe extern "C" fn on_readable<M: Module>(read: *mut ngx_event_t) {
    // SAFETY: this is the read event of an open connection that `await_header` has set up.
    unsafe {
        let connection = (*read).data.cast::<ngx_connection_t>();
        let original = (*(*(*connection).pool).cleanup).data.cast::<ngx_event_handler_pt>().read();
        let is_over = (*read.bits()).timedout() != 0 || (*connection.bits()).close() != 0;
        match if is_over { Peek::Ended } else { peek::<M>(connection) } {
            Peek::NotYet => (*read.bits()).set_ready(0),
            Peek::Refused => ngx_http_close_connection(connection),
            Peek::Passed | Peek::Ended => {
                (*read).handler = original;
                original.inspect(|handler| handler(read));
            }
        }
    }
}

/// # Safety
///
/// The connection must be open, set up by nginx, and not yet read from.
unsafe fn peek<M: Module>(connection: *mut ngx_connection_t) -> Peek {
    let mut buffer = MaybeUninit::<[u8; LONGEST_HEADER]>::uninit();
    // SAFETY: the kernel fills the bytes that are parsed, and nginx copies what it keeps into the connection's pool.
    // Until the first read, the connection's data is its HTTP state.
    unsafe {
        let start = buffer.as_mut_ptr().cast::<u8>();
        let length = match libc::recv((*connection).fd, start.cast(), LONGEST_HEADER, libc::MSG_PEEK) {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock => return Peek::NotYet,
            0 => return Peek::Ended,
            // nginx might read on after an error that passes, and would then serve a connection that nobody has screened.
            ..0 => return Peek::Refused,
            length => length as usize,
        };
        // nginx too refuses a header that comes in parts. Here it must not get the chance to find the rest.
        if ngx_proxy_protocol_read(connection, start, start.add(length)).is_null() {
            return Peek::Refused;
        }
        let address = (*(*connection).data.cast::<ngx_http_connection_t>()).addr_conf;
        let has_passed = bare_request::screen::<M>(connection, address, (*connection).proxy_protocol.as_ref());
        (*connection).proxy_protocol = ptr::null_mut();
        if has_passed { Peek::Passed } else { Peek::Refused }
    }
}
