//! Reading nginx's variables, and providing the module's own.

use std::collections::HashSet;
use std::ptr;

use nginx_sys::{
    NGX_HTTP_VAR_CHANGEABLE, NGX_HTTP_VAR_NOCACHEABLE, NGX_HTTP_VAR_WEAK, ngx_hash_key, ngx_hash_key_t,
    ngx_http_add_variable, ngx_http_get_variable, ngx_http_request_t, ngx_http_variable_t, ngx_int_t, ngx_str_t,
    ngx_variable_value_t,
};

use crate::bit_fields::BitFields;
use crate::conf::Conf;
use crate::error::ConfError;
use crate::guard::guard;
use crate::module::Module;
use crate::raw::{ERROR, OK, bytes, string};
use crate::request::Request;

/// Long names overfill a bucket of nginx's default size, and nginx would warn at every start.
pub const SMALLEST_HASH_BUCKET: usize = 128;

impl<M: Module> Conf<'_, M> {
    /// Adds a variable, which [`Module::read_variable`] provides. It is never cached, so reading it early does not
    /// freeze it.
    pub fn add_variable(self, name: &str, variable: M::Variable) -> Result<(), ConfError> {
        let data = self.parser().keep(variable)?.expose_provenance();
        // SAFETY: nginx copies the name.
        let added = unsafe {
            ngx_http_add_variable(self.0, &mut string(name.as_bytes()), NGX_HTTP_VAR_NOCACHEABLE as _).as_mut()
        };
        let added = added.ok_or(ConfError::Logged)?;
        // nginx hands out an existing variable if that may be changed, and its setter would be given our data.
        if added.set_handler.is_some() {
            return Err(ConfError::Message(format!("the duplicate \"{name}\" variable")));
        }
        added.get_handler = Some(get::<M>);
        added.data = data;
        Ok(())
    }

    /// The names, in lower case, of the variables that the configuration has used so far and nothing has added.
    pub fn undefined_variables(self) -> Vec<Vec<u8>> {
        // SAFETY: this is the type of the core module's array, and the names lie in the configuration's pool.
        let used =
            unsafe { (*self.core_main()).variables.as_slice::<ngx_http_variable_t>().iter().map(|it| bytes(it.name)) };
        let defined: HashSet<_> = self.definitions().map(|(name, _)| name).collect();
        used.filter(|name| !defined.contains(name)).map(Vec::from).collect()
    }

    /// The names of the variables that a directive such as `map` or `geo` defines, and not a module or an assignment.
    pub fn derived_variables(self) -> Vec<Vec<u8>> {
        // `set` makes a weak variable, and those of captures and of `auth_request_set` have no data. Of the modules,
        // only that for TLS makes its variables as `map` does.
        let derived = self.definitions().filter(|(name, variable)| {
            let kind = variable.flags as u32 & (NGX_HTTP_VAR_CHANGEABLE | NGX_HTTP_VAR_WEAK);
            let is_like_map = kind == NGX_HTTP_VAR_CHANGEABLE && variable.set_handler.is_none() && variable.data != 0;
            is_like_map && !name.starts_with(b"ssl_")
        });
        derived.map(|(name, _)| name.into()).collect()
    }

    /// Use them up before another is added, which may move the array.
    fn definitions(&self) -> impl Iterator<Item = (&[u8], &ngx_http_variable_t)> {
        // SAFETY: nginx keeps the keys until after `postconfiguration`, and each has a variable as its value.
        unsafe {
            let keys = (*(*self.core_main()).variables_keys).keys.as_slice::<ngx_hash_key_t>();
            keys.iter().map(|key| (bytes(key.key), &*key.value.cast()))
        }
    }

    pub(crate) fn make_room_for_variables(self) {
        // SAFETY: the core module's main configuration is valid, and its hash is built only later.
        let size = unsafe { &mut (*self.core_main()).variables_hash_bucket_size };
        *size = (*size).max(SMALLEST_HASH_BUCKET);
    }
}

impl<'r, M: Module> Request<'r, M> {
    /// A variable's value, by its name in lower case. `None` if it is unset or unknown.
    ///
    /// # Panics
    ///
    /// Within [`Module::read_variable`] or [`Module::end`].
    pub fn variable(self, name: &'static str) -> Option<&'r [u8]> {
        self.cycle().permit.check(self);
        let mut name = string(name.as_bytes());
        // SAFETY: nginx only reads the name, and a value lasts until the pool's cleanups.
        unsafe { text_of(ngx_http_get_variable(self.0, &raw mut name, ngx_hash_key(name.data, name.len))) }
    }
}

/// `None` if the variable is not found.
///
/// # Safety
///
/// `value` must be null or valid, and its text must stay unchanged for `'r`.
#[inline]
pub unsafe fn text_of<'r>(value: *mut ngx_variable_value_t) -> Option<&'r [u8]> {
    // SAFETY: the caller vouches for the value, which has a text if it was found.
    unsafe {
        let value = value.bits().as_ref()?;
        (value.not_found() == 0).then(|| bytes(ngx_str_t { len: value.len() as _, data: value.data }))
    }
}

unsafe extern "C" fn get<M: Module>(
    raw: *mut ngx_http_request_t,
    value: *mut ngx_variable_value_t,
    data: usize,
) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing, and the data that `add_variable` kept.
    let (request, variable) = unsafe { (Request::<M>::from_raw(raw), &*ptr::with_exposed_provenance(data)) };
    let read = || guard(|| request.log(), || M::read_variable(request, variable));
    let Some(Ok(text)) = request.cycle().permit.forbid_during(read) else { return ERROR };
    // SAFETY: nginx passes a place for the value, and the text lives as long as the request.
    unsafe { write_value(value, text) };
    OK
}

/// # Safety
///
/// `value` must be a place for one, which need not be initialised. The text must outlive it.
pub unsafe fn write_value(value: *mut ngx_variable_value_t, text: Option<&[u8]>) {
    // SAFETY: all zeroes is a valid value.
    let value = unsafe {
        value.write_bytes(0, 1);
        &mut *value.bits()
    };
    value.set_valid(text.is_some().into());
    value.set_not_found(text.is_none().into());
    value.set_no_cacheable(1);
    let text = text.unwrap_or_default();
    value.set_len(text.len() as _);
    value.data = text.as_ptr().cast_mut();
}
