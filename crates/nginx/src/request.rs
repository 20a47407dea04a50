//! A request.

use std::marker::PhantomData;
use std::mem;
use std::ptr::NonNull;

use nginx_sys::{ngx_connection_t, ngx_http_request_t, ngx_list_push, ngx_table_elt_t};

use crate::connection::Client;
use crate::error::NoMemory;
use crate::event_loop::EventLoop;
use crate::log::Log;
use crate::pool::Pool;
use crate::raw::{bytes, list_items, string};

/// Makes `'r` invariant, so that nothing that ends before the request can be put into its state.
type Invariant<'r, M> = PhantomData<fn(&'r (), M) -> (&'r (), M)>;

/// A request or a subrequest, as module `M` sees it. `'r` is the life of the pool that they all share.
///
/// A request that is kept in the state can still be reached in [`Module::end`](crate::Module::end), when nginx has
/// taken it apart. Reading a variable or setting a header then panics, and so may asking for its pool or its state.
#[repr(transparent)]
pub struct Request<'r, M>(pub(crate) *mut ngx_http_request_t, Invariant<'r, M>);

impl<M> Clone for Request<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Request<'_, M> {}

impl<'r, M> Request<'r, M> {
    /// # Safety
    ///
    /// `request` must be one that nginx is processing, in a configuration that has module `M`. The result must be
    /// handed only to code that works for any `'r`.
    #[inline]
    pub(crate) unsafe fn from_raw(request: *mut ngx_http_request_t) -> Self {
        Self(request, PhantomData)
    }

    #[inline]
    pub(crate) fn connection(self) -> *mut ngx_connection_t {
        // SAFETY: the request is valid.
        unsafe { (*self.0).connection }
    }

    /// Whether nginx is running the pool's cleanups, after which other modules' data may be gone.
    #[inline]
    pub(crate) fn is_freed(self) -> bool {
        // SAFETY: the main request lies in the same pool. nginx clears this field just before it destroys that.
        unsafe { (*(*self.0).main).pool.is_null() }
    }

    /// The loop that runs the request.
    #[inline]
    pub fn event_loop(self) -> EventLoop {
        // SAFETY: a request cannot leave nginx's thread.
        unsafe { EventLoop::assume() }
    }

    /// A number, never 0, that tells apart a request and each of its subrequests. Internal redirects keep it.
    #[inline]
    pub fn id(self) -> usize {
        self.0.addr()
    }

    /// Whether it is a client's request rather than a subrequest.
    #[inline]
    pub fn is_main(self) -> bool {
        // SAFETY: the request is valid.
        unsafe { (*self.0).main == self.0 }
    }

    /// The pool of a request and all its subrequests.
    #[inline]
    pub fn pool(self) -> Pool<'r> {
        // SAFETY: the request is valid, and `'r` is the life of this pool.
        unsafe { Pool::from_raw(NonNull::new((*self.0).pool).expect("the request has ended")) }
    }

    /// The log whose lines name the client and the request.
    #[inline]
    pub fn log(self) -> Log<'r> {
        // SAFETY: a connection and its log outlive its requests.
        unsafe { Log::from_raw(self.event_loop().0, (*self.connection()).log) }
    }

    /// The milliseconds since its first byte was read, as in `$request_time`.
    pub fn age(self) -> u64 {
        let now = nginx_sys::ngx_timeofday();
        // SAFETY: the request is valid.
        let (sec, msec) = unsafe { ((*self.0).start_sec, (*self.0).start_msec) };
        ((now.sec - sec) * 1000 + now.msec as i64 - msec as i64).try_into().unwrap_or(0)
    }

    /// The method. It is a subrequest's own, whereas `$request_method` is its parent's.
    pub fn method(self) -> &'r [u8] {
        // SAFETY: the text is static or lives as long as the request.
        unsafe { bytes((*self.0).method_name) }
    }

    /// Who it is from.
    #[inline]
    pub fn client(self) -> Client<'r> {
        // SAFETY: a connection and its pool outlive its requests.
        unsafe { Client::from_raw(self.connection()) }
    }

    /// The values of the client's headers that have this name, in lower case.
    pub fn headers(self, name: &'static str) -> impl Iterator<Item = &'r [u8]> {
        // SAFETY: a header's value lies in the pool or the connection's buffer, and is replaced but never changed.
        self.headers_named(name).map(|header| unsafe { bytes((*header).value) })
    }

    pub(crate) fn headers_named(self, name: &'static str) -> impl Iterator<Item = *mut ngx_table_elt_t> {
        // SAFETY: `headers_in.headers` is a list of headers in the request's pool.
        unsafe {
            let all = list_items::<ngx_table_elt_t>(&raw const (*self.0).headers_in.headers);
            all.filter(move |header| bytes((**header).key).eq_ignore_ascii_case(name.as_bytes()))
        }
    }

    /// `$uri`.
    pub fn path(self) -> &'r [u8] {
        // SAFETY: the text lives as long as the request, and is replaced but never changed.
        unsafe { bytes((*self.0).uri) }
    }

    /// The length of the response's body before nginx's filters, if it is known.
    pub fn response_length(self) -> Option<u64> {
        // SAFETY: the request is valid.
        unsafe { (*self.0).headers_out.content_length_n }.try_into().ok()
    }

    /// The response's status, once its header is being sent.
    pub fn response_status(self) -> u16 {
        // SAFETY: the request is valid.
        unsafe { (*self.0).headers_out.status as u16 }
    }

    /// The response's `Content-Type`, and its `Content-Encoding`. Either may be empty.
    pub fn response_type(self) -> (&'r [u8], &'r [u8]) {
        // SAFETY: both live as long as the request. Not every nginx points `content_encoding` at an upstream's header.
        unsafe {
            let all = list_items::<ngx_table_elt_t>(&raw const (*self.0).headers_out.headers);
            let mut named =
                all.filter(|it| (**it).hash != 0 && bytes((**it).key).eq_ignore_ascii_case(b"content-encoding"));
            (bytes((*self.0).headers_out.content_type), named.next().map_or(&[], |header| bytes((*header).value)))
        }
    }

    /// Sets a response header, in place of any with that name. Text from outside must come without line breaks.
    pub fn set_header(self, name: &'static str, value: &'r [u8]) -> Result<(), NoMemory> {
        assert!(!self.is_freed(), "the request has ended");
        // SAFETY: `headers_out.headers` is a list of headers, in which a hash of zero hides one. All
        // zeroes is a valid header, and both strings outlive the request.
        unsafe {
            let headers = &raw mut (*self.0).headers_out.headers;
            for header in list_items::<ngx_table_elt_t>(headers) {
                if (*header).hash != 0 && bytes((*header).key).eq_ignore_ascii_case(name.as_bytes()) {
                    (*header).hash = 0;
                }
            }
            let header = NonNull::new(ngx_list_push(headers)).ok_or(NoMemory)?.cast();
            let (key, value) = (string(name.as_bytes()), string(value));
            header.write(ngx_table_elt_t { hash: 1, key, value, ..mem::zeroed() });
        }
        Ok(())
    }
}
