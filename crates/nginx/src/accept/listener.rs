//! The handler that takes the place of nginx's own on a listening socket.

use std::slice;

use nginx_sys::{
    ngx_connection_local_sockaddr, ngx_connection_t, ngx_cycle_t, ngx_http_addr_conf_t, ngx_http_close_connection,
    ngx_http_in_addr_t, ngx_http_in6_addr_t, ngx_http_init_connection, ngx_http_port_t, ngx_listening_t, sockaddr_in,
    sockaddr_in6,
};

use super::servers::conf_of;
use super::{bare_request, proxy_header};
use crate::bit_fields::BitFields;
use crate::module::Module;
use crate::raw::OK;

/// Takes over the TCP and unix sockets on which some default server screens its connections. The others cost nothing.
///
/// # Safety
///
/// `cycle` must be configured, have the module, and have no worker yet.
pub unsafe fn install<M: Module>(cycle: *mut ngx_cycle_t) {
    // SAFETY: the cycle has an array of listening sockets, and one with this handler belongs to its `http` block.
    unsafe {
        for listener in (*cycle).listening.as_slice_mut::<ngx_listening_t>() {
            let is_http = listener.handler.is_some_and(|it| std::ptr::fn_addr_eq(it, INIT_CONNECTION));
            // The source of a QUIC packet can be forged.
            if is_http
                && listener.type_ == libc::SOCK_STREAM
                && addresses(listener)
                    .any(|(_, address)| M::screens_connections(conf_of::<M>((*address).default_server)))
            {
                listener.handler = Some(on_accept::<M>);
            }
        }
    }
}

const INIT_CONNECTION: unsafe extern "C" fn(*mut ngx_connection_t) = ngx_http_init_connection;

unsafe extern "C" fn on_accept<M: Module>(connection: *mut ngx_connection_t) {
    // SAFETY: nginx passes a new connection of a socket that `install` took over. It is handed on or closed, once.
    unsafe {
        let Some(address) = address_of(connection) else { return ngx_http_close_connection(connection) };
        if !M::screens_connections(conf_of::<M>((*address).default_server)) {
            ngx_http_init_connection(connection);
        } else if (*address.bits()).proxy_protocol() != 0 {
            proxy_header::await_header::<M>(connection);
        } else if bare_request::screen::<M>(connection, address, None) {
            ngx_http_init_connection(connection);
        } else {
            ngx_http_close_connection(connection);
        }
    }
}

/// The configuration of the local address that the client connected to.
///
/// # Safety
///
/// The connection must come from a listening socket of `http`.
unsafe fn address_of(connection: *mut ngx_connection_t) -> Option<*mut ngx_http_addr_conf_t> {
    // SAFETY: a connection has a local address, whose type its family tells.
    unsafe {
        let mut all = addresses(&*(*connection).listening);
        // Several addresses share a socket only if the last of them is the wildcard.
        let (_, last) = all.next_back()?;
        if all.len() == 0 {
            return Some(last);
        }
        if ngx_connection_local_sockaddr(connection, std::ptr::null_mut(), 0) != OK {
            return None;
        }
        let local = (*connection).local_sockaddr;
        let bytes: &[u8] = match i32::from((*local).sa_family) {
            libc::AF_INET6 => bytes_of(&raw const (*local.cast::<sockaddr_in6>()).sin6_addr),
            _ => bytes_of(&raw const (*local.cast::<sockaddr_in>()).sin_addr),
        };
        Some(all.find(|(own, _)| *own == bytes).map_or(last, |(_, address)| address))
    }
}

/// Each address of a listening socket, with its configuration.
///
/// # Safety
///
/// The socket must be one of `http`.
unsafe fn addresses(
    listener: &ngx_listening_t,
) -> impl DoubleEndedIterator<Item = (&[u8], *mut ngx_http_addr_conf_t)> + ExactSizeIterator {
    // SAFETY: such a socket has a port as its servers, and an address of its own.
    let (port, family) = unsafe { (&*listener.servers.cast::<ngx_http_port_t>(), (*listener.sockaddr).sa_family) };
    // SAFETY: the port has so many addresses, whose type the family tells. Unix sockets use that of IPv4.
    (0..port.naddrs).map(move |index| unsafe {
        if i32::from(family) == libc::AF_INET6 {
            let address = port.addrs.cast::<ngx_http_in6_addr_t>().add(index);
            (bytes_of(&raw const (*address).addr6), &raw mut (*address).conf)
        } else {
            let address = port.addrs.cast::<ngx_http_in_addr_t>().add(index);
            (bytes_of(&raw const (*address).addr), &raw mut (*address).conf)
        }
    })
}

/// # Safety
///
/// `value` must have no padding, and stay valid and unchanged for `'a`.
unsafe fn bytes_of<'a, T>(value: *const T) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    unsafe { slice::from_raw_parts(value.cast(), size_of::<T>()) }
}
