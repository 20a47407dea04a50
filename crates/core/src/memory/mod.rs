//! Arrays of atomics in memory that several processes map.

#[cfg(not(loom))]
mod pool;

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
    /// Allocates `len` zeroed items that forked children share. A page costs memory once it is touched.
    #[cfg(not(loom))]
    pub fn zeroed(len: usize) -> io::Result<Self> {
        const { assert!(align_of::<T>() <= 4096, "a mapping is aligned only to a page") };
        let bytes = len.max(1).checked_mul(size_of::<T>()).ok_or(io::ErrorKind::OutOfMemory)?;
        let (start, mapping) = pool::allocate(bytes)?;
        // SAFETY: the block is aligned, large enough, handed out only here, and lives as long as the result.
        Ok(unsafe { Self::from_raw(start, len, mapping) })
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
