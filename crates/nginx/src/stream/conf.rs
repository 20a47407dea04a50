//! The parser, while it reads the `stream` block.

use std::mem;

use nginx_sys::{ngx_conf_t, ngx_str_t};

use super::bindings::{
    ngx_stream_compile_complex_value_t, ngx_stream_complex_value_t, ngx_stream_conf_ctx_t, ngx_stream_core_main_conf_t,
};
use super::entries::{self, MainEntry};
use super::session::Stream;
use crate::conf::Parser;
use crate::cycle::ReadPermit;
use crate::error::{ConfError, NoMemory};
use crate::module::Module;
use crate::raw::{OK, bytes};

/// The parser at one level of the `stream` block, as module `M` sees it. `'c` is the time of one callback.
pub struct StreamConf<'c, M>(Parser<'c, M>);

impl<M> Clone for StreamConf<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for StreamConf<'_, M> {}

/// Compiled text, which can be read only for the sessions of the configuration that compiled it.
pub struct StreamTemplate {
    /// It points into the configuration's pool.
    script: Box<ngx_stream_complex_value_t>,
    permit: ReadPermit,
}

impl<'c, M: Module> StreamConf<'c, M> {
    /// # Safety
    ///
    /// `parser` must be within `stream`, after the module has made its main entry. The result must be handed only to code
    /// that works for any `'c`.
    pub(super) unsafe fn from_raw(parser: *mut ngx_conf_t) -> Self {
        // SAFETY: the caller vouches for the parser.
        Self(unsafe { Parser::from_raw(parser) })
    }

    /// What can be done in any block.
    pub fn parser(self) -> Parser<'c, M> {
        self.0
    }

    /// Compiles `text`. nginx reports an unknown variable only at the end of the block.
    pub fn compile(self, text: &[u8]) -> Result<StreamTemplate, ConfError> {
        let mut value = self.0.keep_text(text)?;
        // SAFETY: both structures start as zeroes, and the text lives as long as the configuration.
        unsafe {
            let mut script = Box::new(mem::zeroed());
            let (cf, value, complex_value) = (self.0.0, &raw mut value, &raw mut *script);
            let mut job = ngx_stream_compile_complex_value_t { cf, value, complex_value, ..mem::zeroed() };
            let is_compiled = (self.main_entry().symbols.compile)(&raw mut job) == OK;
            is_compiled
                .then(|| StreamTemplate { script, permit: self.main_entry().permit.clone() })
                .ok_or(ConfError::Logged)
        }
    }

    pub(super) fn context(self) -> &'c ngx_stream_conf_ctx_t {
        // SAFETY: within `stream` this is the type of the parser's context.
        unsafe { &*(*self.0.0).ctx.cast() }
    }

    pub(super) fn main_entry(self) -> &'c MainEntry<M> {
        // SAFETY: this is what the module made, and the configuration outlives `'c`.
        unsafe { &*(*self.context().main_conf.add(entries::index::<M>())).cast() }
    }

    pub(super) fn core_index(self) -> usize {
        // SAFETY: the symbol is that module's definition.
        unsafe { (*self.main_entry().symbols.core_module).ctx_index }
    }

    pub(super) fn core_main(self) -> *mut ngx_stream_core_main_conf_t {
        // SAFETY: all modules make their main configurations before any directive is read.
        unsafe { (*self.context().main_conf.add(self.core_index())).cast() }
    }
}

impl StreamTemplate {
    /// The text for this session. A variable that is not found is empty.
    ///
    /// # Panics
    ///
    /// If the session belongs to another configuration, and while the module is asked for a variable.
    pub fn read<'r, M: Module>(&self, stream: Stream<'r, M>) -> Result<&'r [u8], NoMemory> {
        // SAFETY: the script is one of the session's configuration, and nginx only reads it. The result lies in the pool
        // of the session or of the configuration.
        unsafe {
            self.permit.check_configuration((*stream.0).main_conf);
            let (script, mut value) = ((&raw const *self.script).cast_mut(), ngx_str_t::empty());
            let status = (stream.main_entry().symbols.evaluate)(stream.0, script, &raw mut value);
            if status == OK { Ok(bytes(value)) } else { Err(NoMemory) }
        }
    }
}
