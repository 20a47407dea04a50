//! A response that the module makes itself.

use std::{mem, ptr};

use nginx_sys::{
    ngx_http_complex_value_t, ngx_http_finalize_request, ngx_http_request_t, ngx_http_send_response, ngx_int_t,
};

use crate::bit_fields::BitFields;
use crate::error::NoMemory;
use crate::raw::{DONE, SERVER_ERROR, string};
use crate::request::Request;

/// A whole response.
#[derive(Clone, Debug)]
pub struct Reply {
    /// From 200 to 599. Any other gives a 500.
    pub status: u16,
    /// The `Content-Type`, with its parameters.
    pub content_type: &'static str,
    /// Further headers.
    pub headers: Vec<(&'static str, &'static str)>,
    /// The body or, for a redirect, the `Location`.
    pub body: Vec<u8>,
}

/// A whole response that lies in the request's pool.
#[derive(Clone, Copy, Debug)]
pub struct Page<'r> {
    /// From 200 to 599. Any other gives a 500.
    pub status: u16,
    /// What `$status` says afterwards, for a protocol whose errors have the status 200.
    pub logged_status: u16,
    /// The `Content-Type`, with its parameters.
    pub content_type: &'static str,
    /// Over HTTP/2, an empty one is not even sent as a frame.
    pub body: &'r [u8],
}

impl Reply {
    /// Returns what the request is to be finalized with.
    ///
    /// # Safety
    ///
    /// The request must be in its content phase, with none of the adapter's callbacks running.
    pub(crate) unsafe fn send(&self, raw: *mut ngx_http_request_t) -> ngx_int_t {
        // SAFETY: the request is valid, and is not handed on.
        let request = unsafe { Request::<()>::from_raw(raw) };
        let prepare = || -> Result<_, NoMemory> {
            self.headers.iter().try_for_each(|(name, value)| request.set_header(name, value.as_bytes()))?;
            request.pool().copy(&self.body)
        };
        let Ok(body) = prepare() else { return SERVER_ERROR };
        // SAFETY: the caller vouches for the request, in whose pool the body lies.
        unsafe {
            Page { status: self.status, logged_status: self.status, content_type: self.content_type, body }.send(raw)
        }
    }
}

impl Page<'_> {
    /// Sends it and ends the request. Returns what a phase handler must return.
    ///
    /// # Safety
    ///
    /// The caller must be a phase handler of the page's request, with none of the adapter's callbacks running.
    #[cold]
    pub(crate) unsafe fn finish(&self, raw: *mut ngx_http_request_t) -> ngx_int_t {
        // SAFETY: the request is valid until it is finalized. As for `return`, a status that an `error_page` has left
        // would replace ours.
        unsafe {
            (*raw).err_status = 0;
            if self.body.is_empty() {
                (*raw.bits()).set_header_only(1);
            }
            let status = self.send(raw);
            (*raw).err_status = self.logged_status.into();
            ngx_http_finalize_request(raw, status);
        }
        DONE
    }

    /// # Safety
    ///
    /// As for [`Reply::send`], or as for [`finish`](Self::finish).
    unsafe fn send(&self, raw: *mut ngx_http_request_t) -> ngx_int_t {
        if !(200..600).contains(&self.status) {
            return SERVER_ERROR;
        }
        let charset = self.content_type.split_once("charset=").map_or("", |(_, charset)| charset);
        // SAFETY: nginx only reads the texts, which outlive the request. A complex value of zeroes but for its
        // text is that constant.
        unsafe {
            // Filters such as gzip compare the type without its parameters, and the charset filter reads the charset.
            let headers = &raw mut (*raw).headers_out;
            (*headers).content_type = string(self.content_type.as_bytes());
            (*headers).content_type_len = self.content_type.find(';').unwrap_or(self.content_type.len());
            (*headers).content_type_lowcase = ptr::null_mut();
            (*headers).charset = string(charset.as_bytes());

            let mut body = ngx_http_complex_value_t { value: string(self.body), ..mem::zeroed() };
            ngx_http_send_response(raw, self.status.into(), ptr::null_mut(), &raw mut body)
        }
    }
}
