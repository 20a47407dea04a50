//! The stream module's functions, as they are found in the running nginx.

use std::ffi::{CStr, c_void};
use std::mem;

use nginx_sys::{ngx_conf_t, ngx_int_t, ngx_module_t, ngx_str_t, ngx_uint_t};

use super::bindings::{
    ngx_stream_compile_complex_value_t, ngx_stream_complex_value_t, ngx_stream_session_t, ngx_stream_variable_t,
};
use crate::error::ConfError;

type Session = *mut ngx_stream_session_t;

/// They stay valid as long as the configuration for which they were found, which keeps their file loaded.
pub struct Symbols {
    pub core_module: *const ngx_module_t,
    pub compile: unsafe extern "C" fn(*mut ngx_stream_compile_complex_value_t) -> ngx_int_t,
    pub evaluate: unsafe extern "C" fn(Session, *mut ngx_stream_complex_value_t, *mut ngx_str_t) -> ngx_int_t,
    pub add_variable: unsafe extern "C" fn(*mut ngx_conf_t, *mut ngx_str_t, ngx_uint_t) -> *mut ngx_stream_variable_t,
    pub run_phases: unsafe extern "C" fn(Session),
    pub finalize: unsafe extern "C" fn(Session, ngx_uint_t),
}

impl Symbols {
    pub fn find() -> Result<Self, ConfError> {
        // SAFETY: these are the types that nginx's headers give the names, and each is a pointer.
        unsafe {
            Ok(Self {
                core_module: symbol(c"ngx_stream_core_module")?,
                compile: symbol(c"ngx_stream_compile_complex_value")?,
                evaluate: symbol(c"ngx_stream_complex_value")?,
                add_variable: symbol(c"ngx_stream_add_variable")?,
                run_phases: symbol(c"ngx_stream_core_run_phases")?,
                finalize: symbol(c"ngx_stream_finalize_session")?,
            })
        }
    }
}

/// # Safety
///
/// `T` must be the type of a pointer to what has this name.
unsafe fn symbol<T>(name: &CStr) -> Result<T, ConfError> {
    // SAFETY: the name ends in a NUL. nginx exports its own symbols, and loads modules globally.
    let address: *mut c_void = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if address.is_null() {
        return Err(ConfError::Message(format!("this nginx does not export {}", name.to_string_lossy())));
    }
    // SAFETY: the caller vouches for the type.
    Ok(unsafe { mem::transmute_copy(&address) })
}
