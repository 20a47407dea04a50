//! The one place atomics are imported from, so that loom checks the code that ships.

#[cfg(not(loom))]
pub(crate) use {portable_atomic::AtomicU128, std::sync::atomic::AtomicU64};

#[cfg(not(loom))]
const _: () = assert!(
    AtomicU128::is_always_lock_free(),
    "a lock-free 128-bit compare-and-swap is required: on x86-64, build with -Ctarget-feature=+cmpxchg16b"
);

#[cfg(loom)]
pub(crate) use {loom::sync::atomic::AtomicU64, model::AtomicU128};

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

    /// loom has no 128-bit atomic. Slots are only used with `SeqCst`, which a mutex models.
    #[derive(Default)]
    pub(crate) struct AtomicU128(Mutex<u128>);

    impl AtomicU128 {
        pub(crate) fn load(&self, _: Ordering) -> u128 {
            *self.0.lock().unwrap()
        }

        pub(crate) fn compare_exchange(&self, old: u128, new: u128, _: Ordering, _: Ordering) -> Result<u128, u128> {
            let mut value = self.0.lock().unwrap();
            if *value == old { Ok(std::mem::replace(&mut *value, new)) } else { Err(*value) }
        }
    }
}
