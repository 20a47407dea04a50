//! Arrays of atomics in memory that several processes map.

use std::io;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

use crate::sync::AtomicU64;

/// A type that may live in shared memory.
///
/// # Safety
///
/// It must consist of atomics alone, so that every bit pattern is valid and others may write it.
pub unsafe trait Atomics: Default + Send + Sync + 'static {}

// SAFETY: it is an atomic.
unsafe impl Atomics for AtomicU64 {}

/// A slice in shared memory, which stays mapped while any clone lives.
pub struct Shared<T> {
    items: NonNull<[T]>,
    _mapping: Arc<dyn Send + Sync>,
}

// SAFETY: only shared references to `T`, which is `Sync`, are handed out.
unsafe impl<T: Atomics> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Atomics> Sync for Shared<T> {}

impl<T: Atomics> Shared<T> {
    /// Maps `len` zeroed items that forked children share. A page costs memory once it is touched.
    #[cfg(not(loom))]
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let bytes = len.checked_mul(size_of::<T>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mapping = Anonymous::map(bytes.max(1))?;
        // SAFETY: the mapping is page-aligned, large enough, and lives as long as the result.
        Ok(unsafe { Self::from_raw(mapping.start, len, Arc::new(mapping)) })
    }

    /// loom's atomics are not plain memory, so they are built one by one.
    #[cfg(loom)]
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let items: Arc<Vec<T>> = Arc::new((0..len).map(|_| T::default()).collect());
        Ok(Self { items: NonNull::from(items.as_slice()), _mapping: items })
    }

    /// Views `len` items at `start`.
    ///
    /// # Safety
    ///
    /// The range must be aligned for `T`, be accessed only through atomics, and stay mapped for
    /// reading and writing whenever the result is used; `mapping` is kept alive to that end.
    pub unsafe fn from_raw(start: NonNull<u8>, len: usize, mapping: Arc<dyn Send + Sync>) -> Self {
        Self { items: NonNull::slice_from_raw_parts(start.cast(), len), _mapping: mapping }
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self { items: self.items, _mapping: Arc::clone(&self._mapping) }
    }
}

impl<T> Deref for Shared<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: both constructors make sure that the range is a valid, mapped `[T]`.
        unsafe { self.items.as_ref() }
    }
}

#[cfg(not(loom))]
struct Anonymous {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: the pointer is used only to unmap, which any thread may do.
#[cfg(not(loom))]
unsafe impl Send for Anonymous {}
// SAFETY: a shared reference allows nothing.
#[cfg(not(loom))]
unsafe impl Sync for Anonymous {}

#[cfg(not(loom))]
impl Anonymous {
    /// `memmap2`'s anonymous maps are private, so a fork would not share them.
    fn map(bytes: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice touches no existing memory.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        match NonNull::new(start.cast()) {
            Some(mapped) if start != libc::MAP_FAILED => Ok(Self { start: mapped, bytes }),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(loom))]
impl Drop for Anonymous {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` returned, and the last view of it is gone.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}
