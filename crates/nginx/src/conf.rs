//! The parser, in any block and in `http`.

use std::ffi::{OsStr, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use nginx_sys::{
    ngx_conf_t, ngx_cycle, ngx_http_core_loc_conf_t, ngx_http_core_main_conf_t, ngx_pool_cleanup_add, ngx_pool_t,
    ngx_str_t,
};
use ngx::http::{HttpModule, HttpModuleConfExt, NgxHttpCoreModule};

use crate::bit_fields::BitFields;
use crate::error::NoMemory;
use crate::event_loop::EventLoop;
use crate::guard::guard_configuration;
use crate::log::Log;
use crate::pool::Pool;
use crate::raw::bytes;

/// The parser in any block, as module `M` sees it. `'c` is the time of one callback.
pub struct Parser<'c, M>(pub(crate) *mut ngx_conf_t, PhantomData<(&'c ngx_conf_t, *mut M)>);

impl<M> Clone for Parser<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Parser<'_, M> {}

impl<'c, M> Parser<'c, M> {
    /// # Safety
    ///
    /// `parser` must be calling module `M`, and the result must be handed only to code that works for any `'c`.
    pub(crate) unsafe fn from_raw(parser: *mut ngx_conf_t) -> Self {
        Self(parser, PhantomData)
    }

    /// The loop that the workers of this configuration will run.
    pub fn event_loop(self) -> EventLoop {
        // SAFETY: the parser cannot leave nginx's thread.
        unsafe { EventLoop::assume() }
    }

    /// The log for warnings about the configuration.
    pub fn log(self) -> Log<'c> {
        // SAFETY: the parser and its log are valid.
        unsafe { Log::from_raw(self.event_loop().0, (*self.0).log) }
    }

    /// The path of a file that nginx writes: relative to its prefix, like a log.
    pub fn data_path(self, name: &[u8]) -> PathBuf {
        // SAFETY: the cycle is valid, and the prefix lies in its pool.
        join(unsafe { bytes((*(*self.0).cycle).prefix) }, name)
    }

    /// The path of a file that nginx reads: relative to the configuration, like a certificate.
    pub fn settings_path(self, name: &[u8]) -> PathBuf {
        // SAFETY: the cycle is valid, and the prefix lies in its pool.
        join(unsafe { bytes((*(*self.0).cycle).conf_prefix) }, name)
    }

    /// A copy of `text` that lives as long as the configuration. Like nginx's own words, it has a NUL after it.
    pub(crate) fn keep_text(self, text: &[u8]) -> Result<ngx_str_t, NoMemory> {
        // SAFETY: the parser has a pool, which is the configuration's.
        let pool = unsafe { Pool::from_raw(NonNull::new_unchecked((*self.0).pool)) };
        Ok(ngx_str_t { len: text.len(), data: pool.copy(&[text, b"\0"].concat())?.as_ptr().cast_mut() })
    }

    /// Keeps `value` until the configuration is freed, and then drops it.
    pub(crate) fn keep<T: 'static>(self, value: T) -> Result<*mut T, NoMemory> {
        // SAFETY: the parser has the configuration's pool.
        unsafe { keep_in((*self.0).pool, value) }
    }
}

/// The parser at one level of the `http` block, as module `M` sees it. `'c` is the time of one callback.
pub struct Conf<'c, M>(pub(crate) *mut ngx_conf_t, PhantomData<(&'c ngx_conf_t, *mut M)>);

impl<M> Clone for Conf<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Conf<'_, M> {}

impl<'c, M> Conf<'c, M> {
    /// # Safety
    ///
    /// As for [`Parser::from_raw`], and the parser must be within `http`.
    pub(crate) unsafe fn from_raw(parser: *mut ngx_conf_t) -> Self {
        Self(parser, PhantomData)
    }

    /// What can be done in any block.
    pub fn parser(self) -> Parser<'c, M> {
        Parser(self.0, PhantomData)
    }

    /// The location's path, unless it is a regular expression or a name.
    pub fn location_prefix(self) -> Option<&'c [u8]> {
        let location = self.core_location();
        // SAFETY: the core location is valid, and its name lies in the configuration's pool.
        let (name, is_regex) = unsafe { (bytes((*location).name), !(*location).regex.is_null()) };
        (name.starts_with(b"/") && !is_regex).then_some(name)
    }

    /// Whether the directive being read stands in a location.
    pub fn is_in_location(self) -> bool {
        // SAFETY: the parser is valid.
        unsafe { (*self.0).cmd_type == nginx_sys::NGX_HTTP_LOC_CONF as usize }
    }

    /// Whether this level is a `location =`.
    pub fn is_exact_location(self) -> bool {
        // SAFETY: the core location is valid.
        unsafe { (*self.core_location().bits()).exact_match() != 0 }
    }

    /// Whether this level is an `if` or a `limit_except`.
    pub fn is_inner_block(self) -> bool {
        // SAFETY: the core location is valid.
        unsafe { (*self.core_location().bits()).noname() != 0 }
    }

    pub(crate) fn core_main(self) -> *mut ngx_http_core_main_conf_t {
        // SAFETY: within `http`, the core module has made its configurations before any other module is called.
        unsafe { (*self.0).http_main_conf_unchecked(NgxHttpCoreModule::module()).unwrap_unchecked().as_ptr() }
    }

    pub(crate) fn core_location(self) -> *mut ngx_http_core_loc_conf_t {
        // SAFETY: at every level, the core module has made its configurations before any other module is called.
        unsafe { (*self.0).http_location_conf_unchecked(NgxHttpCoreModule::module()).unwrap_unchecked().as_ptr() }
    }
}

/// Keeps `value` until the pool is freed, and then drops it.
///
/// # Safety
///
/// The pool must be a configuration's.
pub unsafe fn keep_in<T: 'static>(pool: *mut ngx_pool_t, value: T) -> Result<*mut T, NoMemory> {
    // SAFETY: the pool is valid.
    let cleanup = unsafe { ngx_pool_cleanup_add(pool, 0).as_mut() }.ok_or(NoMemory)?;
    let value = Box::into_raw(Box::new(value));
    cleanup.handler = Some(free::<T>);
    cleanup.data = value.cast();
    Ok(value)
}

fn join(directory: &[u8], name: &[u8]) -> PathBuf {
    Path::new(OsStr::from_bytes(directory)).join(OsStr::from_bytes(name))
}

unsafe extern "C" fn free<T>(value: *mut c_void) {
    // SAFETY: nginx calls a cleanup once, on its thread, with the box that it was given. Even if the current cycle
    // is the one that is being freed, its memory lasts until all cleanups have run.
    let (value, log) =
        unsafe { (Box::from_raw(value.cast::<T>()), Log::from_raw(EventLoop::assume().0, (*ngx_cycle).log)) };
    guard_configuration(log, || {
        drop(value);
        Ok(())
    });
}
