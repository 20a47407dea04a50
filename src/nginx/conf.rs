//! Reading the configuration.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, ptr};

use nginx_sys::{
    ngx_command_t, ngx_conf_parse, ngx_conf_t, ngx_http_conf_ctx_t, ngx_pool_cleanup_add, ngx_str_t, ngx_test_config,
};

use super::{Level, Log, NoMemory, bytes};
use crate::config::{ConfigError, LocationConf, MainConf};

/// A word of the configuration, or a part of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub &'static [u8]);

impl Word {
    pub fn is(self, text: &str) -> bool {
        self.0 == text.as_bytes()
    }

    pub fn has_variables(self) -> bool {
        self.0.contains(&b'$')
    }

    /// The name, if the word is `$name` or `${name}` and nothing else.
    pub fn lone_variable(self) -> Option<&'static [u8]> {
        let name = self.0.strip_prefix(b"$")?;
        let name = name.strip_prefix(b"{").and_then(|name| name.strip_suffix(b"}")).unwrap_or(name);
        let is_capture = name.first().is_none_or(u8::is_ascii_digit);
        (!is_capture && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')).then_some(name)
    }

    /// Whether `$name` or `${name}` is in it. As in nginx, case does not count.
    pub fn has_variable(self, name: &str) -> bool {
        self.0.split(|byte| *byte == b'$').skip(1).any(|rest| {
            let rest = rest.strip_prefix(b"{").unwrap_or(rest);
            let found = rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next();
            found.is_some_and(|found| found.eq_ignore_ascii_case(name.as_bytes()))
        })
    }

    fn path(self) -> &'static Path {
        Path::new(OsStr::from_bytes(self.0))
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().display().fmt(out)
    }
}

/// Where a directive stands, for errors that show only later.
#[derive(Clone, Debug)]
pub struct Position(String);

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

type Line = (Position, Word, Vec<Word>);

/// Where a directive may stand.
#[derive(Clone, Copy)]
pub enum Context {
    Http,
    /// In `http`, with a block of its own.
    HttpBlock,
    Location,
    /// `http`, `server` and `location`.
    Anywhere,
}

pub struct Directive {
    /// nginx compares it as a C string.
    pub name: &'static CStr,
    pub context: Context,
    pub read: fn(&Conf, &mut MainConf, &mut LocationConf) -> Result<(), ConfigError>,
}

/// Whether this is `nginx -t`, which runs beside the live server.
pub fn is_config_test() -> bool {
    // SAFETY: nginx sets it before it loads any module.
    unsafe { ngx_test_config != 0 }
}

/// The parser's state within the `http` block.
pub struct Conf(pub(super) *mut ngx_conf_t);

impl Conf {
    pub(super) fn http(&self) -> *mut ngx_http_conf_ctx_t {
        // SAFETY: the parser is valid, and within `http` this is the type of its context.
        unsafe { (*self.0).ctx.cast() }
    }

    pub(super) fn log(&self) -> Log<'_> {
        // SAFETY: the parser and its log are valid.
        unsafe { Log::from_raw((*self.0).log) }
    }

    pub fn warn(&self, position: &Position, message: impl fmt::Display) {
        self.log().write(Level::Warn, format_args!("{message} in {position}"));
    }

    /// The directive's name, and the words after it.
    pub fn words(&self) -> (Word, Vec<Word>) {
        // SAFETY: the arguments are strings in the configuration's pool.
        let mut words = unsafe { (*(*self.0).args).as_slice::<ngx_str_t>().iter().map(|word| Word(bytes(*word))) };
        (words.next().unwrap_or(Word(b"")), words.collect())
    }

    /// Reads the directive's block: each line's place, first word and other words.
    pub fn read_block(&self) -> Result<Vec<Line>, ConfigError> {
        unsafe extern "C" fn on_line(raw: *mut ngx_conf_t, _: *mut ngx_command_t, lines: *mut c_void) -> *mut c_char {
            let (conf, (first, rest)) = (Conf(raw), Conf(raw).words());
            // SAFETY: nginx passes on the list below, which nothing else uses meanwhile.
            unsafe { &mut *lines.cast::<Vec<Line>>() }.push((conf.position(), first, rest));
            ptr::null_mut()
        }
        let mut lines = Vec::new();
        // SAFETY: this is how nginx's own `map` reads its block, and the parser is restored afterwards.
        let failure = unsafe {
            let outer = *self.0;
            ((*self.0).handler, (*self.0).handler_conf) = (Some(on_line as _), (&raw mut lines).cast());
            let failure = ngx_conf_parse(self.0, ptr::null_mut());
            *self.0 = outer;
            failure
        };
        if failure.is_null() { Ok(lines) } else { Err(ConfigError::Logged) }
    }

    pub fn position(&self) -> Position {
        // SAFETY: the parser is reading this file.
        let (name, line) = unsafe { (bytes((*(*self.0).conf_file).file.name), (*(*self.0).conf_file).line) };
        Position(format!("{}:{line}", Word(name)))
    }

    /// A file that nginx writes: relative to its prefix, like a log.
    pub fn data_path(&self, name: Word) -> PathBuf {
        // SAFETY: the cycle is valid, and the prefix lies in its pool.
        Word(unsafe { bytes((*(*self.0).cycle).prefix) }).path().join(name.path())
    }

    /// A file that nginx reads: relative to the configuration, like a certificate.
    pub fn settings_path(&self, name: Word) -> PathBuf {
        // SAFETY: the cycle is valid, and the prefix lies in its pool.
        Word(unsafe { bytes((*(*self.0).cycle).conf_prefix) }).path().join(name.path())
    }

    /// Keeps `value` for the life of the configuration.
    pub fn keep<T>(&self, value: T) -> Result<&'static T, NoMemory> {
        // SAFETY: the value lives until the configuration's pool is destroyed.
        self.keep_raw(value).map(|value| unsafe { &*value })
    }

    pub(super) fn keep_raw<T>(&self, value: T) -> Result<*mut T, NoMemory> {
        unsafe extern "C" fn free<T>(value: *mut c_void) {
            // SAFETY: nginx calls a cleanup once, with the box that it was given.
            drop(unsafe { Box::from_raw(value.cast::<T>()) });
        }
        // SAFETY: the pool is valid.
        let cleanup = unsafe { ngx_pool_cleanup_add((*self.0).pool, 0).as_mut() }.ok_or(NoMemory)?;
        let value = Box::into_raw(Box::new(value));
        cleanup.handler = Some(free::<T>);
        cleanup.data = value.cast();
        Ok(value)
    }
}
