//! What the module keeps for one configuration, and the ways to it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;
use std::{ptr, slice};

use nginx_sys::{ngx_cycle_t, ngx_http_conf_ctx_t, ngx_http_request_t, ngx_int_t};

use crate::conf::{Conf, Parser};
use crate::module::{Module, module_index};
use crate::request::Request;

/// Says which requests may read a configuration's variables. It holds the array of main configurations that those
/// requests point at, or null while none may: after the configuration is freed, and within [`Self::forbid_during`].
#[derive(Clone, Default)]
pub struct ReadPermit(Rc<Cell<*mut *mut c_void>>);

impl ReadPermit {
    /// Panics unless `request` may read the variables.
    #[inline]
    pub fn check<M>(&self, request: Request<'_, M>) {
        // SAFETY: the request is valid.
        if self.0.get() != unsafe { (*request.0).main_conf } || request.is_freed() {
            refuse();
        }
    }

    /// Panics unless what points at this array may read them.
    pub fn check_configuration(&self, main_conf: *mut *mut c_void) {
        if self.0.get() != main_conf {
            refuse();
        }
    }

    /// Lets what points at this array read them, or with null nothing.
    pub fn grant(&self, main_conf: *mut *mut c_void) {
        self.0.set(main_conf);
    }

    /// Lets no request read them while `step` runs.
    #[inline]
    pub fn forbid_during<T>(&self, step: impl FnOnce() -> T) -> T {
        let requests = self.0.replace(ptr::null_mut());
        let result = step();
        self.0.set(requests);
        result
    }
}

#[cold]
fn refuse() -> ! {
    panic!("a variable was read within another, after its request had ended, or in another configuration");
}

pub type Handler = unsafe extern "C" fn(*mut ngx_http_request_t) -> ngx_int_t;

/// The module's entry among a configuration's core modules. Its entry in `http` points at the same.
pub struct Cycle<M: Module> {
    pub main: M::MainConf,
    pub permit: ReadPermit,
    /// The access phase's handlers as they were added, the last to run first. A generic function need not have the same
    /// address each time that it is named.
    pub access_handlers: RefCell<Vec<Handler>>,
}

impl<M: Module> Cycle<M> {
    pub fn new() -> Self {
        Self { main: M::MainConf::default(), permit: ReadPermit::default(), access_handlers: RefCell::default() }
    }

    /// `None` if the configuration does not load the module.
    ///
    /// # Safety
    ///
    /// `cycle` must live for `'a`.
    pub unsafe fn of<'a>(cycle: *const ngx_cycle_t) -> Option<&'a Self> {
        // SAFETY: the module's entry is a `Cycle`, which is only ever shared. It is read only at an index that is ours.
        unsafe {
            let (core, modules) = (M::core_definition(), slice::from_raw_parts((*cycle).modules, (*cycle).modules_n));
            let is_loaded = modules.iter().any(|module| module.cast_const() == core);
            is_loaded.then(|| (*(*cycle).conf_ctx.add((*core).index)).cast::<Self>().as_ref())?
        }
    }
}

impl<M: Module> Drop for Cycle<M> {
    fn drop(&mut self) {
        // A later configuration may get the same address.
        self.permit.0.set(ptr::null_mut());
    }
}

impl<'c, M: Module> Parser<'c, M> {
    pub(crate) fn cycle(self) -> &'c Cycle<M> {
        // SAFETY: the module makes its entry when it is loaded, and the configuration outlives `'c`.
        unsafe { Cycle::of((*self.0).cycle).unwrap_unchecked() }
    }
}

impl<M: Module> Conf<'_, M> {
    /// Lets the requests of this configuration read its variables.
    pub(crate) fn permit_reading(self) {
        // SAFETY: within `http` this is the type of the parser's context. All levels share the one array.
        self.parser().cycle().permit.grant(unsafe { (*(*self.0).ctx.cast::<ngx_http_conf_ctx_t>()).main_conf });
    }
}

impl<'r, M: Module> Request<'r, M> {
    #[inline]
    pub(crate) fn cycle(self) -> &'r Cycle<M> {
        // SAFETY: the module's entry is a `Cycle`, and a configuration outlives its requests.
        unsafe { &*(*(*self.0).main_conf.add(module_index::<M>())).cast() }
    }

    /// What the module keeps for the request's configuration.
    #[inline]
    pub fn main_conf(self) -> &'r M::MainConf {
        &self.cycle().main
    }

    /// What the module keeps for the level at which the request is now.
    #[inline]
    pub fn location(self) -> &'r M::LocationConf {
        // SAFETY: the module's entry is what it made for this level, and a configuration outlives its requests.
        unsafe { &*(*(*self.0).loc_conf.add(module_index::<M>())).cast() }
    }
}
