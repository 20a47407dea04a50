//! What a connection tells of its client.

use std::marker::PhantomData;
use std::net::IpAddr;

use nginx_sys::{ngx_connection_t, sockaddr_in, sockaddr_in6};

use crate::raw::bytes;

/// The client of a request or of a stream session, which lives for `'r`.
#[derive(Clone, Copy)]
pub struct Client<'r>(*mut ngx_connection_t, PhantomData<&'r ngx_connection_t>);

impl<'r> Client<'r> {
    /// # Safety
    ///
    /// The connection must be open while the result is used, and its pool must live for `'r`.
    #[inline]
    pub(crate) unsafe fn from_raw(connection: *mut ngx_connection_t) -> Self {
        Self(connection, PhantomData)
    }

    /// Its address, after realip. `None` on a unix socket.
    #[inline]
    pub fn address(self) -> Option<IpAddr> {
        // SAFETY: a connection has an address, whose type its family tells.
        unsafe {
            let address = (*self.0).sockaddr;
            match i32::from((*address).sa_family) {
                libc::AF_INET => Some((*address.cast::<sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into()),
                libc::AF_INET6 => {
                    Some((&raw const (*address.cast::<sockaddr_in6>()).sin6_addr).cast::<[u8; 16]>().read().into())
                }
                _ => None,
            }
        }
    }

    /// `$remote_addr`.
    #[inline]
    pub fn address_text(self) -> &'r [u8] {
        // SAFETY: the text lies in the connection's pool, and is replaced but never changed.
        unsafe { bytes((*self.0).addr_text) }
    }

    /// `$proxy_protocol_addr`, which may be empty.
    pub fn proxied_address_text(self) -> &'r [u8] {
        // SAFETY: the header's fields lie in the connection's pool.
        unsafe { (*self.0).proxy_protocol.as_ref().map_or(&[], |header| bytes(header.src_addr)) }
    }
}
