//! A directive, as it stands in the configuration.

use std::ffi::{c_char, c_void};
use std::ptr;

use nginx_sys::{
    NGX_CONF_1MORE, NGX_CONF_ANY, NGX_CONF_BLOCK, NGX_HTTP_LOC_CONF, NGX_HTTP_MAIN_CONF, NGX_HTTP_SRV_CONF,
    ngx_command_t, ngx_conf_parse, ngx_conf_t, ngx_str_t, ngx_uint_t,
};
use ngx::core::NGX_CONF_OK;

use crate::error::ConfError;
use crate::raw::bytes;

/// Where a directive may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Context {
    /// In `http`, with at least one argument.
    Http,
    /// In `http`, with at least one argument and a block of its own.
    HttpBlock,
    /// In `location`, with any number of arguments.
    Location,
    /// In `http`, `server` and `location`, with at least one argument.
    Anywhere,
}

impl Context {
    pub(crate) const fn flags(self) -> ngx_uint_t {
        (match self {
            Self::Http => NGX_HTTP_MAIN_CONF | NGX_CONF_1MORE,
            Self::HttpBlock => NGX_HTTP_MAIN_CONF | NGX_CONF_BLOCK | NGX_CONF_1MORE,
            Self::Location => NGX_HTTP_LOC_CONF | NGX_CONF_ANY,
            Self::Anywhere => NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_CONF_1MORE,
        }) as _
    }
}

/// One of the module's directives, or a line in the block of one.
#[derive(Clone, Debug)]
pub struct Directive<'c> {
    /// The first word.
    pub name: &'c [u8],
    /// The other words.
    pub arguments: Vec<&'c [u8]>,
    /// The name of the file in which it stands.
    pub file: &'c [u8],
    /// The line of its `;` or `{`.
    pub line: usize,
    /// The lines of its block, if its context is [`Context::HttpBlock`].
    pub block: Vec<Directive<'c>>,
}

impl Directive<'_> {
    /// The directive that the parser has just met, with its block.
    ///
    /// # Safety
    ///
    /// `parser` must be calling the handler of `command`, and the result must not outlive that call.
    pub(crate) unsafe fn read(parser: *mut ngx_conf_t, command: &ngx_command_t) -> Result<Self, ConfError> {
        // SAFETY: this is how nginx's own `map` reads its block, and the parser is restored afterwards.
        unsafe {
            let mut directive = Self::current_line(parser);
            if command.type_ & NGX_CONF_BLOCK as ngx_uint_t != 0 {
                let outer = *parser;
                ((*parser).handler, (*parser).handler_conf) = (Some(on_line as _), (&raw mut directive.block).cast());
                let status = ngx_conf_parse(parser, ptr::null_mut());
                *parser = outer;
                if status != NGX_CONF_OK {
                    return Err(ConfError::Logged);
                }
            }
            Ok(directive)
        }
    }

    /// # Safety
    ///
    /// `parser` must have just read a line, and the result must not outlive the configuration.
    unsafe fn current_line(parser: *mut ngx_conf_t) -> Self {
        // SAFETY: the words and the file's name are strings in the configuration's pool.
        unsafe {
            let mut words = (*(*parser).args).as_slice::<ngx_str_t>().iter().map(|word| bytes(*word));
            let (name, file) = (words.next().unwrap_or_default(), &*(*parser).conf_file);
            Self { name, arguments: words.collect(), file: bytes(file.file.name), line: file.line, block: Vec::new() }
        }
    }
}

unsafe extern "C" fn on_line(parser: *mut ngx_conf_t, _: *mut ngx_command_t, block: *mut c_void) -> *mut c_char {
    // SAFETY: nginx passes on the block that `read` is filling, which nothing else uses meanwhile.
    unsafe { (*block.cast::<Vec<Directive<'_>>>()).push(Directive::current_line(parser)) };
    NGX_CONF_OK
}
