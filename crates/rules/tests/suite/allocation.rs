//! What runs for each request leaves the heap alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::support::*;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn matching_and_resolving_allocate_nothing() {
    let when = r#"[{"agent": "py*"}, {"tier": "free", "ip": "192.0.2.0/24"}]"#;
    let rules = rules(&repeated(3000, |n| format!(r#"{{"name": "r{n}", "group": "g{}", "when": {when}}}"#, n % 7)));
    let mut matches = Vec::with_capacity(6000);

    let before = ALLOCATIONS.get();
    rules.matches(&[b"", b"free", b"python", b"::ffff:192.0.2.1"], |found| matches.push(found));
    let (found, winners, named) = (matches.len(), rules.resolve(&mut matches).len(), rules.find("r9"));
    assert_eq!(ALLOCATIONS.get(), before);
    assert!(before > 0, "allocations are counted");
    assert_eq!((found, winners, named), (6000, 7, Some(9)));
}
