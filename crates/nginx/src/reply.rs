//! A response that the module makes itself.

use std::{mem, ptr};

use nginx_sys::{ngx_http_complex_value_t, ngx_http_request_t, ngx_http_send_response, ngx_int_t};

use crate::error::NoMemory;
use crate::raw::{SERVER_ERROR, string};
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
        if !(200..600).contains(&self.status) {
            return SERVER_ERROR;
        }
        let Ok(body) = prepare() else { return SERVER_ERROR };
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

            let mut body = ngx_http_complex_value_t { value: string(body), ..mem::zeroed() };
            ngx_http_send_response(raw, self.status.into(), ptr::null_mut(), &raw mut body)
        }
    }
}
