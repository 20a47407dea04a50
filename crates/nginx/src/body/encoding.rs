//! Asking the upstream for a response that is not compressed.

use std::ffi::c_void;
use std::ptr;

use nginx_sys::{ngx_str_t, ngx_table_elt_t};

use crate::error::NoMemory;
use crate::module::Cleanup;
use crate::raw::string;
use crate::request::Request;

/// One of the client's `Accept-Encoding` headers, with its own value.
struct Hidden {
    header: *mut ngx_table_elt_t,
    value: ngx_str_t,
}

static MARK: Cleanup = restore;

impl<M> Request<'_, M> {
    /// Has the upstream see `Accept-Encoding: identity`. Call [`show_encodings`](Self::show_encodings) before nginx's
    /// own filters choose how to compress.
    pub fn hide_encodings(self) -> Result<(), NoMemory> {
        for header in self.headers_named("accept-encoding") {
            // SAFETY: the header lies in the request's pool, and the mark is this type's.
            unsafe {
                self.attach(MARK, Hidden { header, value: (*header).value })?;
                (*header).value = string(c"identity".to_bytes());
            }
        }
        Ok(())
    }

    /// Undoes [`hide_encodings`](Self::hide_encodings), however often that was called.
    pub fn show_encodings(self) {
        // SAFETY: these are the attachments that the mark is for. The oldest value is written last.
        self.attachments::<Hidden>(MARK).for_each(|hidden| unsafe { restore(hidden.cast()) });
    }
}

unsafe extern "C" fn restore(hidden: *mut c_void) {
    // SAFETY: this is the attachment, whose header lies in a pool that is not freed yet.
    unsafe {
        let Hidden { header, value } = ptr::read(hidden.cast());
        (*header).value = value;
    }
}
