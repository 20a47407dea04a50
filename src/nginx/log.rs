//! nginx's error log.

use std::io::{Cursor, Write};
use std::marker::PhantomData;
use std::{fmt, ptr};

use nginx_sys::{NGX_MAX_ERROR_STR, ngx_cycle, ngx_log_error_core, ngx_log_t, ngx_uint_t};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Level {
    Emergency = nginx_sys::NGX_LOG_EMERG,
    Alert = nginx_sys::NGX_LOG_ALERT,
    Critical = nginx_sys::NGX_LOG_CRIT,
    Error = nginx_sys::NGX_LOG_ERR,
    Warn = nginx_sys::NGX_LOG_WARN,
    Notice = nginx_sys::NGX_LOG_NOTICE,
    Info = nginx_sys::NGX_LOG_INFO,
}

#[derive(Clone, Copy)]
pub struct Log<'a>(*mut ngx_log_t, PhantomData<&'a ngx_log_t>);

impl Log<'_> {
    /// # Safety
    ///
    /// `log` must be valid while the result is used.
    #[inline]
    pub(super) unsafe fn from_raw(log: *mut ngx_log_t) -> Self {
        Self(log, PhantomData)
    }

    /// The log of the running configuration.
    pub fn main() -> Self {
        // SAFETY: nginx always has a current cycle, and that has a log.
        unsafe { Self::from_raw((*ngx_cycle).log) }
    }

    #[inline]
    pub fn takes(self, level: Level) -> bool {
        // SAFETY: the log is valid.
        unsafe { (*self.0).log_level >= level as ngx_uint_t }
    }

    /// Writes one line, cut to nginx's longest. Text from outside must come escaped.
    pub fn write(self, level: Level, message: impl fmt::Display) {
        if !self.takes(level) {
            return;
        }
        let mut line = Cursor::new([0; NGX_MAX_ERROR_STR as usize]);
        let _ = write!(line, "{message}");
        let (length, text) = (line.position() as usize, line.get_ref().as_ptr());
        // SAFETY: the log is valid, and `%*s` takes a length and that many bytes.
        unsafe {
            // An action would add "while ..." to the line, which fail2ban's filter does not match.
            let action = ptr::replace(&raw mut (*self.0).action, ptr::null_mut());
            ngx_log_error_core(level as ngx_uint_t, self.0, 0, c"%*s".as_ptr(), length, text);
            (*self.0).action = action;
        }
    }
}
