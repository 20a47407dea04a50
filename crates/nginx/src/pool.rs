//! Allocation from a request's pool.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice;

use allocator_api2::alloc::{AllocError, Allocator};
use nginx_sys::{NGX_ALIGNMENT, ngx_pool_t};

use crate::error::NoMemory;

/// An allocator whose memory lasts for `'r`, and is then freed all at once.
#[derive(Clone, Copy)]
pub struct Pool<'r>(NonNull<ngx_pool_t>, PhantomData<&'r ngx_pool_t>);

impl<'r> Pool<'r> {
    /// # Safety
    ///
    /// `pool` must live for `'r`.
    #[inline]
    pub(crate) unsafe fn from_raw(pool: NonNull<ngx_pool_t>) -> Self {
        Self(pool, PhantomData)
    }

    #[inline]
    pub(crate) fn as_ptr(self) -> *mut ngx_pool_t {
        self.0.as_ptr()
    }

    /// What `ngx_palloc` does while a block has room, without the call.
    #[inline(always)]
    fn take_free(self, layout: Layout) -> Option<NonNull<u8>> {
        const { assert!(usize::BITS == 64, "an address plus a size could overflow") };
        if layout.align() > NGX_ALIGNMENT {
            return None;
        }
        // SAFETY: the pool's blocks form a list, and in each the bytes from `last` to `end` are free.
        unsafe {
            let mut block = (*self.as_ptr()).current;
            loop {
                let free = &raw mut (*block).d;
                let start = (*free).last.map_addr(|last| (last + NGX_ALIGNMENT - 1) & !(NGX_ALIGNMENT - 1));
                if start.addr() + layout.size() <= (*free).end.addr() {
                    (*free).last = start.add(layout.size());
                    return Some(NonNull::new_unchecked(start));
                }
                block = NonNull::new((*free).next)?.as_ptr();
            }
        }
    }

    #[cold]
    fn take_new(self, layout: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the pool is valid.
        let pool = unsafe { ngx::core::Pool::from_ngx_pool(self.as_ptr()) };
        Allocator::allocate(&pool, layout).ok().map(NonNull::cast)
    }

    #[inline]
    fn take(self, layout: Layout) -> Result<NonNull<u8>, NoMemory> {
        self.take_free(layout).or_else(|| self.take_new(layout)).ok_or(NoMemory)
    }

    /// Room for a `T`.
    #[inline]
    pub(crate) fn reserve<T>(self) -> Result<*mut T, NoMemory> {
        Ok(self.take(Layout::new::<T>())?.as_ptr().cast())
    }

    pub(crate) fn zeroes(self, length: usize) -> Result<&'r mut [u8], NoMemory> {
        let place = self.take(Layout::array::<u8>(length).map_err(|_| NoMemory)?)?.as_ptr();
        // SAFETY: the place has that many bytes, is ours alone, and lives as long as the pool.
        unsafe {
            place.write_bytes(0, length);
            Ok(slice::from_raw_parts_mut(place, length))
        }
    }

    /// Copies `bytes` into the pool.
    #[inline]
    pub fn copy(self, bytes: &[u8]) -> Result<&'r [u8], NoMemory> {
        let place = self.take(Layout::for_value(bytes))?.as_ptr();
        // SAFETY: the place fits the bytes, is ours alone, and lives as long as the pool.
        unsafe {
            place.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(slice::from_raw_parts(place, bytes.len()))
        }
    }
}

// SAFETY: a block fits its layout, and stays valid for `'r`, which no copy of the pool outlives.
unsafe impl Allocator for Pool<'_> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let start = self.take(layout).map_err(|NoMemory| AllocError)?;
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    #[inline]
    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
}
