//! The set of banned keys' digests.

use std::cell::RefCell;
use std::collections::HashSet;

use limit_traffic_core::internal::Digests;
use limit_traffic_core::{Key, RecordTag};

fn key_of(digest: u128) -> Key {
    Key::from_bits(RecordTag::named("test").with(digest as u64).bits())
}

fn all(set: &Digests) -> Vec<u128> {
    let mut digests: Vec<_> = set.in_places(0..usize::MAX).map(|(_, digest)| digest).collect();
    digests.sort_unstable();
    digests
}

#[test]
fn each_needed_digest_is_kept_once() {
    let set = Digests::new(65_536).unwrap();
    (1..=30_000).chain(1..=30_000).for_each(|digest| set.insert(digest, key_of, |_| true));
    assert_eq!(all(&set), (1..=30_000).collect::<Vec<_>>());
}

#[test]
fn memory_follows_the_digests_that_are_needed_at_one_time() {
    let (set, needed) = (Digests::new(1 << 20).unwrap(), RefCell::new(HashSet::new()));
    for digest in 1..=20_000 {
        needed.borrow_mut().insert(key_of(digest));
        needed.borrow_mut().remove(&key_of(digest.wrapping_sub(100)));
        set.insert(digest, key_of, |key| needed.borrow().contains(&key));
    }
    assert!(set.used_places() <= 1280, "{} places", set.used_places());
    assert!(all(&set).ends_with(&(19_901..=20_000).collect::<Vec<_>>()));
}

#[test]
fn a_digest_that_becomes_needed_while_it_is_overwritten_comes_back() {
    let (set, same_bucket) = (Digests::new(1).unwrap(), |digest: u128| Key::from_bits(digest as u64 * 32));
    set.insert(1, same_bucket, |_| true);
    let asked = RefCell::new(0);
    set.insert(2, same_bucket, |_| asked.replace_with(|count| *count + 1) > 0);
    assert_eq!(all(&set), [1, 2]);
}
