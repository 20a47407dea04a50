//! A request, and the module's state for it.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::net::IpAddr;
use std::ptr;

use nginx_sys::{ngx_connection_t, ngx_http_request_t, ngx_pool_cleanup_t, sockaddr_in, sockaddr_in6};

use super::guard::guard;
use super::pool::{NoMemory, Pool};
use super::{Log, bytes, module};
use crate::config::LocationConf;
use crate::request::State;
use limit_traffic_core::Nanos;

/// `'r` is invariant, so that nothing that ends before the request can be put into its state.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Request<'r>(pub(super) *mut ngx_http_request_t, PhantomData<fn(&'r ()) -> &'r ()>);

impl<'r> Request<'r> {
    /// # Safety
    ///
    /// `request` must be one that nginx is processing, and the result must be handed only to code
    /// that works for any `'r`.
    #[inline]
    pub(super) unsafe fn from_raw(request: *mut ngx_http_request_t) -> Self {
        Self(request, PhantomData)
    }

    #[inline]
    pub(super) fn connection(self) -> *mut ngx_connection_t {
        // SAFETY: the request is valid.
        unsafe { (*self.0).connection }
    }

    #[inline]
    pub fn location(self) -> &'static LocationConf {
        // SAFETY: this module's entry is what its `create_loc_conf` made.
        unsafe { &*(*(*self.0).loc_conf.add(module::context_index())).cast() }
    }

    /// Shared by a request and all its subrequests.
    #[inline]
    pub fn pool(self) -> Pool<'r> {
        // SAFETY: `'r` is the life of this pool.
        unsafe { Pool::from_raw((*self.0).pool) }
    }

    #[inline]
    pub fn log(self) -> Log<'r> {
        // SAFETY: a connection and its log outlive its requests.
        unsafe { Log::from_raw((*self.connection()).log) }
    }

    #[inline]
    pub fn is_main(self) -> bool {
        // SAFETY: the request is valid.
        unsafe { (*self.0).main == self.0 }
    }

    /// How long ago its first byte was read, as in `$request_time`.
    pub fn age(self) -> Nanos {
        let now = nginx_sys::ngx_timeofday();
        // SAFETY: the request is valid.
        let (sec, msec) = unsafe { ((*self.0).start_sec, (*self.0).start_msec) };
        let millis = (now.sec - sec) * 1000 + now.msec as i64 - msec as i64;
        Nanos::from_millis(millis.try_into().unwrap_or(0))
    }

    /// The client's address, after realip. `None` on a unix socket.
    pub fn address(self) -> Option<IpAddr> {
        // SAFETY: a connection has an address, whose type its family tells.
        unsafe {
            let address = (*self.connection()).sockaddr;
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
    pub fn address_text(self) -> &'r [u8] {
        // SAFETY: the text lies in the connection's pool, and is replaced but never changed.
        unsafe { bytes((*self.connection()).addr_text) }
    }

    /// The state, if a limit has applied. It is kept in a pool cleanup, since internal redirects
    /// wipe a module's context.
    #[inline]
    pub fn state(self) -> Option<&'r State<'r>> {
        // SAFETY: cleanups form a list in the pool, and one with our handler holds a `State`.
        unsafe {
            let mut next = (*(*self.0).pool).cleanup;
            while let Some(cleanup) = next.as_ref() {
                if cleanup.handler.is_some_and(|handler| ptr::fn_addr_eq(handler, END_STATE)) {
                    return Some(&*cleanup.data.cast());
                }
                next = cleanup.next;
            }
        }
        None
    }

    /// A new state, which is ended when the request's pool is freed.
    #[inline(always)]
    pub fn new_state(self) -> Result<&'r State<'r>, NoMemory> {
        let pool = self.pool();
        // SAFETY: the request and its pool are valid.
        let head = unsafe { &raw mut (*(*self.0).pool).cleanup };
        // SAFETY: as above.
        let cleanup = ngx_pool_cleanup_t { handler: Some(END_STATE), data: ptr::null_mut(), next: unsafe { *head } };
        let (cleanup, state) = pool.keep((cleanup, State::default()))?;
        cleanup.data = ptr::from_mut(state).cast();
        // SAFETY: this is what `ngx_pool_cleanup_add` does, with one allocation less.
        unsafe { *head = cleanup };
        Ok(state)
    }
}

/// A static, so that the function has the one address by which the state is found.
static END_STATE: unsafe extern "C" fn(*mut c_void) = end_state;

unsafe extern "C" fn end_state(state: *mut c_void) {
    // SAFETY: nginx calls a cleanup once, with the data it was given, before it frees the pool.
    let state = unsafe { &*state.cast::<State<'_>>() };
    if state.is_unfinished() {
        release_slots(state);
    }
}

/// For requests that end without a log phase.
#[cold]
extern "C" fn release_slots(state: &State<'_>) {
    guard(Log::main, || state.release_slots());
}
