//! nginx's error log.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::{fmt, ptr};

use nginx_sys::{NGX_MAX_ERROR_STR, ngx_cycle, ngx_log_t, ngx_uint_t};

use crate::thread::{NginxThread, ThreadBound};

/// The levels of the `error_log` directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Level {
    /// `emerg`
    Emergency = nginx_sys::NGX_LOG_EMERG,
    /// `alert`
    Alert = nginx_sys::NGX_LOG_ALERT,
    /// `crit`
    Critical = nginx_sys::NGX_LOG_CRIT,
    /// `error`
    Error = nginx_sys::NGX_LOG_ERR,
    /// `warn`
    Warn = nginx_sys::NGX_LOG_WARN,
    /// `notice`
    Notice = nginx_sys::NGX_LOG_NOTICE,
    /// `info`
    Info = nginx_sys::NGX_LOG_INFO,
}

/// The main log during a callback about a configuration, which need not be the current one.
static CONFIGURATION_LOG: ThreadBound<Cell<Option<NonNull<ngx_log_t>>>> = ThreadBound::new(Cell::new(None));

/// A request's log, or the main one.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    /// `None` is the main log, which is looked up at each use because a reload frees it.
    raw: Option<NonNull<ngx_log_t>>,
    thread: NginxThread,
    life: PhantomData<&'a ngx_log_t>,
}

impl Log<'_> {
    /// # Safety
    ///
    /// `log` must be valid while the result is used.
    #[inline]
    pub(crate) unsafe fn from_raw(thread: NginxThread, log: *mut ngx_log_t) -> Self {
        // SAFETY: a valid log is not null.
        Self { raw: Some(unsafe { NonNull::new_unchecked(log) }), thread, life: PhantomData }
    }

    pub(crate) fn main(thread: NginxThread) -> Self {
        Self { raw: None, thread, life: PhantomData }
    }

    /// Makes this the main log while `step` runs.
    pub(crate) fn as_main<T>(self, step: impl FnOnce() -> T) -> T {
        struct Restore(NginxThread, Option<NonNull<ngx_log_t>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CONFIGURATION_LOG.on(self.0).set(self.1);
            }
        }
        let _restore = Restore(self.thread, CONFIGURATION_LOG.on(self.thread).replace(self.raw));
        step()
    }

    /// `None` for the main log of a process that is ending.
    #[inline]
    fn resolve(self) -> Option<NonNull<ngx_log_t>> {
        self.raw.or_else(|| CONFIGURATION_LOG.on(self.thread).get()).or_else(|| {
            // SAFETY: a process that serves has a current cycle.
            self.thread.is_serving().then(|| NonNull::new(unsafe { (*ngx_cycle).log }))?
        })
    }

    /// Whether a line of this level would be written.
    #[inline]
    pub fn takes(self, level: Level) -> bool {
        // SAFETY: the log is valid.
        self.resolve().is_some_and(|log| unsafe { (*log.as_ptr()).log_level } >= level as ngx_uint_t)
    }

    /// Writes one line, cut to nginx's longest. Text from outside must come escaped.
    pub fn write(self, level: Level, message: impl fmt::Display) {
        if self.takes(level) {
            self.write_line(level, format_args!("{message}"));
        }
    }

    fn write_line(self, level: Level, message: fmt::Arguments<'_>) {
        let mut buffer = [MaybeUninit::uninit(); NGX_MAX_ERROR_STR as usize];
        let line = ngx::log::write_fmt(&mut buffer, message);
        let Some(log) = self.resolve().map(NonNull::as_ptr) else { return };
        // SAFETY: the log is valid.
        unsafe {
            // An action would add "while ..." to the line, which fail2ban's filter does not match.
            let action = ptr::replace(&raw mut (*log).action, ptr::null_mut());
            ngx::log::log_error(level as ngx_uint_t, log, 0, line);
            (*log).action = action;
        }
    }
}
