//! Rate, concurrency and quota limits that threads and processes share without a lock.
//!
//! The crate knows nothing of nginx, and is given the time. State lives in a [`Table`]. A request
//! is a list of [`Check`]s, which [`decide`] charges all or not at all.
//!
//! ```
//! use limit_traffic_core::*;
//!
//! let table = Table::new(1 << 20, 0x5ec2e7)?;
//! let rate = RateLimit::new(Rate::parse("2r/s").unwrap(), 1, 0);
//! let quota = Quota::new(100, Period::parse("1h").unwrap(), Algorithm::Fixed).unwrap();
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
//! # Ok::<(), std::io::Error>(())
//! ```

mod ban;
mod check;
mod combine;
mod digests;
mod key;
mod lease;
mod ledger;
mod limiter;
mod memory;
mod query;
mod stats;
mod sync;
mod table;
mod time;
mod units;
mod verdict;

pub use check::{Check, Mode, Status};
pub use combine::decide;
pub use key::{Key, Meaning};
pub use limiter::{
    Account, Algorithm, ConcurrencyLimit, Limiter, Outcome, Quota, RateLimit, Receipt, Retry, Ruling, Usage,
};
pub use table::{Full, OnFull, Record, Table};
pub use time::{Clock, Nanos};
pub use units::{Period, Rate};
pub use verdict::Verdict;

/// What only the nginx module needs. Like every item hidden from these docs, it is not part of the
/// crate's interface and may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::ban::{Ban, BanPolicy};
    pub use crate::digests::Digests;
    pub use crate::lease::Lease;
    pub use crate::ledger::{Ledger, Owner};
    pub use crate::limiter::{Limit, Standing, Terms, aligned_window_end};
    pub use crate::memory::{Atomics, Shared};
    pub use crate::query::{Query, QueryError};
    pub use crate::stats::{Counters, Directory, Label, Labels, Tally, TextCell, Top};
    pub use crate::table::Census;
    pub use crate::units::{parse_count, parse_size};
}
