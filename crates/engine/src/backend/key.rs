//! A key as a backend knows it.

use limit_traffic_core::Key;
use limit_traffic_redis::Digest;

#[derive(Clone, Copy)]
pub struct KeyId {
    /// Its name in the zone's table.
    pub key: Key,
    /// Its name in the store, if there is one.
    pub(super) digest: Option<Digest>,
}

impl KeyId {
    /// A number that names the key without giving its text away.
    pub fn number(self) -> u128 {
        self.digest.map_or(self.key.bits().into(), |digest| u128::from_be_bytes(digest.0))
    }
}
