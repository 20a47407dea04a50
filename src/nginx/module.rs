//! The structures by which nginx loads the module, and the callbacks in them.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::ptr;

use nginx_sys::*;

use super::guard::{guard, install_hook};
use super::{Conf, Context, Directive, Level, Log, events, headers, is_config_test, phases, shm, string};
use crate::config::{ConfigError, DIRECTIVES, LocationConf, MainConf};
use crate::{report, system, worker};

const CONF_OK: *mut c_char = ptr::null_mut();
const CONF_ERROR: *mut c_char = ptr::without_provenance_mut(usize::MAX);

#[unsafe(export_name = "ngx_modules")]
static mut MODULES: [*mut ngx_module_t; 2] = [&raw mut MODULE, ptr::null_mut()];

#[unsafe(export_name = "ngx_module_names")]
static mut MODULE_NAMES: [*const c_char; 2] = [c"ngx_http_limit_traffic_module".as_ptr(), ptr::null()];

#[unsafe(export_name = "ngx_http_limit_traffic_module")]
static mut MODULE: ngx_module_t = ngx_module_t {
    ctx: (&raw const CALLBACKS).cast_mut().cast(),
    commands: (&raw mut COMMANDS).cast(),
    type_: NGX_HTTP_MODULE as _,
    init_module: Some(init_module),
    init_process: Some(init_process),
    ..ngx_module_t::default()
};

static CALLBACKS: ngx_http_module_t = ngx_http_module_t {
    preconfiguration: Some(preconfiguration),
    postconfiguration: Some(postconfiguration),
    create_main_conf: Some(create::<MainConf>),
    init_main_conf: Some(init_main_conf),
    create_srv_conf: None,
    merge_srv_conf: None,
    create_loc_conf: Some(create::<LocationConf>),
    merge_loc_conf: Some(merge_loc_conf),
};

static mut COMMANDS: [ngx_command_t; DIRECTIVES.len() + 1] = {
    let mut commands = [ngx_command_t::empty(); DIRECTIVES.len() + 1];
    let mut index = 0;
    while index < DIRECTIVES.len() {
        commands[index] = command(&DIRECTIVES[index]);
        index += 1;
    }
    commands
};

const fn command(directive: &'static Directive) -> ngx_command_t {
    let kind = match directive.context {
        Context::Http => NGX_HTTP_MAIN_CONF | NGX_CONF_1MORE,
        Context::HttpBlock => NGX_HTTP_MAIN_CONF | NGX_CONF_BLOCK | NGX_CONF_1MORE,
        Context::Location => NGX_HTTP_LOC_CONF | NGX_CONF_ANY,
        Context::Anywhere => NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF | NGX_CONF_1MORE,
    };
    ngx_command_t {
        name: string(directive.name.to_bytes()),
        type_: kind as _,
        set: Some(read_directive),
        conf: NGX_HTTP_LOC_CONF_OFFSET,
        offset: 0,
        post: ptr::from_ref(directive).cast_mut().cast(),
    }
}

#[inline]
pub(super) fn context_index() -> usize {
    // SAFETY: nginx sets it while it reads the configuration, on this thread.
    unsafe { MODULE.ctx_index }
}

/// # Safety
///
/// `cycle` must have been configured. `None` if it has no `http` block.
unsafe fn http_block(cycle: *const ngx_cycle_t) -> Option<&'static ngx_http_conf_ctx_t> {
    // SAFETY: a configured cycle has an entry for each core module.
    unsafe { (*(*cycle).conf_ctx.add(ngx_http_module.index)).cast::<ngx_http_conf_ctx_t>().as_ref() }
}

/// # Safety
///
/// As for [`http_block`].
unsafe fn main_conf(cycle: *const ngx_cycle_t) -> Option<&'static MainConf> {
    // SAFETY: this module's entry in the http context is what `create` made.
    unsafe { (*http_block(cycle)?.main_conf.add(context_index())).cast::<MainConf>().as_ref() }
}

/// The configuration that this worker runs.
pub fn running_conf() -> Option<&'static MainConf> {
    // SAFETY: a worker's current cycle is configured.
    unsafe { main_conf(ngx_cycle) }
}

