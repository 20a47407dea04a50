//! Replies that take long to make are made in steps, between which the worker serves other requests.

use std::future;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use limit_traffic_core::{Clock, Nanos};

use super::reply::Served;
use crate::nginx::{self, Parked, Reply, Request};
use crate::system::SystemClock;

const STEP: Nanos = Nanos::MILLISECOND;

/// It may await nothing but [`Pace::keep`].
type Work = Pin<Box<dyn Future<Output = Reply>>>;

/// When the current step ends.
pub struct Pace(Nanos);

impl Pace {
    pub fn start() -> Self {
        Self(SystemClock.now() + STEP)
    }

    /// Ends the step if its time is up.
    pub async fn keep(&mut self) {
        if SystemClock.now() >= self.0 {
            let mut turns = [Poll::Pending].into_iter();
            future::poll_fn(|_| turns.next().unwrap_or(Poll::Ready(()))).await;
            *self = Self::start();
        }
    }
}

/// Parks the request only if one step is not enough.
pub fn answer(request: Request<'_>, work: impl Future<Output = Reply> + 'static) -> Served {
    let mut work: Work = Box::pin(work);
    let reply = step(&mut work);
    if reply.is_none() {
        answer_parked(request.park()?, work);
    }
    Ok(reply)
}

/// The work is dropped if the caller leaves.
pub fn answer_parked(parked: Parked, mut work: Work) {
    nginx::later(move || match parked.visit(|_| step(&mut work)) {
        Some(Some(reply)) => parked.reply(&reply),
        Some(None) => answer_parked(parked, work),
        None => {}
    });
}

fn step(work: &mut Work) -> Option<Reply> {
    match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(reply) => Some(reply),
        Poll::Pending => None,
    }
}
