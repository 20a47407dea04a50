//! Where in the store's order this machine's latest changes lie. One worker may read news of a key just before another
//! changes it, and copy that in just after. Without these, that would undo the change until the next poll.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use limit_traffic_core::Key;
use limit_traffic_core::internal::Shared;

/// A change is needed only for one round trip, so a later one may take its place.
const PLACES: usize = 256;

/// Each place has a cursor, and that cursor XOR the key. So a place that is half written names no key.
#[derive(Clone)]
pub struct Confirmed(Shared<AtomicU64>);

impl Confirmed {
    pub fn new() -> io::Result<Self> {
        Shared::zeroed(2 * PLACES).map(Self)
    }

    fn place_of(&self, key: Key) -> (&AtomicU64, &AtomicU64) {
        let index = 2 * (key.bits() as usize % PLACES);
        (&self.0[index], &self.0[index + 1])
    }

    /// The store had the key's change when it was at `cursor`.
    pub fn note(&self, key: Key, cursor: u64) {
        let (position, check) = self.place_of(key);
        position.store(cursor, SeqCst);
        check.store(cursor ^ key.bits(), SeqCst);
    }

    /// Whether the key was changed here after the store was at `cursor`.
    pub fn is_after(&self, key: Key, cursor: u64) -> bool {
        let (position, check) = self.place_of(key);
        let position = position.load(SeqCst);
        position > cursor && check.load(SeqCst) == position ^ key.bits()
    }

    /// For a store that may have lost its data, and with it its order.
    pub fn clear(&self) {
        self.0.iter().for_each(|word| word.store(0, SeqCst));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_older_news_of_the_same_key_is_outdated() {
        let (confirmed, key) = (Confirmed::new().unwrap(), Key::from_bits(7));
        confirmed.note(key, 10);
        assert_eq!([9, 10, 11].map(|cursor| confirmed.is_after(key, cursor)), [true, false, false]);
        assert!(!confirmed.is_after(Key::from_bits(7 + PLACES as u64), 9));
        confirmed.clear();
        assert!(!confirmed.is_after(key, 9));
    }
}
