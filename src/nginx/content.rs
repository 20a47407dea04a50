//! Answering a request ourselves, which only the API does.

use std::{mem, ptr};

use nginx_sys::{
    NGX_DONE, NGX_HTTP_INTERNAL_SERVER_ERROR, ngx_hash_key, ngx_http_complex_value_t, ngx_http_core_loc_conf_t,
    ngx_http_core_module, ngx_http_finalize_request, ngx_http_get_variable, ngx_http_request_t,
    ngx_http_run_posted_requests, ngx_http_send_response, ngx_int_t,
};

use super::guard::guard;
use super::{Conf, NoMemory, Parked, Request, Word, bytes, string};
use crate::api;

pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: Vec<u8>,
}

impl Conf {
    fn core_location(&self) -> *mut ngx_http_core_loc_conf_t {
        // SAFETY: a level has a location configuration for every http module.
        unsafe { (*(*self.http()).loc_conf.add(ngx_http_core_module.ctx_index)).cast() }
    }

    /// The location's path, unless it is a regular expression or a name.
    pub fn location_prefix(&self) -> Option<Word> {
        // SAFETY: the core location is valid, and its name lies in the configuration's pool.
        let (name, is_regex) =
            unsafe { (bytes((*self.core_location()).name), !(*self.core_location()).regex.is_null()) };
        (name.starts_with(b"/") && !is_regex).then_some(Word(name))
    }

    /// Whether this level is a `location =`.
    pub fn is_exact_location(&self) -> bool {
        // SAFETY: the core location is valid.
        unsafe { (*self.core_location()).exact_match() != 0 }
    }

    /// Whether this level is an `if` or a `limit_except`.
    pub fn is_inner_block(&self) -> bool {
        // SAFETY: the core location is valid.
        unsafe { (*self.core_location()).noname() != 0 }
    }

    /// Makes [`api::serve`] this level's content handler. As with `proxy_pass`, `/limits` then leads to `/limits/`.
    pub fn serve_api(&self) {
        let has_slash = self.location_prefix().is_some_and(|prefix| prefix.0.ends_with(b"/"));
        // SAFETY: the core location is valid.
        unsafe {
            (*self.core_location()).handler = Some(on_content);
            (*self.core_location()).set_auto_redirect(has_slash.into());
        }
    }
}

unsafe extern "C" fn on_content(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing.
    let request = unsafe { Request::from_raw(raw) };
    match guard(|| request.log(), || api::serve(request)) {
        Some(Some(reply)) => request.send(&reply),
        Some(None) => {
            // SAFETY: nginx takes one count for `NGX_DONE`; this one is taken when the reply is sent.
            unsafe { (*(*raw).main).set_count((*(*raw).main).count() + 1) };
            NGX_DONE as _
        }
        None => NGX_HTTP_INTERNAL_SERVER_ERROR as _,
    }
}

impl<'r> Request<'r> {
    /// A subrequest's own, whereas `$request_method` is its parent's.
    pub fn method(self) -> &'r [u8] {
        // SAFETY: the text is static or lives as long as the request.
        unsafe { bytes((*self.0).method_name) }
    }

    /// A variable's value, by its name in lower case. `None` if it is unset or unknown.
    pub fn variable(self, name: &'static str) -> Option<&'r [u8]> {
        let mut name = string(name.as_bytes());
        // SAFETY: nginx only reads the name, and a value lives as long as the request.
        unsafe {
            let value = ngx_http_get_variable(self.0, &raw mut name, ngx_hash_key(name.data, name.len)).as_ref()?;
            (value.not_found() == 0).then(|| bytes(nginx_sys::ngx_str_t { len: value.len() as _, data: value.data }))
        }
    }

    /// Returns what the request is to be finalized with.
    fn send(self, reply: &Reply) -> ngx_int_t {
        let prepare = || -> Result<_, NoMemory> {
            reply.headers.iter().try_for_each(|(name, value)| self.set_header(name, value.as_bytes()))?;
            self.pool().copy(&reply.body)
        };
        let Ok(body) = prepare() else { return NGX_HTTP_INTERNAL_SERVER_ERROR as _ };
        self.set_content_type(reply.content_type);
        // SAFETY: a complex value of zeroes but for its text is that constant, and the text outlives the request.
        unsafe {
            let mut body = ngx_http_complex_value_t { value: string(body), ..mem::zeroed() };
            ngx_http_send_response(self.0, reply.status.into(), ptr::null_mut(), &raw mut body)
        }
    }

    /// Filters such as gzip compare the type without its parameters, and the charset filter reads the charset.
    fn set_content_type(self, content_type: &'static str) {
        let charset = content_type.split_once("charset=").map_or("", |(_, charset)| charset);
        // SAFETY: the request is valid, and nginx only reads the static texts.
        unsafe {
            let headers = &mut (*self.0).headers_out;
            headers.content_type = string(content_type.as_bytes());
            headers.content_type_len = content_type.find(';').unwrap_or(content_type.len());
            headers.content_type_lowcase = ptr::null_mut();
            headers.charset = string(charset.as_bytes());
        }
    }
}

impl Parked {
    /// Answers a request that [`api::serve`] has parked, if it is still there.
    pub fn reply(&self, reply: &Reply) {
        let Some(raw) = self.take() else { return };
        // SAFETY: the request is valid until it is finalized, and its connection, which nginx never frees, after.
        unsafe {
            let connection = (*raw).connection;
            ngx_http_finalize_request(raw, Request::from_raw(raw).send(reply));
            ngx_http_run_posted_requests(connection);
        }
    }
}
