//! A zone's queues and estimates. They lie outside its table, and so last through a change of its size.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use limit_traffic_core::Key;
use limit_traffic_core::internal::parameters::QUEUE;
use limit_traffic_core::internal::{Bounds, Estimates, Owner, Queues, Shared};
use limit_traffic_system::random_secret;

use super::roster::Deaths;
use crate::runtime::Runtime;

/// Each key of a `max=auto` limit is a back end, so there are far fewer than there are clients.
const ESTIMATED_KEYS: usize = 10_000;

#[derive(Clone)]
pub struct ZoneQueues {
    pub queues: Queues,
    pub estimates: Estimates,
    /// The count of deaths up to which dead workers' requests have been removed.
    reaped_deaths: Shared<AtomicU64>,
    /// The bounds of the zone's first `max=auto`.
    bounds: Option<Bounds>,
}

impl ZoneQueues {
    /// `earlier` had the zone's name in the configuration before.
    pub(super) fn open(earlier: Option<&Self>, bounds: Option<Bounds>) -> io::Result<Self> {
        if let Some(earlier) = earlier {
            return Ok(Self { bounds, ..earlier.clone() });
        }
        Ok(Self {
            queues: Queues::new(QUEUE.most as usize, random_secret()? as u64)?,
            estimates: Estimates::new(ESTIMATED_KEYS)?,
            reaped_deaths: Shared::zeroed(1)?,
            bounds,
        })
    }

    /// The `max` that the key's next request would get, if the zone has a `max=auto`.
    pub fn estimate(&self, key: Key) -> Option<u64> {
        self.bounds.map(|bounds| self.estimates.max(key, bounds))
    }

    pub(super) fn join(&self, me: Owner, runtime: &dyn Runtime) -> io::Result<()> {
        let has_joined = self.queues.join(me, runtime.listen_to_workers()?);
        if has_joined { Ok(()) } else { Err(io::Error::other("there are too many workers")) }
    }

    /// Resumes this worker's requests that others have called or displaced.
    pub fn deliver_news(&self, runtime: &dyn Runtime) {
        while let Some(token) = self.queues.take_news(runtime) {
            runtime.unpark(token);
        }
    }

    pub(super) fn keep_up(&self, deaths: &mut Deaths, runtime: &dyn Runtime) {
        let is_due = self.reaped_deaths[0].load(Relaxed) < deaths.count;
        if is_due && self.queues.reap(|owner| deaths.includes(owner), runtime) {
            self.reaped_deaths[0].fetch_max(deaths.count, Relaxed);
        }
        // A worker may have been killed between calling one of our requests and waking us.
        self.deliver_news(runtime);
    }
}
