//! One server, and its circuit breaker: while it is down calls fail at once, and only probes reach it.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use redis::ConnectionInfo;
use tokio::sync::{Notify, watch};
use tokio::task::{AbortHandle, spawn_local};
use tokio::time::{sleep, timeout};

use super::link::{Connection, Failed, Failure, Link, Progress};
use crate::Config;
use crate::script::{Call, PROBE};

const RETRY_EVERY: Duration = Duration::from_millis(500);
/// So that an idle worker learns of an outage before a request does, and the store never drops it as idle.
const PROBE_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
enum State {
    Connecting,
    Up(Rc<Link>),
    Down(String),
}

struct Breaker {
    info: ConnectionInfo,
    config: Rc<Config>,
    progress: Progress,
    state: watch::Sender<State>,
    probe_keys: RefCell<Vec<Vec<u8>>>,
    changed: Rc<Notify>,
}

pub struct Node {
    breaker: Rc<Breaker>,
    task: AbortHandle,
}

impl Node {
    /// Connects in the background, and tells `changed` of each change of health.
    pub fn start(info: ConnectionInfo, config: Rc<Config>, changed: Rc<Notify>) -> Self {
        let (state, progress) = (watch::Sender::new(State::Connecting), Progress::new(config.timeout));
        let breaker = Rc::new(Breaker { info, config, progress, state, probe_keys: RefCell::default(), changed });
        Self { task: spawn_local(Rc::clone(&breaker).maintain()).abort_handle(), breaker }
    }

    pub fn info(&self) -> &ConnectionInfo {
        &self.breaker.info
    }

    /// Names keys that this server must take in one call.
    pub fn probe_with(&self, keys: Vec<Vec<u8>>) {
        self.breaker.probe_keys.replace(keys);
    }

    /// `None` while it connects, unless it is down.
    pub fn health(&self) -> Option<Result<(), String>> {
        match &*self.breaker.state.borrow() {
            State::Connecting => None,
            State::Up(_) => Some(Ok(())),
            State::Down(reason) => Some(Err(format!("{}: {reason}", self.info().addr()))),
        }
    }

    pub async fn call(&self, call: &Call, mut deadline: Instant, asking: bool) -> Result<Vec<u8>, Failure> {
        let was_tried = |state: &State| !matches!(state, State::Connecting);
        match self.breaker.progress.wait_for(&self.breaker.state, was_tried, &mut deadline).await {
            Some(State::Up(link)) => link.call(call, deadline, asking).await,
            _ => Err(Failure::Failed(Failed::NotRun)),
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Breaker {
    async fn maintain(self: Rc<Self>) {
        let mut is_retry = false;
        loop {
            let reason = match Connection::open(&self.config, &self.info, &self.progress).await {
                Ok(connection) => {
                    let (link, began) = (Rc::new(Link::new(connection, self.config.timeout)), Instant::now());
                    let reason = self.serve(&link).await;
                    let was_sound =
                        matches!(*self.state.borrow(), State::Up(_)) && (!is_retry || began.elapsed() >= RETRY_EVERY);
                    // The server may be back already, or a proxy may have closed just this connection.
                    if was_sound && link.was_dropped.get() {
                        is_retry = true;
                        self.set(State::Connecting);
                        continue;
                    }
                    reason
                }
                Err(reason) => reason,
            };
            // This drops the connection, and with it the commands that it has yet to send.
            self.set(State::Down(reason));
            is_retry = false;
            sleep(RETRY_EVERY).await;
        }
    }

    /// Offers the link once a probe has passed, until it breaks. Returns why it did.
    async fn serve(&self, link: &Rc<Link>) -> String {
        let mut broken = link.broken.subscribe();
        let mut is_offered = false;
        loop {
            let probe = Call::new(&PROBE, self.probe_keys.borrow().clone());
            let deadline = Instant::now() + self.config.timeout;
            let passed = !matches!(link.call(&probe, deadline, false).await, Err(Failure::Failed(_)));
            if passed && !is_offered {
                is_offered = true;
                self.set(State::Up(Rc::clone(link)));
            }
            let pause = if passed { PROBE_EVERY } else { Duration::ZERO };
            if let Ok(reason) = timeout(pause, broken.wait_for(Option::is_some)).await {
                return reason.ok().and_then(|reason| reason.clone()).unwrap_or_default();
            }
        }
    }

    fn set(&self, state: State) {
        self.state.send_replace(state);
        self.changed.notify_one();
    }
}
