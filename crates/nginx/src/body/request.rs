//! Reading a client's request body, in memory or in nginx's temporary file.

use std::iter;
use std::mem::MaybeUninit;
use std::slice;

use nginx_sys::{
    NGX_HTTP_SPECIAL_RESPONSE, ngx_buf_t, ngx_chain_t, ngx_http_core_run_phases, ngx_http_finalize_request,
    ngx_http_read_client_request_body, ngx_http_request_t, ngx_int_t, ngx_read_file,
};

use crate::bit_fields::BitFields;
use crate::raw::DONE;
use crate::request::Request;

const BYTES_AT_ONCE: usize = 32 * 1024;

/// The temporary file could not be used, or memory ran out. nginx has logged why.
#[derive(Clone, Copy, Debug)]
pub struct Unreadable;

/// A request's whole body.
pub struct RequestBody<'r, M>(pub(super) Request<'r, M>);

impl<'r, M> Request<'r, M> {
    /// Whether a handler must return [`Next::ReadBody`](crate::Next::ReadBody) before it can have the body.
    pub fn has_unread_body(self) -> bool {
        // SAFETY: the request is valid.
        self.is_main() && unsafe { (*self.0).request_body.is_null() && (*self.0.bits()).discard_body() == 0 }
    }

    /// `None` if it has not been read in full, as on the error page for one that was too large.
    pub fn body(self) -> Option<RequestBody<'r, M>> {
        // SAFETY: the request is valid, and its body lies in its pool.
        let is_whole = unsafe { (*self.0).request_body.as_ref() }.is_some_and(|body| body.rest <= 0);
        (is_whole && self.is_main() && !self.is_freed()).then_some(RequestBody(self))
    }
}

impl<M> RequestBody<'_, M> {
    /// Gives `take` the body piece by piece, until it fails.
    pub fn scan<E>(&self, mut take: impl FnMut(&[u8]) -> Result<(), E>) -> Result<Result<(), E>, Unreadable> {
        let mut room = MaybeUninit::<[u8; BYTES_AT_ONCE]>::uninit();
        for link in self.links() {
            // SAFETY: a link has a buffer, which has so many bytes in its file or in memory. Only bytes that were read
            // are shown, and `take` cannot keep them.
            unsafe {
                let (buffer, mut done) = ((*link).buf, 0);
                while done < size(buffer) {
                    let piece = match (*buffer).in_file() {
                        0 => slice::from_raw_parts((*buffer).pos, size(buffer)),
                        _ => {
                            let (start, wanted) = (room.as_mut_ptr().cast(), BYTES_AT_ONCE.min(size(buffer) - done));
                            let read = ngx_read_file((*buffer).file, start, wanted, (*buffer).file_pos + done as i64);
                            slice::from_raw_parts(
                                start,
                                usize::try_from(read).ok().filter(|it| *it > 0).ok_or(Unreadable)?,
                            )
                        }
                    };
                    done += piece.len();
                    if let Err(error) = take(piece) {
                        return Ok(Err(error));
                    }
                }
            }
        }
        Ok(Ok(()))
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        // SAFETY: a link has a buffer.
        self.links().all(|link| unsafe { size((*link).buf) } == 0)
    }

    pub(super) fn links(&self) -> impl Iterator<Item = *mut ngx_chain_t> {
        let present = |link: *mut ngx_chain_t| (!link.is_null()).then_some(link);
        // SAFETY: the request has a body, whose chain lies in its pool.
        unsafe { iter::successors(present((*(*self.0.0).request_body).bufs), move |link| present((**link).next)) }
    }
}

/// # Safety
///
/// The buffer must be one of a request's body, which is either in a file or in memory.
pub(super) unsafe fn size(buffer: *mut ngx_buf_t) -> usize {
    // SAFETY: the caller vouches for it.
    let buffer = unsafe { &*buffer };
    if buffer.in_file() != 0 {
        (buffer.file_last - buffer.file_pos) as usize
    } else {
        buffer.last.addr() - buffer.pos.addr()
    }
}

/// Has nginx read the body, and then call the same phase handler again. Returns what that handler must return now.
///
/// # Safety
///
/// The caller must be the request's phase handler, with none of the adapter's callbacks running.
pub unsafe fn read(request: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: this is what nginx's `mirror` does. Reading takes a count of the request, which `NGX_DONE` gives back.
    unsafe {
        let status = ngx_http_read_client_request_body(request, Some(on_read));
        if status >= NGX_HTTP_SPECIAL_RESPONSE as ngx_int_t {
            return status;
        }
        ngx_http_finalize_request(request, DONE);
    }
    DONE
}

unsafe extern "C" fn on_read(request: *mut ngx_http_request_t) {
    // SAFETY: nginx passes a request that it is processing, which is still at the handler that asked for its body.
    unsafe {
        (*request).write_event_handler = Some(ngx_http_core_run_phases);
        ngx_http_core_run_phases(request);
    }
}
