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

/// Where a block starts, and the mapping that it lies in.
type Block = (NonNull<u8>, Arc<Mapping>);

/// `bytes` of zeroes, aligned for any type whose size divides that number.
pub(super) fn allocate(bytes: usize) -> io::Result<Block> {
    let block_size = bytes.max(1).checked_next_multiple_of(LINE).ok_or(io::ErrorKind::OutOfMemory)?;
    // Waiting could last for ever in a child that was forked while another thread held the lock.
    let Ok(mut pool) = POOL.try_lock() else { return Mapping::with_first_block(block_size, 1) };
    allocate_from(pool.entry(block_size).or_default(), block_size)
}

fn allocate_from(mappings: &mut Vec<Weak<Mapping>>, block_size: usize) -> io::Result<Block> {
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
    fn with_first_block(block_size: usize, blocks: usize) -> io::Result<Block> {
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
    fn take_block(self: Arc<Self>) -> Option<Block> {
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::atomic::AtomicU64;

    use super::*;
    use crate::memory::Shared;

    #[test]
    fn blocks_are_zeroed_and_apart_even_after_others_are_dropped() {
        for len in [1, 17, 512, 5000] {
            let mut kept = Vec::new();
            for number in 1..300 {
                let block = Shared::<AtomicU64>::zeroed(len).unwrap();
                assert!(block.iter().all(|word| word.swap(number, Relaxed) == 0));
                kept.extend((number % 3 == 0).then_some((number, block)));
            }
            assert!(kept.iter().all(|(number, block)| block.iter().all(|word| word.load(Relaxed) == *number)));
        }
    }

    #[test]
    fn many_blocks_share_few_mappings_which_go_with_them() {
        let mut pool = Vec::new();
        let blocks: Vec<_> = (0..5000).map(|_| allocate_from(&mut pool, 1 << 20).unwrap().1).collect();
        let mappings: BTreeSet<_> = blocks.iter().map(Arc::as_ptr).collect();
        assert!(mappings.len() < 400, "{} mappings", mappings.len());
        let watched: Vec<_> = blocks.iter().map(Arc::downgrade).collect();
        drop(blocks);
        assert!(watched.iter().all(|mapping| mapping.strong_count() == 0));
    }

    #[test]
    fn a_child_and_its_parent_never_take_the_same_block() {
        let (_, mapping) = Mapping::with_first_block(LINE, 3).unwrap();
        // SAFETY: the child only changes atomics, and leaves without returning into the test harness.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(Arc::clone(&mapping).take_block().is_none().into()),
                child => assert_eq!(libc::waitpid(child, std::ptr::null_mut(), 0), child),
            }
        }
        assert!(Arc::clone(&mapping).take_block().is_some());
        assert!(mapping.take_block().is_none());
    }
}
