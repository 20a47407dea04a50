//! Bans on their way to `bans.lua` and back.

use limit_traffic_core::Nanos;
use limit_traffic_core::internal::Ban;

use crate::Digest;
use crate::name::zone_key;
use crate::script::{BANS, Call, LAST_BAN_CHANGES, Reader, micros, put};

/// Keeps one call under a millisecond of the store's time.
pub(crate) const MOST_ZONES_IN_CALL: usize = 256;

/// What happens to a key's ban.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BanChange {
    /// It starts, unless one is running.
    Start(Ban),
    /// It takes the place of any other.
    Impose(Ban),
    /// It ends. The store remembers that for as long as the ban had left, in case it has lost the
    /// ban and another machine restores it.
    Lift {
        /// How long the ban had left.
        remaining: Nanos,
    },
    /// It starts, if the store has lost it.
    Restore {
        /// The ban.
        ban: Ban,
        /// How far this machine had read. A later change in the store wins.
        cursor: u64,
    },
}

/// A change of one key's ban.
#[derive(Clone, Copy, Debug)]
pub struct BanWrite {
    /// The key.
    pub digest: Digest,
    /// The change.
    pub change: BanChange,
    /// How long ago it was made. Unless that is zero, a later change in the store wins.
    pub age: Nanos,
}

/// What came of some [`BanWrite`]s.
#[derive(Debug)]
pub struct BansWritten {
    /// Each key's ban, as the store now has it.
    pub bans: Vec<Option<Ban>>,
    /// The cursor after the store's last change.
    pub cursor: u64,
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
    /// The store may have lost what was read before the cursor. Then there are no `bans`.
    pub has_lost_bans: bool,
}

const CHANGES: &str = "ban-changes";

fn call(prefix: &[u8], zone: &[u8], cursor: f64) -> Call {
    let mut call = Call::new(&BANS, [CHANGES, "ban-details"].map(|purpose| zone_key(prefix, zone, purpose)).into());
    put(&mut call.input, [cursor]);
    call
}

pub(crate) fn last_changes_call(prefix: &[u8], zones: &[&[u8]]) -> Call {
    Call::new(&LAST_BAN_CHANGES, zones.iter().map(|zone| zone_key(prefix, zone, CHANGES)).collect())
}

/// The inner `None` is a key that is not banned.
fn read_ban(reply: &mut Reader<'_>) -> Option<Option<Ban>> {
    let [ends_in, retry] = reply.numbers()?.map(|micros| Nanos(micros.saturating_mul(1000)));
    Some((ends_in > Nanos::ZERO).then_some(Ban { ends_in, retry }))
}

impl BanWrite {
    /// The most that one call should carry.
    pub const MOST_IN_CALL: usize = 256;

    pub(crate) fn call(prefix: &[u8], zone: &[u8], writes: &[Self]) -> Call {
        let mut call = call(prefix, zone, -1.0);
        for Self { digest, change, age } in writes {
            let times = |ban: Ban| [ban.ends_in, ban.retry, ban.ends_in].map(micros);
            let (action, [length, retry, kept], when) = match *change {
                BanChange::Start(ban) => (1.0, times(ban), micros(*age)),
                BanChange::Impose(ban) => (2.0, times(ban), micros(*age)),
                BanChange::Lift { remaining } => (2.0, [0.0, 0.0, micros(remaining)], micros(*age)),
                BanChange::Restore { ban, cursor } => (3.0, times(ban), cursor as f64),
            };
            put(&mut call.input, [action, length, retry, kept, when]);
            call.input.extend_from_slice(&digest.0);
        }
        call
    }
}

impl BansWritten {
    pub(crate) fn decode(mut reply: Reader<'_>, count: usize) -> Option<Self> {
        let bans = (0..count).map(|_| read_ban(&mut reply)).collect::<Option<_>>()?;
        reply.numbers().map(|[cursor]| Self { bans, cursor })
    }
}

impl BanNews {
    pub(crate) fn call(prefix: &[u8], zone: &[u8], cursor: u64) -> Call {
        call(prefix, zone, cursor as f64)
    }

    pub(crate) fn decode(mut reply: Reader<'_>) -> Option<Self> {
        let [cursor, has_more, has_lost_bans] = reply.numbers()?;
        let bans = std::iter::from_fn(|| Some((Digest(reply.bytes()?), read_ban(&mut reply)?))).collect();
        Some(Self { bans, cursor, has_more: has_more == 1, has_lost_bans: has_lost_bans == 1 })
    }
}
