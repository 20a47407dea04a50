//! Rate, concurrency and quota limits, decided together: a request is charged to all of them or to none.
//! Threads and forked processes share the counts without a lock, in memory of a fixed size.
//!
//! ```
//! use std::time::Duration;
//! use limit_traffic_core::{Algorithm, ConcurrencyLimit, Quota, RateLimit, Throttle};
//!
//! let throttle = Throttle::new(100_000)?;
//! let rate = RateLimit::without_delay("10r/s".parse()?, 20);
//! let in_progress = ConcurrencyLimit::without_delay(1);
//! let tokens = Quota::try_new(50_000, Duration::from_secs(3600).try_into()?, Algorithm::Sliding)?;
//!
//! let request = [rate.for_key("ada"), in_progress.for_key("ada"), tokens.for_key("acme").estimating(4000)];
//! let permit = throttle.admit(&request)?;
//!
//! // While the permit lives, it has Ada's only slot. A refusal costs her team no tokens.
//! assert_eq!(throttle.admit(&request).unwrap_err().by, 1);
//! assert_eq!(throttle.remaining(tokens.for_key("acme")), 46_000);
//!
//! // Settling corrects the estimate and frees the slot. Dropping the permit would just free the slot.
//! permit.settle(1500)?;
//! assert_eq!(throttle.remaining(tokens.for_key("acme")), 48_500);
//!
//! throttle.ban("ada", Duration::from_secs(600))?;
//! let refusal = throttle.admit(&request).unwrap_err();
//! assert!(refusal.is_banned && refusal.retry_after.is_some());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | slow requests down before refusing them | [`RateLimit::new`], and wait for [`Permit::delay`] |
//! | weigh requests | [`Charge::costing`] |
//! | ban keys that keep being refused | [`Charge::banning_after`] |
//! | count by the calendar month | [`Algorithm::Aligned`], with the [`Period`] `"1M"` |
//! | set the time in a test | [`Throttle::with_clock`] |
//!
//! Keys are bytes, and a [`Throttle`] has one set of them. Give keys that must not meet a prefix each, such as
//! `user:` and `team:`. The crate needs Unix, and a processor with a 128-bit compare-and-swap.
//!
//! # Below the throttle
//!
//! [`decide`] takes [`Check`]s on any [`Table`]s and is given the time. Use it for dry runs, or for a
//! [`Limiter`] of your own.
//!
//! ```
//! use limit_traffic_core::*;
//!
//! let table = Table::new(1 << 20, 0x5ec2e7)?;
//! let rate = RateLimit::new("2r/s".parse()?, 1, 0);
//! let quota = Quota::try_new(100, "1h".parse()?, Algorithm::Fixed)?;
//!
//! let key = table.key(b"192.0.2.1");
//! let now = Nanos::from_secs(1);
//! let request = || {
//!     let mut checks: [Check; 2] = [Check::new(&rate, &table, key), Check::new(&quota, &table, key)];
//!     decide(&mut checks, &now)
//! };
//! let half_a_second = Nanos::from_millis(500);
//! assert_eq!(request(), Verdict::Pass);
//! assert_eq!(request(), Verdict::Delay { by: 0, wait: half_a_second });
//! assert_eq!(request(), Verdict::Refuse { by: 0, retry: Some(half_a_second) });
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod adaptive;
mod backlog;
mod ban;
mod bandwidth;
mod cached_refusal;
mod check;
mod combine;
mod decidable;
mod digests;
mod error;
mod key;
mod lease;
mod ledger;
mod limiter;
mod memory;
mod normalize;
#[doc(hidden)]
pub mod parameters;
mod query;
mod queue;
mod stats;
mod sync;
mod system_clock;
mod table;
mod throttle;
mod time;
mod time_zones;
mod units;
mod verdict;

pub use check::Check;
pub use combine::decide;
pub use decidable::{Mode, Status};
pub use error::ParameterError;
pub use key::{Key, RecordTag};
pub use limiter::{
    Admission, Algorithm, ConcurrencyLimit, KeyHandle, Limiter, Outcome, Quota, RateLimit, Receipt, Retry, Usage,
};
pub use system_clock::SystemClock;
pub use table::{Full, OnFull, Record, Table};
pub use throttle::{Charge, Permit, Refusal, Throttle};
pub use time::{Clock, Nanos};
pub use units::{Period, Rate};
pub use verdict::Verdict;

/// The earlier name of [`Admission`].
#[doc(no_inline)]
pub use Admission as Ruling;
/// The earlier name of [`KeyHandle`].
#[doc(no_inline)]
pub use KeyHandle as Account;
/// The earlier name of [`RecordTag`].
#[doc(no_inline)]
pub use RecordTag as Meaning;

/// What only the nginx module needs. Like every item hidden from these docs, it is not part of the
/// crate's interface and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::adaptive::{Bounds, Estimates, Probe, Sample};
    pub use crate::backlog::{Backlog, BusyTier, EntryId, SealedEntry, Subject};
    pub use crate::ban::{Ban, BanPolicy, History, NetworkBans, NetworkFilter};
    pub use crate::bandwidth::{Bandwidth, Lane};
    pub use crate::combine::decide_together;
    pub use crate::decidable::Decidable;
    pub use crate::digests::Digests;
    pub use crate::lease::Lease;
    pub use crate::ledger::{Ledger, Owner};
    pub use crate::limiter::{Allowance, Anchor, Calendar, Limit, Terms};
    pub use crate::memory::{Atomics, Shared};
    pub use crate::normalize::{fold, trimmed};
    pub use crate::parameters;
    pub use crate::query::{Query, QueryError};
    pub use crate::queue::{
        Arrival, Occupancy, Order, Place, Position, Queues, Transaction, TransactionalMemory, TurnedAway, Workers,
    };
    pub use crate::stats::{Counters, Directory, Label, Labels, Tally, TextBuffer, Top};
    pub use crate::sync::SWAP_IS_INLINE;
    pub use crate::table::Census;
    pub use crate::time_zones::{TimeZones, load_time_zone};
    pub use crate::units::{parse_count, parse_size};
    pub use crate::{Admission, KeyHandle, RecordTag};
}
