//! nginx's shared memory zones.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use limit_traffic_core::Table;
use nginx_sys::{
    NGX_ERROR, NGX_OK, ngx_cycle, ngx_cycle_t, ngx_int_t, ngx_pagesize, ngx_shared_memory_add, ngx_shm_zone_t,
    ngx_slab_alloc, ngx_slab_pool_t,
};

use super::guard::guard;
use super::{Conf, Level, Log, list_items, string};
use crate::config::ConfigError;
use crate::zone::Zone;

/// nginx reuses a zone's memory only under the same tag, which is an address. A zone that gains or
/// loses its state file or its store changes its tag, so that it never meets counts from before.
static TAGS: [u8; 4] = [0; 4];

fn tag(zone: &Zone) -> *mut c_void {
    let index = usize::from(zone.options.state_file.is_some()) + 2 * usize::from(zone.options.store.is_some());
    ptr::from_ref(&TAGS[index]).cast_mut().cast()
}

/// A zone's memory, less the slab header that the master expects at its start.
pub struct ZoneMemory {
    memory: NonNull<[u8]>,
    /// The configuration before this one used the same memory.
    pub is_reused: bool,
}

impl ZoneMemory {
    pub fn into_table(self, secret: u128) -> Option<Table> {
        // SAFETY: the memory is whole pages, is used as nothing else, and nginx keeps it mapped as
        // long as a configuration names it.
        unsafe { Table::in_memory(self.memory, Arc::new(()), secret) }
    }
}

impl Conf {
    /// The size of the smallest zone, as in stock.
    pub fn smallest_zone(&self) -> usize {
        // SAFETY: nginx sets it before it loads any module.
        8 * unsafe { ngx_pagesize }
    }

    /// Has nginx map memory for `zone`, and call [`Zone::open`] with it.
    pub fn add_zone(&self, zone: &'static Zone) -> Result<(), ConfigError> {
        let (mut name, tag) = (string(zone.name.0), tag(zone));
        // SAFETY: the name lives as long as the configuration.
        let shared = unsafe { ngx_shared_memory_add(self.0, &raw mut name, zone.size, tag).as_mut() };
        let shared = shared.ok_or(ConfigError::Logged)?;
        shared.init = Some(init_zone);
        shared.data = ptr::from_ref(zone).cast_mut().cast();
        Ok(())
    }
}

/// The zones of this module in `cycle`.
///
/// # Safety
///
/// The cycle must outlive the result.
pub(super) unsafe fn zones_of<'a>(cycle: *const ngx_cycle_t) -> impl Iterator<Item = &'a Zone> {
    // SAFETY: `shared_memory` is a list of zones, and the data of one with our tag is a `Zone`.
    unsafe {
        list_items::<ngx_shm_zone_t>(&raw const (*cycle).shared_memory)
            .filter(|zone| TAGS.as_ptr_range().contains(&(**zone).tag.cast_const().cast()))
            .map(|zone| &*(*zone).data.cast())
    }
}

unsafe extern "C" fn init_zone(shared: *mut ngx_shm_zone_t, reused: *mut c_void) -> ngx_int_t {
    // SAFETY: nginx passes the mapped zone that `add_zone` set up, and the data of the one whose memory it
    // reuses, if any. The current cycle is still the old one.
    let (zone, memory, previous, log) = unsafe {
        let zone = &*(*shared).data.cast::<Zone>();
        let previous = reused.cast::<Zone>().as_ref().or_else(|| zones_of(ngx_cycle).find(|old| old.name == zone.name));
        (zone, take_memory((*shared).shm.addr.cast()), previous, Log::from_raw((*ngx_cycle).log))
    };
    match guard(|| log, || zone.open(memory.ok_or(ConfigError::NoMemory)?, previous)) {
        Some(Ok(())) => return NGX_OK as _,
        Some(Err(error)) => log.write(Level::Emergency, error.at(&zone.position)),
        None => {}
    }
    NGX_ERROR as _
}

/// Takes all of the slab's pages in one piece, or finds them again after a reload.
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
