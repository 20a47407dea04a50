//! Bans on their way to `bans.lua` and back.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Ban;

use crate::Digest;
use crate::name::zone_key;
use crate::script::{BANS, Call, Reader, micros, put};

/// What happens to a key's ban.
#[derive(Clone, Copy, Debug)]
pub enum BanChange {
    /// It starts, unless one is running.
    Start(Ban),
    /// It takes the place of any other.
    Impose(Ban),
    /// It ends.
    Lift,
}

/// The bans that have changed since a cursor.
#[derive(Debug)]
pub struct BanNews {
    /// `None` for one that has ended.
    pub bans: Vec<(Digest, Option<Ban>)>,
    /// Where to read on.
    pub cursor: u64,
    /// Whether there is more to read already.
    pub has_more: bool,
}

fn call(prefix: &[u8], zone: &[u8], numbers: [f64; 3], digest: Digest) -> Call {
    let mut call =
        Call::new(&BANS, ["ban-changes", "ban-details"].map(|purpose| zone_key(prefix, zone, purpose)).into());
    put(&mut call.input, numbers);
    call.input.extend_from_slice(&digest.0);
    call
}

impl BanChange {
    pub(crate) fn call(self, prefix: &[u8], zone: &[u8], digest: Digest) -> Call {
        let numbers = match self {
            Self::Start(ban) => [1.0, micros(ban.ends_in), micros(ban.retry)],
            Self::Impose(ban) => [2.0, micros(ban.ends_in), micros(ban.retry)],
            Self::Lift => [2.0, 0.0, 0.0],
        };
        call(prefix, zone, numbers, digest)
    }
}

impl BanNews {
    pub(crate) fn call(prefix: &[u8], zone: &[u8], cursor: u64) -> Call {
        call(prefix, zone, [0.0, cursor as f64, 0.0], Digest([0; 16]))
    }

    pub(crate) fn decode(mut reply: Reader<'_>) -> Option<Self> {
        let [cursor, has_more] = reply.numbers()?;
        let next = || {
            let digest = Digest(reply.bytes()?);
            let [ends_in, retry] = reply.numbers()?.map(|micros| Nanos(micros.saturating_mul(1000)));
            Some((digest, (ends_in > Nanos::ZERO).then_some(Ban { ends_in, retry })))
        };
        Some(Self { bans: std::iter::from_fn(next).collect(), cursor, has_more: has_more == 1 })
    }
}
