//! A reply is made in steps, between which the worker serves other requests or a store answers.

use std::cell::Cell;
use std::future;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use limit_traffic_core::Nanos;

use super::reply::{Fault, Reply};
use crate::runtime::Runtime;
use crate::ticket::Ticket;

const STEP: Nanos = Nanos::MILLISECOND;

/// Where a reply goes.
pub trait Responder {
    /// False once the caller has left.
    fn is_wanted(&self) -> bool;

    /// Sends it, or has it sent.
    fn send(self: Box<Self>, reply: Reply);
}

struct Steps {
    runtime: Rc<dyn Runtime>,
    step_ends: Cell<Nanos>,
    /// What the next step has to wait for.
    awaited: Cell<Option<Ticket>>,
}

/// The only things that the making of a reply may await.
#[derive(Clone)]
pub struct Pace(Rc<Steps>);

impl Pace {
    pub fn new(runtime: Rc<dyn Runtime>) -> Self {
        Self(Rc::new(Steps { runtime, step_ends: Cell::default(), awaited: Cell::default() }))
    }

    /// Ends the step if its time is up.
    pub async fn keep(&self) {
        if self.0.runtime.now() >= self.0.step_ends.get() {
            end_step().await;
        }
    }

    /// A callback, and the value that it is given. It may be called at once, or by a store.
    pub fn callback<T: 'static>(&self) -> (impl FnOnce(T) + use<T>, impl Future<Output = Result<T, Fault>> + use<T>) {
        let (ticket, value, pace) = (Ticket::default(), Rc::new(Cell::new(None)), self.clone());
        let (promise, place) = (ticket.promise(), Rc::clone(&value));
        let give = move |given| {
            place.set(Some(given));
            drop(promise);
        };
        (give, async move {
            if !ticket.is_ready() {
                pace.0.awaited.set(Some(ticket));
                end_step().await;
            }
            value.take().ok_or_else(|| Fault::new(500, "the module panicked"))
        })
    }

    /// Takes the first step now. The work is dropped if the caller leaves.
    pub fn run(self, mut work: Pin<Box<dyn Future<Output = Reply>>>, responder: Box<dyn Responder>) {
        if !responder.is_wanted() {
            return;
        }
        let runtime = Rc::clone(&self.0.runtime);
        self.0.step_ends.set(runtime.now() + STEP);
        match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(reply) => responder.send(reply),
            Poll::Pending => {
                let awaited = self.0.awaited.take().unwrap_or_default();
                awaited.when_ready(move || runtime.later(Box::new(move || self.run(work, responder))));
            }
        }
    }
}

async fn end_step() {
    let mut polls = [Poll::Pending].into_iter();
    future::poll_fn(|_| polls.next().unwrap_or(Poll::Ready(()))).await;
}
