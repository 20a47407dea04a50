//! How long calls wait for a connection. Making one takes several round trips, and `timeout=` is
//! chosen for one, so they wait for as long as each step is answered in time.

use std::cell::Cell;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::timeout_at;

/// The deadline of a call that starts over, since a reply has shown that the store is alive.
pub fn renewed(deadline: Instant, timeout: Duration) -> Instant {
    deadline.max(Instant::now() + timeout)
}

pub struct Progress {
    timeout: Duration,
    /// When the step under way is late.
    due: Cell<Instant>,
}

impl Progress {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, due: Cell::new(Instant::now() + timeout) }
    }

    pub fn begin_step(&self, round_trips: u32) {
        self.due.update(|due| renewed(due, self.timeout * round_trips));
    }

    /// The state once it is ready, or `None` once both the call and the step under way are late.
    /// A call that had to wait gets a new deadline.
    pub async fn wait_for<T: Clone>(
        &self,
        state: &watch::Sender<T>,
        is_ready: impl Fn(&T) -> bool,
        deadline: &mut Instant,
    ) -> Option<T> {
        if !is_ready(&state.borrow()) {
            let mut changes = state.subscribe();
            let mut ready = pin!(changes.wait_for(is_ready));
            while timeout_at(self.due.get().max(*deadline).into(), &mut ready).await.is_err() {
                if self.due.get() <= Instant::now() {
                    return None;
                }
            }
            *deadline = renewed(*deadline, self.timeout);
        }
        Some(state.borrow().clone())
    }
}
