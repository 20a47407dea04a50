//! Response headers, and the filter in which they are set.

use std::mem;

use nginx_sys::{
    NGX_ERROR, ngx_http_output_header_filter_pt, ngx_http_request_t, ngx_http_top_header_filter, ngx_int_t,
    ngx_list_push, ngx_table_elt_t,
};

use super::guard::guard;
use super::{NoMemory, Request, bytes, list_items, string};
use crate::report;
use crate::request::State;

static mut NEXT_FILTER: ngx_http_output_header_filter_pt = None;

pub(super) fn install_filter() {
    // SAFETY: nginx builds the chain anew for each configuration, on its one thread.
    unsafe {
        NEXT_FILTER = ngx_http_top_header_filter;
        ngx_http_top_header_filter = Some(filter);
    }
}

unsafe extern "C" fn filter(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing.
    let request = unsafe { Request::from_raw(raw) };
    match request.state().filter(|state| state.has_headers()) {
        Some(state) => add_headers(request, state),
        None => next_filter(request),
    }
}

/// Apart from `filter`, so that a response without our headers pays for no stack frame.
/// `extern "C"` cannot unwind, which allows the tail call.
#[inline(never)]
extern "C" fn add_headers<'r>(request: Request<'r>, state: &State<'r>) -> ngx_int_t {
    // A response is worth more than its limit headers, so it goes on if they fail.
    guard(|| request.log(), || report::add_headers(request, state));
    next_filter(request)
}

#[inline(always)]
fn next_filter(request: Request<'_>) -> ngx_int_t {
    // SAFETY: the next filter takes the same request.
    unsafe { NEXT_FILTER.map_or(NGX_ERROR as _, |next| next(request.0)) }
}

impl<'r> Request<'r> {
    /// Sets a response header, in place of any with that name.
    pub fn set_header(self, name: &'static str, value: &'r [u8]) -> Result<(), NoMemory> {
        // SAFETY: `headers_out.headers` is a list of headers, in which a hash of zero hides one. All
        // zeroes is a valid header, and both strings outlive the request.
        unsafe {
            let headers = &raw mut (*self.0).headers_out.headers;
            for header in list_items::<ngx_table_elt_t>(headers) {
                if (*header).hash != 0 && bytes((*header).key).eq_ignore_ascii_case(name.as_bytes()) {
                    (*header).hash = 0;
                }
            }
            let header = ngx_list_push(headers).cast::<ngx_table_elt_t>();
            if header.is_null() {
                return Err(NoMemory);
            }
            header.write(ngx_table_elt_t {
                hash: 1,
                key: string(name.as_bytes()),
                value: string(value),
                ..mem::zeroed()
            });
        }
        Ok(())
    }
}
