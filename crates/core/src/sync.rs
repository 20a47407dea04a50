//! The one place atomics are imported from, so that loom checks the code that ships.

use std::io;

#[cfg(not(loom))]
pub(crate) use {portable_atomic::AtomicU128, std::sync::atomic::AtomicU64};

#[cfg(loom)]
pub(crate) use {loom::sync::atomic::AtomicU64, model::AtomicU128};

/// Whether the build assumes the 128-bit swap. If not, each swap is a call that was chosen at run time.
pub const SWAP_IS_INLINE: bool = AtomicU128::is_always_lock_free();

/// Fails unless the processor has a 128-bit swap. The locks that would replace it are local to a process,
/// so whatever keeps an `AtomicU128` in shared memory must call this first.
pub(crate) fn require_lock_free_swap() -> io::Result<()> {
    if AtomicU128::is_lock_free() {
        return Ok(());
    }
    Err(io::Error::new(io::ErrorKind::Unsupported, "a table needs a lock-free 128-bit compare-and-swap"))
}

/// Starts loading the cache line that holds `target`.
#[inline(always)]
pub(crate) fn prefetch<T>(target: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(target).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = target;
}

/// The top 32 bits of `target`, as a `SeqCst` load of all of it would give them.
#[inline(always)]
pub(crate) fn load_top(target: &AtomicU128) -> u32 {
    #[cfg(all(target_arch = "x86_64", not(loom)))]
    // SAFETY: the four bytes lie within `target`. Rust's atomics may not mix sizes, but the processor's
    // may: an aligned load is atomic, and is `SeqCst` since every write is a locked instruction.
    unsafe {
        let top;
        std::arch::asm!(
            "mov {top:e}, dword ptr [{target} + 12]",
            target = in(reg) target.as_ptr(),
            top = lateout(reg) top,
            options(nostack, preserves_flags, readonly),
        );
        top
    }
    #[cfg(not(all(target_arch = "x86_64", not(loom))))]
    return (target.load(std::sync::atomic::Ordering::SeqCst) >> 96) as u32;
}

#[cfg(loom)]
mod model {
    use loom::sync::Mutex;
    use std::sync::atomic::Ordering;

    /// loom has no 128-bit atomic. A table's cells are only used with `SeqCst`, which a mutex models.
    #[derive(Default)]
    pub(crate) struct AtomicU128(Mutex<u128>);

    impl AtomicU128 {
        pub(crate) const fn is_always_lock_free() -> bool {
            true
        }

        pub(crate) fn is_lock_free() -> bool {
            true
        }

        pub(crate) fn load(&self, _: Ordering) -> u128 {
            *self.0.lock().unwrap()
        }

        pub(crate) fn compare_exchange(&self, old: u128, new: u128, _: Ordering, _: Ordering) -> Result<u128, u128> {
            let mut value = self.0.lock().unwrap();
            if *value == old { Ok(std::mem::replace(&mut *value, new)) } else { Err(*value) }
        }
    }
}
