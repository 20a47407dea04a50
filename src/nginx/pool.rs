//! Allocation from a request's pool, the only kind that local limits make.

use std::alloc::Layout;
use std::io::Write;
use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ptr::NonNull;
use std::{fmt, slice};

use nginx_sys::{NGX_ALIGNMENT, ngx_palloc, ngx_pool_t};

#[derive(Clone, Copy, Debug)]
pub struct NoMemory;

#[derive(Clone, Copy)]
pub struct Pool<'r>(*mut ngx_pool_t, PhantomData<&'r ngx_pool_t>);

impl<'r> Pool<'r> {
    /// # Safety
    ///
    /// `pool` must live for `'r`.
    #[inline]
    pub(super) unsafe fn from_raw(pool: *mut ngx_pool_t) -> Self {
        Self(pool, PhantomData)
    }

    /// What `ngx_palloc` does while a block has room, without the call.
    #[inline(always)]
    fn take_free(self, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the pool's blocks form a list, and in each the bytes from `last` to `end` are free.
        unsafe {
            let mut block = (*self.0).current;
            loop {
                let free = &raw mut (*block).d;
                let start = (*free).last.map_addr(|last| (last + NGX_ALIGNMENT - 1) & !(NGX_ALIGNMENT - 1));
                if start.addr() + size <= (*free).end.addr() {
                    (*free).last = start.add(size);
                    return Some(NonNull::new_unchecked(start));
                }
                block = NonNull::new((*free).next)?.as_ptr();
            }
        }
    }

    #[inline(always)]
    fn take_new(self, size: usize) -> Option<NonNull<u8>> {
        // SAFETY: the pool is valid.
        NonNull::new(unsafe { ngx_palloc(self.0, size) }.cast())
    }

    #[inline(always)]
    fn allocate<T>(self, len: usize) -> Result<&'r mut [MaybeUninit<T>], NoMemory> {
        const { assert!(align_of::<T>() <= NGX_ALIGNMENT) };
        let size = Layout::array::<T>(len).map_err(|_| NoMemory)?.size();
        let start = self.take_free(size).or_else(|| self.take_new(size)).ok_or(NoMemory)?;
        // SAFETY: the block is large enough, aligned for `T`, ours alone, and lives as long as the pool.
        Ok(unsafe { slice::from_raw_parts_mut(start.as_ptr().cast(), len) })
    }

    /// Moves `value` into the pool, where it is never dropped.
    #[inline(always)]
    pub fn keep<T>(self, value: T) -> Result<&'r mut T, NoMemory> {
        Ok(self.reserve()?.write(value))
    }

    /// Room for a value that is never dropped.
    #[inline(always)]
    pub fn reserve<T>(self) -> Result<&'r mut MaybeUninit<T>, NoMemory> {
        Ok(&mut self.allocate(1)?[0])
    }

    /// Room for two, in one allocation.
    #[inline(always)]
    pub fn reserve_pair<A: 'r, B: 'r>(self) -> Result<(&'r mut MaybeUninit<A>, &'r mut MaybeUninit<B>), NoMemory> {
        // SAFETY: neither half needs to be initialised.
        let (first, second) = unsafe { self.reserve::<(MaybeUninit<A>, MaybeUninit<B>)>()?.assume_init_mut() };
        Ok((first, second))
    }

    /// An empty list with room for `capacity` items, which are never dropped.
    #[inline]
    pub fn list<T>(self, capacity: usize) -> Result<PoolVec<'r, T>, NoMemory> {
        Ok(PoolVec { pool: self, items: self.allocate(capacity)?, len: 0 })
    }

    #[inline]
    pub fn copy(self, bytes: &[u8]) -> Result<&'r [u8], NoMemory> {
        let mut copy = self.list(bytes.len())?;
        copy.write_all(bytes).map_err(|_| NoMemory)?;
        Ok(copy.into_slice())
    }

    pub fn format(self, text: impl fmt::Display) -> Result<&'r [u8], NoMemory> {
        let mut bytes = self.list(48)?;
        write!(bytes, "{text}").map_err(|_| NoMemory)?;
        Ok(bytes.into_slice())
    }
}

/// A list that grows within a pool.
pub struct PoolVec<'r, T> {
    pool: Pool<'r>,
    items: &'r mut [MaybeUninit<T>],
    /// The items before this one are initialised.
    len: usize,
}

impl<'r, T> PoolVec<'r, T> {
    #[inline(always)]
    pub fn push(&mut self, item: T) -> Result<(), NoMemory> {
        self.push_with(|| item).map(drop)
    }

    /// Makes the item in its place, which spares a large one a copy.
    #[inline(always)]
    pub fn push_with(&mut self, make: impl FnOnce() -> T) -> Result<&mut T, NoMemory> {
        if self.len >= self.items.len() {
            self.grow(1)?;
        }
        let item = self.items[self.len].write(make());
        self.len += 1;
        Ok(item)
    }

    #[inline]
    pub fn last(&self) -> Option<&T> {
        // SAFETY: the first `len` items are initialised.
        unsafe { slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }.last()
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        let larger = self.pool.allocate(self.len.saturating_add(more).saturating_mul(2))?;
        larger[..self.len].swap_with_slice(&mut mem::take(&mut self.items)[..self.len]);
        self.items = larger;
        Ok(())
    }

    #[inline]
    pub fn into_slice(self) -> &'r mut [T] {
        // SAFETY: the first `len` items are initialised.
        unsafe { slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}

impl Write for PoolVec<'_, u8> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if bytes.len() > self.items.len() - self.len {
            self.grow(bytes.len()).map_err(|_| std::io::ErrorKind::OutOfMemory)?;
        }
        for (place, byte) in self.items[self.len..].iter_mut().zip(bytes) {
            place.write(*byte);
        }
        self.len += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
