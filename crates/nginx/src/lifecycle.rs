//! The callbacks by which nginx takes the module through a configuration's life.

use std::ffi::{c_char, c_void};

use nginx_sys::{NGX_PROCESS_HELPER, ngx_command_t, ngx_conf_t, ngx_cycle, ngx_cycle_t, ngx_int_t, ngx_process};
use ngx::core::{NGX_CONF_ERROR, NGX_CONF_OK};
use ngx::http::{HttpModule, HttpModuleConfExt, NgxHttpCoreModule};

use crate::conf::{Conf, Parser, keep_in};
use crate::cycle::Cycle;
use crate::directive::Directive;
use crate::error::ConfError;
use crate::event_loop::{Event, EventLoop};
use crate::guard::{guard, guard_configuration, install_hook};
use crate::log::Log;
use crate::module::Module;
use crate::raw::{ERROR, OK};
use crate::{accept, body, header_filter, phases};

/// Runs a step of reading the configuration. `None` if it failed, which is then logged.
///
/// # Safety
///
/// `parser` must be calling the module, after `create_main_conf`.
unsafe fn configure<M: Module>(
    parser: *mut ngx_conf_t,
    step: impl FnOnce(Conf<'_, M>, &M::MainConf) -> Result<(), ConfError>,
) -> Option<()> {
    // SAFETY: the caller vouches for the parser, and the step works for any lifetime.
    let conf = unsafe { Conf::<M>::from_raw(parser) };
    guard_configuration(conf.parser().log(), || step(conf, &conf.parser().cycle().main))
}

/// nginx calls this as it loads the module.
pub unsafe extern "C" fn create_core_conf<M: Module>(cycle: *mut ngx_cycle_t) -> *mut c_void {
    install_hook(M::LOG_PREFIX);
    // SAFETY: nginx passes, on its thread, the cycle that it is making.
    unsafe {
        let log = Log::from_raw(EventLoop::assume().0, (*cycle).log);
        guard_configuration(log, || Ok(keep_in((*cycle).pool, Cycle::<M>::new())?)).unwrap_or_default().cast()
    }
}

/// nginx calls this once it has read every block.
pub unsafe extern "C" fn init_core_conf<M: Module>(cycle: *mut ngx_cycle_t, entry: *mut c_void) -> *mut c_char {
    // SAFETY: nginx passes, on its thread, the cycle that it is making and what `create_core_conf` made for it.
    let (event_loop, entry) = unsafe { (EventLoop::assume(), &*entry.cast::<Cycle<M>>()) };
    // SAFETY: as above.
    let log = unsafe { Log::from_raw(event_loop.0, (*cycle).log) };
    guard_configuration(log, || M::finish_configuration(event_loop, &entry.main))
        .map_or(NGX_CONF_ERROR, |()| NGX_CONF_OK)
}

pub unsafe extern "C" fn create_main_conf<M: Module>(parser: *mut ngx_conf_t) -> *mut c_void {
    // SAFETY: nginx passes its parser, which is not handed on.
    std::ptr::from_ref(unsafe { Parser::<M>::from_raw(parser) }.cycle()).cast_mut().cast()
}

pub unsafe extern "C" fn create_location_conf<M: Module>(parser: *mut ngx_conf_t) -> *mut c_void {
    // SAFETY: nginx passes its parser, which is not handed on.
    let parser = unsafe { Parser::<M>::from_raw(parser) };
    guard_configuration(parser.log(), || Ok(parser.keep(M::LocationConf::default())?)).unwrap_or_default().cast()
}

pub unsafe extern "C" fn preconfiguration<M: Module>(parser: *mut ngx_conf_t) -> ngx_int_t {
    // SAFETY: nginx passes its parser.
    unsafe { configure(parser, M::preconfiguration) }.map_or(ERROR, |()| OK)
}

pub unsafe extern "C" fn read_directive<M: Module>(
    parser: *mut ngx_conf_t,
    command: *mut ngx_command_t,
    location: *mut c_void,
) -> *mut c_char {
    // SAFETY: nginx passes its parser, the command that it has met, and what the module made for this level.
    let result = unsafe {
        configure(parser, |conf, main| {
            M::read_directive(conf, &Directive::read(parser, &*command)?, main, &*location.cast())
        })
    };
    result.map_or(NGX_CONF_ERROR, |()| NGX_CONF_OK)
}

pub unsafe extern "C" fn merge_location<M: Module>(
    parser: *mut ngx_conf_t,
    parent: *mut c_void,
    child: *mut c_void,
) -> *mut c_char {
    // SAFETY: nginx passes its parser, and what the module made for two levels.
    unsafe { configure(parser, |conf, main| M::merge_location(conf, main, &*parent.cast(), &*child.cast())) }
        .map_or(NGX_CONF_ERROR, |()| NGX_CONF_OK)
}

pub unsafe extern "C" fn postconfiguration<M: Module>(parser: *mut ngx_conf_t) -> ngx_int_t {
    let step = |conf: Conf<'_, M>, main: &M::MainConf| {
        // The filter goes in even if this configuration has no use for it. Should the reload fail, workers that are
        // respawned for the old configuration still use the chain that is built here.
        header_filter::install(conf);
        conf.make_room_for_variables();
        conf.permit_reading();
        let wanted = M::postconfiguration(conf, main)?;
        // SAFETY: this is `postconfiguration`.
        Ok(unsafe { phases::add_handlers(conf, &wanted) }?)
    };
    // SAFETY: nginx passes its parser.
    unsafe { configure(parser, step) }.map_or(ERROR, |()| OK)
}