/// Runs a step of reading the configuration, and logs its error.
///
/// # Safety
///
/// `raw` must be the parser, within the `http` block.
unsafe fn configure(raw: *mut ngx_conf_t, step: impl FnOnce(&Conf, &mut MainConf) -> Result<(), ConfigError>) -> bool {
    let conf = Conf(raw);
    // SAFETY: this module's entry is what `create` made, and no step runs within another.
    let main = unsafe { &mut *(*(*conf.http()).main_conf.add(context_index())).cast() };
    let result = guard(|| conf.log(), || step(&conf, main));
    match &result {
        None | Some(Ok(()) | Err(ConfigError::Logged)) => {}
        Some(Err(error)) => conf.log().write(Level::Emergency, error.clone().at(&conf.position())),
    }
    matches!(result, Some(Ok(())))
}

unsafe extern "C" fn create<T: Default>(raw: *mut ngx_conf_t) -> *mut c_void {
    Conf(raw).keep_raw(T::default()).unwrap_or_default().cast()
}

unsafe extern "C" fn preconfiguration(raw: *mut ngx_conf_t) -> ngx_int_t {
    install_hook();
    // SAFETY: nginx passes its parser.
    if unsafe { configure(raw, |conf, _| report::add_variables(conf)) } { NGX_OK as _ } else { NGX_ERROR as _ }
}

unsafe extern "C" fn read_directive(
    raw: *mut ngx_conf_t,
    command: *mut ngx_command_t,
    location: *mut c_void,
) -> *mut c_char {
    // SAFETY: nginx passes one of our commands, and this level's configuration as `create` made it.
    let (directive, location) = unsafe { (&*(*command).post.cast::<Directive>(), &mut *location.cast()) };
    // SAFETY: nginx passes its parser.
    if unsafe { configure(raw, |conf, main| (directive.read)(conf, main, location)) } { CONF_OK } else { CONF_ERROR }
}

unsafe extern "C" fn init_main_conf(raw: *mut ngx_conf_t, _: *mut c_void) -> *mut c_char {
    // SAFETY: nginx passes its parser.
    if unsafe { configure(raw, |conf, main| main.resolve(conf)) } { CONF_OK } else { CONF_ERROR }
}

unsafe extern "C" fn merge_loc_conf(raw: *mut ngx_conf_t, parent: *mut c_void, child: *mut c_void) -> *mut c_char {
    // SAFETY: nginx passes the configurations of two different levels, as `create` made them.
    let (parent, child) = unsafe { (&*parent.cast::<LocationConf>(), &mut *child.cast::<LocationConf>()) };
    // SAFETY: nginx passes its parser, with the child's level as its context.
    if unsafe { configure(raw, |conf, main| child.merge(conf, main, parent)) } { CONF_OK } else { CONF_ERROR }
}

unsafe extern "C" fn postconfiguration(raw: *mut ngx_conf_t) -> ngx_int_t {
    let step = |conf: &Conf, main: &mut MainConf| {
        // Even without zones: should this reload fail, respawned workers still use the chain built here.
        headers::install_filter();
        conf.make_room_for_variables();
        Ok(main.hooks().try_for_each(|hook| conf.add_hook(hook))?)
    };
    // SAFETY: nginx passes its parser.
    if unsafe { configure(raw, step) } { NGX_OK as _ } else { NGX_ERROR as _ }
}

/// Runs in the master once the new configuration can no longer fail.
unsafe extern "C" fn init_module(cycle: *mut ngx_cycle_t) -> ngx_int_t {
    // SAFETY: nginx passes the new cycle, and frees the old one and its zones only afterwards.
    let (main, old_cycle, log) = unsafe { (main_conf(cycle), (*cycle).old_cycle, Log::from_raw((*cycle).log)) };
    // SAFETY: the new cycle is configured, and has no worker yet.
    unsafe { http_block(cycle).inspect(|http| phases::lead_access_phase(http)) };
    system::clock::start(None);
    // SAFETY: the old cycle is still whole.
    let old_zones: BTreeMap<_, _> = unsafe { shm::zones_of(old_cycle) }.map(|zone| (zone.name.0, zone)).collect();
    for zone in main.filter(|_| !is_config_test()).into_iter().flat_map(|main| &main.zones) {
        let previous = old_zones.get(zone.name.0).copied();
        guard(|| log, || zone.take_over(previous, log));
    }
    NGX_OK as _
}

unsafe extern "C" fn init_process(_: *mut ngx_cycle_t) -> ngx_int_t {
    // SAFETY: nginx sets it before it starts the process's modules.
    let serves_requests = unsafe { ngx_process } != NGX_PROCESS_HELPER as usize;
    if let Some(main) = running_conf().filter(|main| serves_requests && !main.zones.is_empty()) {
        events::start_ticking();
        guard(Log::main, || worker::tick(main));
    }
    NGX_OK as _
}
