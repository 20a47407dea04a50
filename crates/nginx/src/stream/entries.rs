//! The module's entries among the configurations of `stream` and of its servers.

use std::cell::Cell;

use super::bindings::ngx_stream_content_handler_pt;
use super::symbols::Symbols;
use crate::cycle::{Cycle, ReadPermit};
use crate::module::Module;

pub struct MainEntry<M: Module> {
    /// It belongs to the same configuration, and is freed later.
    pub cycle: *const Cycle<M>,
    pub symbols: Symbols,
    pub permit: ReadPermit,
}

impl<M: Module> Drop for MainEntry<M> {
    fn drop(&mut self) {
        self.permit.grant(std::ptr::null_mut());
    }
}

pub struct ServerEntry<M: Module> {
    pub level: M::LocationConf,
    /// The server's own content handler, if ours has taken its place.
    pub content: Cell<ngx_stream_content_handler_pt>,
}

impl<M: Module> Default for ServerEntry<M> {
    fn default() -> Self {
        Self { level: Default::default(), content: Cell::new(None) }
    }
}

/// The index of the module's entry among those of all stream modules.
pub fn index<M: Module>() -> usize {
    // SAFETY: the definition is static. The callers are on nginx's thread, which is the one that writes this field.
    unsafe { (*M::stream_definition()).ctx_index }
}
