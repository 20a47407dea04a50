//! One connection to one server: running scripts on it, and judging its health.

mod connection;
mod progress;

use std::cell::Cell;
use std::time::{Duration, Instant};

use redis::{RedisError, RedisResult, Value};
use tokio::sync::watch;
use tokio::time::timeout_at;

use crate::script::{Call, Reader};
pub use connection::Connection;
pub use progress::{Progress, renewed};

/// One late call may be a hiccup; this many, one after another, are an outage.
const LATE_CALLS_TO_BREAK: u8 = 2;

pub enum Failure {
    /// The call did not run, and belongs at this host and port.
    Redirected {
        host: String,
        port: u16,
        is_temporary: bool,
    },
    Failed(Failed),
}

/// What is known of a call without an answer.
#[derive(Clone, Copy)]
pub enum Failed {
    NotRun,
    MayHaveRun,
}

pub struct Link {
    connection: Connection,
    timeout: Duration,
    /// A moment here, and the store's time in microseconds at or after it.
    clocks: Cell<Option<(Instant, u64)>>,
    /// How many in a row, and when the last of them was given up.
    late_calls: Cell<Option<(u8, Instant)>>,
    /// Whether the other side has closed it, which by itself is no sign of an outage.
    pub was_dropped: Cell<bool>,
    /// Why the link is of no further use.
    pub broken: watch::Sender<Option<String>>,
}

impl Link {
    pub fn new(connection: Connection, timeout: Duration) -> Self {
        Self {
            connection,
            timeout,
            clocks: Cell::new(None),
            late_calls: Cell::new(None),
            was_dropped: Cell::new(false),
            broken: watch::Sender::new(None),
        }
    }

    /// The script's own part of the reply. `asking` follows a temporary redirection.
    pub async fn call(&self, call: &Call, mut deadline: Instant, asking: bool) -> Result<Vec<u8>, Failure> {
        // Calls wait for a link's first probe, so that one does not risk a second round trip.
        let mut with_source = self.clocks.get().is_none();
        let (sent, mut reply) = loop {
            let sent = Instant::now();
            match timeout_at(deadline.into(), self.run(call, deadline, asking, with_source)).await {
                Ok(Ok(Value::BulkString(reply))) => break (sent, reply),
                Ok(Ok(_)) => return Err(self.give_up("unexpected reply".into())),
                Ok(Err(error)) if error.code() == Some("NOSCRIPT") && !with_source => {
                    (with_source, deadline) = (true, renewed(deadline, self.timeout));
                }
                Ok(Err(error)) => return Err(self.judge(&error)),
                Err(_) => return Err(self.note_late(sent)),
            }
        };
        let [store_time, was_late] = Reader(&reply).numbers().ok_or_else(|| self.give_up("short reply".into()))?;
        self.clocks.set(Some((sent, store_time)));
        if was_late == 1 {
            return Err(self.note_late(sent));
        }
        self.late_calls.set(None);
        reply.drain(..2 * size_of::<f64>());
        Ok(reply)
    }

    async fn run(&self, call: &Call, deadline: Instant, asking: bool, with_source: bool) -> RedisResult<Value> {
        // Should the store stall, what it finds in its buffers afterwards charges nothing.
        let deadline = self.clocks.get().map_or(f64::INFINITY, |(then, store_time)| {
            store_time as f64 + deadline.saturating_duration_since(then).as_micros() as f64
        });
        let (verb, script) = if with_source { ("EVAL", call.script.source) } else { ("EVALSHA", &**call.script.hash) };
        let mut pipeline = redis::pipe();
        if asking {
            pipeline.cmd("ASKING");
        }
        pipeline.cmd(verb).arg(script).arg(call.keys.len()).arg(&call.keys);
        pipeline.arg(&deadline.to_le_bytes()).arg(&call.input).arg(&call.arguments);
        self.connection.send(&pipeline).await
    }

    fn judge(&self, error: &RedisError) -> Failure {
        let target = error.redirect_node().and_then(|(address, _)| address.rsplit_once(':'));
        match (error.code(), target.and_then(|(host, port)| Some((host, port.parse().ok()?)))) {
            (code, Some((host, port))) => {
                Failure::Redirected { host: host.to_owned(), port, is_temporary: code == Some("ASK") }
            }
            // While a hash slot migrates, a node refuses a call that has only some of its keys there, and
            // disowns a key that the script has just emptied. That says nothing of the server.
            (Some("TRYAGAIN"), _) => Failure::Failed(Failed::NotRun),
            _ if error.detail().is_some_and(|detail| detail.contains("non local key")) => {
                Failure::Failed(Failed::MayHaveRun)
            }
            (Some("CROSSSLOT"), _) => self.give_up("this server needs \"cluster\"".into()),
            _ => {
                self.was_dropped.set(error.is_connection_dropped());
                self.give_up(self.connection.explain(error))
            }
        }
    }

    fn note_late(&self, sent: Instant) -> Failure {
        let count = match self.late_calls.get() {
            // One short pause makes all the calls under way late.
            Some((_, given_up)) if sent < given_up => return Failure::Failed(Failed::MayHaveRun),
            Some((count, _)) => count.saturating_add(1),
            None => 1,
        };
        self.late_calls.set(Some((count, Instant::now())));
        if count < LATE_CALLS_TO_BREAK { Failure::Failed(Failed::MayHaveRun) } else { self.give_up("timed out".into()) }
    }

    pub fn give_up(&self, reason: String) -> Failure {
        self.broken.send_if_modified(|broken| broken.is_none() && broken.replace(reason).is_none());
        Failure::Failed(Failed::MayHaveRun)
    }
}
