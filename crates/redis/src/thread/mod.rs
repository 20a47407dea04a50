//! The thread that talks to a store. It is given calls, and answers or fails each of them.
//!
//! `router` knows which `node` has a key, from what `discovery` finds out. A node keeps one `link`,
//! and is the circuit breaker for it. A call is sent again only after a reply that says it did not run.

mod discovery;
mod link;
mod node;
mod outbox;
mod router;

use std::io;
use std::rc::Rc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{LocalSet, spawn_local};
use tokio::time::sleep;

use crate::Config;
use crate::script::Call;
pub(crate) use link::Failed;
use outbox::{Inbox, Outbox};
use router::Router;

pub(crate) struct Order {
    pub ticket: u64,
    pub call: Call,
}

enum Task {
    Send(Vec<Order>),
    WakeAfter(Duration),
}

pub(crate) enum Message {
    Reply { ticket: u64, reply: Result<(Vec<u8>, Duration), Failed> },
    Health(Result<(), String>),
}

/// Posts on being dropped, so that even a task that panics leaves no request waiting.
struct Reply {
    outbox: Rc<Outbox<Message>>,
    ticket: u64,
    reply: Result<(Vec<u8>, Duration), Failed>,
}

impl Drop for Reply {
    fn drop(&mut self) {
        let reply = std::mem::replace(&mut self.reply, Err(Failed::MayHaveRun));
        self.outbox.post(Message::Reply { ticket: self.ticket, reply });
    }
}

pub(crate) struct Thread {
    orders: Option<UnboundedSender<Task>>,
    messages: Inbox<Message>,
    handle: Option<JoinHandle<()>>,
}

impl Thread {
    pub fn spawn(config: Config, wake: Box<dyn Fn() + Send>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(4).build()?;
        let ((orders, tasks), (outbox, messages)) = (unbounded_channel(), outbox::channel(wake));
        let handle = Builder::new().name("limit_traffic".into()).spawn(move || {
            LocalSet::new().block_on(&runtime, serve(config, tasks, outbox));
            // A name lookup cannot be interrupted, so it is not waited for.
            runtime.shutdown_background();
        })?;
        Ok(Self { orders: Some(orders), messages, handle: Some(handle) })
    }

    pub fn is_alive(&self) -> bool {
        self.orders.as_ref().is_some_and(|orders| !orders.is_closed())
    }

    pub fn send(&self, orders: Vec<Order>) {
        if !orders.is_empty() {
            self.give(Task::Send(orders));
        }
    }

    pub fn wake_after(&self, pause: Duration) {
        self.give(Task::WakeAfter(pause));
    }

    fn give(&self, task: Task) {
        // A thread that has ended is noticed by `is_alive`.
        let _ = self.orders.as_ref().map(|channel| channel.send(task));
    }

    pub fn receive(&self) -> Option<Message> {
        self.messages.receive()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.orders = None;
        self.handle.take().map(JoinHandle::join);
    }
}

async fn serve(config: Config, mut tasks: UnboundedReceiver<Task>, outbox: Outbox<Message>) {
    let (outbox, timeout) = (Rc::new(outbox), config.timeout);
    let reporter = Rc::clone(&outbox);
    let router = Router::start(config, move |health| reporter.post(Message::Health(health)));
    while let Some(task) = tasks.recv().await {
        let orders = match task {
            Task::Send(orders) => orders,
            Task::WakeAfter(pause) => {
                let outbox = Rc::clone(&outbox);
                spawn_local(async move {
                    sleep(pause).await;
                    outbox.wake();
                });
                continue;
            }
        };
        for Order { ticket, call } in orders {
            let (router, reply) =
                (Rc::clone(&router), Reply { outbox: Rc::clone(&outbox), ticket, reply: Err(Failed::MayHaveRun) });
            spawn_local(async move {
                let mut reply = reply;
                // The time that this thread waits for a processor says nothing of the store.
                let sent = Instant::now();
                reply.reply = router.call(&call, sent + timeout).await.map(|bytes| (bytes, sent.elapsed()));
            });
        }
    }
}