/// Like the header filter, the body filter goes in for every configuration.
pub unsafe extern "C" fn install_body_filter<M: Module>(parser: *mut ngx_conf_t) -> ngx_int_t {
    // SAFETY: nginx passes its parser, which is not handed on.
    body::install(unsafe { Conf::<M>::from_raw(parser) });
    OK
}

pub unsafe extern "C" fn init_module<M: Module>(raw: *mut ngx_cycle_t) -> ngx_int_t {
    // SAFETY: nginx passes, on its thread, the new cycle, which is configured and has no worker yet.
    let (event_loop, log, cycle) = unsafe {
        let (event_loop, cycle) = (EventLoop::assume(), Cycle::<M>::of(raw));
        let core = (*raw).http_main_conf_unchecked(NgxHttpCoreModule::module());
        if let Some((core, cycle)) = core.zip(cycle) {
            phases::lead_access_phase(core, &cycle.access_handlers.borrow());
        }
        (event_loop, Log::from_raw(event_loop.0, (*raw).log), cycle)
    };
    // An error from here would end the master.
    log.as_main(|| guard(|| log, || cycle.inspect(|cycle| M::init_module(event_loop, &cycle.main))));
    // SAFETY: only a cycle with an `http` block has sockets of that, and it then has the module.
    unsafe { accept::install::<M>(raw) };
    OK
}

pub unsafe extern "C" fn init_process<M: Module>(raw: *mut ngx_cycle_t) -> ngx_int_t {
    // SAFETY: nginx passes the process's cycle, on its thread. The event module has started before this one, and
    // `exit_process` runs before the cycle is freed.
    let (event_loop, cycle) = unsafe {
        if ngx_process == NGX_PROCESS_HELPER as usize {
            return OK;
        }
        let event_loop = EventLoop::assume();
        event_loop.0.set_serving(true);
        (event_loop, Cycle::<M>::of(raw))
    };
    event_loop.listen(on_event::<M>);
    if let Some(cycle) = cycle {
        guard(|| event_loop.log(), || M::init_process(event_loop, &cycle.main));
    }
    OK
}

pub unsafe extern "C" fn exit_process(_: *mut ngx_cycle_t) {
    // SAFETY: nginx calls this on its thread.
    unsafe { EventLoop::assume().0.set_serving(false) };
}

fn on_event<M: Module>(event_loop: EventLoop, event: Event) {
    // SAFETY: only a running loop has events, and its current cycle is configured and outlives this call.
    let Some(cycle) = (unsafe { Cycle::<M>::of(ngx_cycle) }) else { return };
    match event {
        Event::Tick => M::tick(event_loop, &cycle.main),
        Event::Flush => M::flush(event_loop, &cycle.main),
        Event::RemoteWake => M::remote_wake(event_loop, &cycle.main),
        Event::PeerWake => M::peer_wake(event_loop, &cycle.main),
    }
}
