//! The tests of a crate outside the workspace, which `scripts/test-library.sh` builds with no compiler flag.
#![cfg(test)]

#[path = "../suite/released.rs"]
mod released;
#[path = "../suite/throttle.rs"]
mod throttle;

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
const _: () = assert!(!limit_traffic_core::internal::SWAP_IS_INLINE, "the workspace's compiler flag has leaked in");

/// The script runs this in a build that cannot find the swap.
#[test]
#[ignore]
fn without_a_lock_free_swap_there_is_no_table() {
    use limit_traffic_core::{Table, Throttle, internal::Digests};

    for error in [Table::new(4096, 1).err(), Throttle::new(100).err(), Digests::new(100).err()] {
        assert_eq!(error.map(|error| error.kind()), Some(std::io::ErrorKind::Unsupported));
    }
}
