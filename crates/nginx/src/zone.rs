//! nginx's shared memory zones.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use nginx_sys::{
    ngx_cycle, ngx_int_t, ngx_pagesize, ngx_shared_memory_add, ngx_shm_zone_t, ngx_slab_alloc, ngx_slab_pool_t,
};

use crate::conf::Parser;
use crate::error::ConfError;
use crate::event_loop::EventLoop;
use crate::guard::guard_configuration;
use crate::log::Log;
use crate::module::{Module, ZoneMemory};
use crate::raw::{ERROR, OK};

/// The number of variants that [`Parser::add_zone`] tells apart.
pub const ZONE_VARIANTS: usize = 4;

/// nginx reuses a zone's memory only under the same tag, which is an address.
static TAGS: [u8; ZONE_VARIANTS] = [0; ZONE_VARIANTS];

/// What [`Module::init_zone`] is to be told.
struct Declaration<M: Module> {
    main: *const M::MainConf,
    index: usize,
}

impl<M: Module> Parser<'_, M> {
    /// The size of the smallest zone, as in stock.
    pub fn smallest_zone(self) -> usize {
        // SAFETY: nginx sets it before it loads any module.
        8 * unsafe { ngx_pagesize }
    }

    /// Has nginx map shared memory, and call [`Module::init_zone`] with it and `index`. A reload reuses the memory of
    /// a zone with the same name, size and variant.
    ///
    /// # Panics
    ///
    /// If `variant` is not below [`ZONE_VARIANTS`].
    pub fn add_zone(self, name: &[u8], size: usize, variant: usize, index: usize) -> Result<(), ConfError> {
        let reject = |why| Err(ConfError::Message(format!("zone \"{}\" {why}", String::from_utf8_lossy(name))));
        // nginx would lay out its slab beyond the end of such a zone.
        if size < self.smallest_zone() {
            return reject("is too small");
        }
        let (mut kept_name, tag) = (self.keep_text(name)?, ptr::from_ref(&TAGS[variant]).cast_mut().cast());
        let declaration = self.keep(Declaration::<M> { main: &self.cycle().main, index })?;
        // SAFETY: the name lives as long as the configuration.
        let zone = unsafe { ngx_shared_memory_add(self.0, &raw mut kept_name, size, tag).as_mut() };
        let zone = zone.ok_or(ConfError::Logged)?;
        if zone.init.is_some() {
            return reject("is already declared");
        }
        zone.init = Some(init_zone::<M>);
        zone.data = declaration.cast();
        Ok(())
    }
}

unsafe extern "C" fn init_zone<M: Module>(zone: *mut ngx_shm_zone_t, _: *mut c_void) -> ngx_int_t {
    // SAFETY: nginx passes, on its thread, the mapped zone that `add_zone` set up. The declaration and the main
    // configuration live as long as that. The current cycle is still the old one.
    let (event_loop, log, main, index, memory) = unsafe {
        let (event_loop, declaration) = (EventLoop::assume(), &*(*zone).data.cast::<Declaration<M>>());
        let log = Log::from_raw(event_loop.0, (*ngx_cycle).log);
        (event_loop, log, &*declaration.main, declaration.index, take_memory((*zone).shm.addr.cast()))
    };
    let init = || M::init_zone(event_loop, main, index, memory.ok_or(ConfError::Logged)?);
    guard_configuration(log, init).map_or(ERROR, |()| OK)
}

/// Takes all of the slab's pages in one piece, or finds them again after a reload. nginx logs a failure.
///
/// # Safety
///
/// `slab` must be an initialised slab that only this function allocates from.
unsafe fn take_memory(slab: *mut ngx_slab_pool_t) -> Option<ZoneMemory> {
    // SAFETY: the slab has as many pages as it has entries from `pages` to `last`.
    unsafe {
        let size = (*slab).last.offset_from_unsigned((*slab).pages) * ngx_pagesize;
        let is_reused = !(*slab).data.is_null();
        if !is_reused {
            (*slab).data = ngx_slab_alloc(slab, size);
        }
        let start = NonNull::new((*slab).data.cast::<u8>())?;
        // New memory is zeroed, except by an nginx built with NGX_DEBUG_MALLOC.
        if !is_reused && start.read() != 0 {
            start.write_bytes(0, size);
        }
        // Where the kernel allows it, huge pages spare a large zone most of its TLB misses.
        libc::madvise(start.as_ptr().cast(), size, libc::MADV_HUGEPAGE);
        Some(ZoneMemory { memory: NonNull::slice_from_raw_parts(start, size), is_reused })
    }
}
