//! The filter in which the module sets response headers.

use std::cell::Cell;

use nginx_sys::{ngx_http_output_header_filter_pt, ngx_http_request_t, ngx_http_top_header_filter, ngx_int_t};

use crate::conf::Conf;
use crate::guard::guard;
use crate::module::Module;
use crate::pacing;
use crate::raw::ERROR;
use crate::request::Request;
use crate::thread::ThreadBound;

static NEXT_FILTER: ThreadBound<Cell<ngx_http_output_header_filter_pt>> = ThreadBound::new(Cell::new(None));

/// It must be called once for each configuration, in `postconfiguration`.
pub fn install<M: Module>(conf: Conf<'_, M>) {
    // SAFETY: nginx builds the chain anew for each configuration, on this thread.
    unsafe {
        NEXT_FILTER.on(conf.parser().event_loop().0).set(ngx_http_top_header_filter);
        ngx_http_top_header_filter = Some(filter::<M>);
    }
}

unsafe extern "C" fn filter<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing, which therefore has its pool.
    let request = unsafe {
        std::hint::assert_unchecked(!(*raw).pool.is_null());
        Request::<M>::from_raw(raw)
    };
    match guard(|| request.log(), || request.state().filter(|state| M::needs_header_filter(state))) {
        Some(Some(state)) => add_headers(request, state),
        _ => next_filter(request),
    }
}

/// It is apart from `filter`, so that a response without the module's headers pays for no stack frame.
/// `extern "C"` cannot unwind, which allows the tail call.
#[inline(never)]
extern "C" fn add_headers<'r, M: Module>(request: Request<'r, M>, state: &'r M::State<'r>) -> ngx_int_t {
    guard(|| request.log(), || M::header_filter(request, state));
    let status = next_filter(request);
    if request.is_main() && guard(|| request.log(), || M::is_paced(state)) == Some(true) {
        // SAFETY: the header filters have run, and a request lasts until its handler has returned.
        unsafe { pacing::install(request) };
    }
    status
}

#[inline]
fn next_filter<M>(request: Request<'_, M>) -> ngx_int_t {
    // SAFETY: the next filter takes the same request.
    NEXT_FILTER.on(request.event_loop().0).get().map_or(ERROR, |next| unsafe { next(request.0) })
}
