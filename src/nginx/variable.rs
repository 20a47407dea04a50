//! Variables that the module provides.

use std::ptr;

use nginx_sys::{
    NGX_ERROR, NGX_HTTP_VAR_NOCACHEABLE, NGX_OK, ngx_http_add_variable, ngx_http_request_t, ngx_http_variable_value_t,
    ngx_int_t,
};

use super::guard::guard;
use super::{Conf, Request, string};
use crate::config::ConfigError;
use crate::report::Variable;

impl Conf {
    /// Adds a variable. It is never cached, so reading it early does not freeze it.
    pub fn add_variable(&self, name: &str, variable: Variable) -> Result<(), ConfigError> {
        let data = ptr::from_ref(self.keep(variable)?) as usize;
        // SAFETY: nginx copies the name.
        let added = unsafe {
            ngx_http_add_variable(self.0, &mut string(name.as_bytes()), NGX_HTTP_VAR_NOCACHEABLE as _).as_mut()
        };
        let added = added.ok_or(ConfigError::Logged)?;
        added.get_handler = Some(get);
        added.data = data;
        Ok(())
    }

    /// Two of our names overfill a bucket of nginx's default size, and nginx would warn at every start.
    pub(super) fn make_room_for_variables(&self) {
        // SAFETY: the core module's main configuration is valid, and its hash is built only later.
        let size = unsafe { &mut (*self.core()).variables_hash_bucket_size };
        *size = (*size).max(128);
    }
}

unsafe extern "C" fn get(
    raw: *mut ngx_http_request_t,
    value: *mut ngx_http_variable_value_t,
    data: usize,
) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing, a place for the value, and our data.
    let (request, value, variable) = unsafe { (Request::from_raw(raw), &mut *value, &*(data as *const Variable)) };
    let Some(Ok(text)) = guard(|| request.log(), || variable.read(request)) else { return NGX_ERROR as _ };
    value.set_valid(text.is_some().into());
    value.set_not_found(text.is_none().into());
    value.set_no_cacheable(1);
    let text = text.unwrap_or_default();
    value.set_len(text.len() as _);
    value.data = text.as_ptr().cast_mut();
    NGX_OK as _
}
