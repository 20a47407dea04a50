//! The callbacks by which nginx takes the module through a `stream` block.

use std::ffi::{c_char, c_void};

use nginx_sys::{ngx_command_t, ngx_conf_t, ngx_int_t, ngx_module_t, ngx_uint_t};
use ngx::core::{NGX_CONF_ERROR, NGX_CONF_OK};

use super::bindings::{
    NGX_STREAM_MAIN_CONF, NGX_STREAM_MODULE, NGX_STREAM_SRV_CONF, ngx_stream_conf_ctx_t, ngx_stream_module_t,
};
use super::conf::StreamConf;
use super::entries::{MainEntry, ServerEntry};
use super::handlers;
use super::module::StreamModule;
use super::symbols::Symbols;
use crate::conf::Parser;
use crate::cycle::ReadPermit;
use crate::directive::{Context, Directive};
use crate::error::ConfError;
use crate::guard::guard_configuration;
use crate::raw::{ERROR, OK, string};

/// The module as `stream` knows it.
pub const fn stream_definition(callbacks: &'static ngx_stream_module_t, commands: *mut ngx_command_t) -> ngx_module_t {
    let ctx = (&raw const *callbacks).cast_mut().cast();
    ngx_module_t { ctx, commands, type_: NGX_STREAM_MODULE as _, ..ngx_module_t::default() }
}

/// What nginx calls while it reads the block.
pub const fn stream_callbacks<M: StreamModule>() -> ngx_stream_module_t {
    ngx_stream_module_t {
        // If this module was loaded before stream's own, that is not ready for it yet at this point.
        preconfiguration: None,
        postconfiguration: Some(postconfiguration::<M>),
        create_main_conf: Some(create_main_conf::<M>),
        init_main_conf: None,
        create_srv_conf: Some(create_server_conf::<M>),
        merge_srv_conf: Some(merge_server::<M>),
    }
}

/// A command for each directive, and the empty one that ends the list.
pub const fn stream_commands<M: StreamModule, const COUNT: usize>() -> [ngx_command_t; COUNT] {
    let mut commands = [ngx_command_t::empty(); COUNT];
    let mut index = 0;
    while index + 1 < COUNT {
        let (name, context) = M::STREAM_DIRECTIVES[index];
        let in_server = if matches!(context, Context::Anywhere) { NGX_STREAM_SRV_CONF } else { 0 };
        commands[index] = ngx_command_t {
            name: string(name.to_bytes()),
            type_: (NGX_STREAM_MAIN_CONF | in_server | nginx_sys::NGX_CONF_1MORE) as ngx_uint_t,
            set: Some(read_directive::<M>),
            conf: std::mem::offset_of!(ngx_stream_conf_ctx_t, srv_conf),
            ..ngx_command_t::empty()
        };
        index += 1;
    }
    commands
}

/// # Safety
///
/// `parser` must be calling the module within `stream`, after `create_main_conf`.
unsafe fn configure<M: StreamModule>(
    parser: *mut ngx_conf_t,
    step: impl FnOnce(StreamConf<'_, M>, &M::MainConf) -> Result<(), ConfError>,
) -> Option<()> {
    // SAFETY: the caller vouches for the parser, and the step works for any lifetime.
    let conf = unsafe { StreamConf::<M>::from_raw(parser) };
    guard_configuration(conf.parser().log(), || step(conf, &conf.parser().cycle().main))
}

unsafe extern "C" fn create_main_conf<M: StreamModule>(parser: *mut ngx_conf_t) -> *mut c_void {
    // SAFETY: nginx passes its parser, which is not handed on.
    let parser = unsafe { Parser::<M>::from_raw(parser) };
    let entry =
        || Ok(MainEntry::<M> { cycle: parser.cycle(), symbols: Symbols::find()?, permit: ReadPermit::default() });
    guard_configuration(parser.log(), || entry().and_then(|entry| Ok(parser.keep(entry)?))).unwrap_or_default().cast()
}

unsafe extern "C" fn create_server_conf<M: StreamModule>(parser: *mut ngx_conf_t) -> *mut c_void {
    // SAFETY: nginx passes its parser, which is not handed on.
    let parser = unsafe { Parser::<M>::from_raw(parser) };
    guard_configuration(parser.log(), || Ok(parser.keep(ServerEntry::<M>::default())?)).unwrap_or_default().cast()
}

unsafe extern "C" fn read_directive<M: StreamModule>(
    parser: *mut ngx_conf_t,
    command: *mut ngx_command_t,
    server: *mut c_void,
) -> *mut c_char {
    // SAFETY: nginx passes its parser, the command that it has met, and what the module made for this level.
    let result = unsafe {
        configure::<M>(parser, |conf, main| {
            let level = &(*server.cast::<ServerEntry<M>>()).level;
            M::read_stream_directive(conf, &Directive::read(parser, &*command)?, main, level)
        })
    };
    result.map_or(NGX_CONF_ERROR, |()| NGX_CONF_OK)
}

unsafe extern "C" fn merge_server<M: StreamModule>(
    parser: *mut ngx_conf_t,
    parent: *mut c_void,
    child: *mut c_void,
) -> *mut c_char {
    // SAFETY: nginx passes its parser, and what the module made for two levels.
    let result = unsafe {
        let [parent, child] = [parent, child].map(|entry| &(*entry.cast::<ServerEntry<M>>()).level);
        configure::<M>(parser, |_, main| {
            M::merge_stream_server(main, parent, child);
            Ok(())
        })
    };
    result.map_or(NGX_CONF_ERROR, |()| NGX_CONF_OK)
}

unsafe extern "C" fn postconfiguration<M: StreamModule>(parser: *mut ngx_conf_t) -> ngx_int_t {
    let step = |conf: StreamConf<'_, M>, main: &M::MainConf| {
        conf.main_entry().permit.grant(conf.context().main_conf);
        let hooks = M::stream_postconfiguration(conf, main)?;
        // SAFETY: this is `postconfiguration`.
        Ok(unsafe { handlers::install(conf, hooks) }?)
    };
    // SAFETY: nginx passes its parser.
    unsafe { configure(parser, step) }.map_or(ERROR, |()| OK)
}
