//! Memory that lasts as long as a request. Nothing in it is ever dropped.

use std::mem::MaybeUninit;
use std::{fmt, io};

use allocator_api2::alloc::Allocator;
use allocator_api2::boxed::Box;
use allocator_api2::vec::Vec;

/// An allocation has failed.
#[derive(Clone, Copy, Debug)]
pub struct NoMemory;

/// Any allocator whose memory lasts for `'r`. Running out is an error, and never ends the process.
pub trait Arena<'r>: Allocator + Copy + 'r {
    /// Room for a value.
    fn reserve<T>(self) -> Result<&'r mut MaybeUninit<T>, NoMemory> {
        Box::<T, Self>::try_new_uninit_in(self).map(Box::leak).map_err(|_| NoMemory)
    }

    /// Moves `value` in.
    fn keep<T>(self, value: T) -> Result<&'r mut T, NoMemory> {
        Ok(self.reserve()?.write(value))
    }

    /// An empty list with room for `capacity` items.
    fn list<T>(self, capacity: usize) -> Result<List<T, Self>, NoMemory> {
        let mut items = Vec::new_in(self);
        items.try_reserve_exact(capacity).map_err(|_| NoMemory)?;
        Ok(List(items))
    }

    /// A copy of `bytes`.
    fn copy(self, bytes: &[u8]) -> Result<&'r [u8], NoMemory> {
        let mut copy = self.list(bytes.len())?;
        copy.0.extend_from_slice(bytes);
        Ok(copy.into_slice())
    }

    /// The bytes that `text` is displayed as.
    fn format(self, text: impl fmt::Display) -> Result<&'r [u8], NoMemory> {
        let mut bytes = self.list(48)?;
        io::Write::write_fmt(&mut bytes, format_args!("{text}")).map_err(|_| NoMemory)?;
        Ok(bytes.into_slice())
    }
}

impl<'r, A: Allocator + Copy + 'r> Arena<'r> for A {}

/// A list that grows within an arena.
pub struct List<T, A: Allocator>(Vec<T, A>);

impl<T, A: Allocator> List<T, A> {
    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), NoMemory> {
        if self.0.len() == self.0.capacity() {
            self.grow()?;
        }
        self.0.push_within_capacity(item).map_err(|_| NoMemory)
    }

    #[cold]
    fn grow(&mut self) -> Result<(), NoMemory> {
        self.0.try_reserve(1).map_err(|_| NoMemory)
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        &mut self.0
    }

    pub fn into_slice<'r>(self) -> &'r mut [T]
    where
        A: 'r,
    {
        self.0.leak()
    }
}

impl<A: Allocator> io::Write for List<u8, A> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len()).map_err(|_| io::ErrorKind::OutOfMemory)?;
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
