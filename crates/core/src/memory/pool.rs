//! Shared anonymous mappings, each cut into blocks of one size. Linux allows a process 65,530 mappings.
//!
//! A block is never handed out twice, since a forked process may use it long after this one has dropped
//! it. A mapping goes when its last block does. Blocks of one size mostly serve one purpose and go
//! together, so a block that lasts keeps few dead ones in memory.

use std::collections::BTreeMap;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

/// No two blocks share a cache line, or the neighbouring one that a processor fetches with it.
const LINE: usize = 128;
/// Small blocks always share a mapping of about this size.
const SMALL_MAPPING: usize = 16 * 1024;
/// Larger ones have their own until there are many. Then a new mapping has one block for so many mappings.
const MAPPINGS_PER_BLOCK: usize = 8;

/// The mappings of each block size, oldest first.
static POOL: Mutex<BTreeMap<usize, Vec<Weak<Mapping>>>> = Mutex::new(BTreeMap::new());

/// `bytes` of zeroes, aligned for any type whose size divides that number, and the mapping that they lie in.
pub(super) fn allocate(bytes: usize) -> io::Result<(NonNull<u8>, Arc<Mapping>)> {
    let block_size = bytes.max(1).checked_next_multiple_of(LINE).ok_or(io::ErrorKind::OutOfMemory)?;
    // Waiting could last for ever in a child that was forked while another thread held the lock.
    let Ok(mut pool) = POOL.try_lock() else { return Mapping::with_first_block(block_size, 1) };
    let mappings = pool.entry(block_size).or_default();
    mappings.retain(|mapping| mapping.strong_count() > 0);
    if let Some(block) = mappings.last().and_then(Weak::upgrade).and_then(Mapping::take_block) {
        return Ok(block);
    }
    let blocks = (SMALL_MAPPING / block_size).max(mappings.len() / MAPPINGS_PER_BLOCK).max(1);
    let (start, mapping) = Mapping::with_first_block(block_size, blocks)?;
    mappings.push(Arc::downgrade(&mapping));
    Ok((start, mapping))
}

/// Blocks, and after them a count of those taken, which is shared so that forks never take the same one.
pub(super) struct Mapping {
    start: NonNull<u8>,
    block_size: usize,
    blocks: usize,
}

// SAFETY: the pointer is used only to reach an atomic and to unmap, which any thread may do.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// `memmap2`'s anonymous maps are private, so a fork would not share them.
    fn with_first_block(block_size: usize, blocks: usize) -> io::Result<(NonNull<u8>, Arc<Self>)> {
        let bytes = block_size.checked_mul(blocks).and_then(|bytes| bytes.checked_add(LINE));
        let bytes = bytes.ok_or(io::ErrorKind::OutOfMemory)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice touches no existing memory.
        let mapped = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
        match NonNull::new(mapped.cast()) {
            Some(start) if mapped != libc::MAP_FAILED => Ok((start, Arc::new(Self { start, block_size, blocks }))),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// A block after the first.
    fn take_block(self: Arc<Self>) -> Option<(NonNull<u8>, Arc<Self>)> {
        // Counting would cost a lone block a page of memory.
        if self.blocks == 1 {
            return None;
        }
        // SAFETY: the mapping has an aligned line after its blocks, which is used only as this atomic.
        let taken = unsafe { self.start.add(self.blocks * self.block_size).cast::<AtomicUsize>().as_ref() };
        let index = taken.fetch_add(1, Relaxed) + 1;
        // SAFETY: a block with such an index lies within the mapping.
        (index < self.blocks).then(|| (unsafe { self.start.add(index * self.block_size) }, self))
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped, and the last view of it is gone.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.blocks * self.block_size + LINE) };
    }
}
