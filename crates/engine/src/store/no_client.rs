//! Stands in for a client that could not be started, so that no caller has to allow for that.

use std::cell::RefCell;
use std::rc::Rc;

use limit_traffic_redis::{BanNews, BanWrite, BansWritten, Digest, Event, Op, Trace, Unanswered};

use crate::store_client::{OnAnswers, StoreClient};

/// Fails every call at the next flush.
#[derive(Default)]
pub struct NoClient(RefCell<Vec<Box<dyn FnOnce()>>>);

impl NoClient {
    fn fail(&self, callback: impl FnOnce() + 'static) {
        self.0.borrow_mut().push(Box::new(callback));
    }
}

impl StoreClient for NoClient {
    fn can_join(&self, _: Digest, _: Digest) -> bool {
        true
    }

    fn is_down(&self) -> bool {
        true
    }

    fn is_idle(&self) -> bool {
        self.0.borrow().is_empty()
    }

    fn apply(&self, _: &[Op], done: OnAnswers) -> Option<Trace> {
        self.fail(|| done(Err(Unanswered::NotRun)));
        None
    }

    fn add_chore(&self, _: Op, done: OnAnswers) {
        self.fail(|| done(Err(Unanswered::NotRun)));
    }

    fn renew_slots(&self) {}

    fn write_bans(&self, _: &[u8], _: &[BanWrite], done: Box<dyn FnOnce(Option<BansWritten>)>) {
        self.fail(|| done(None));
    }

    fn read_bans(&self, _: &[u8], _: u64, done: Box<dyn FnOnce(Option<BanNews>)>) {
        self.fail(|| done(None));
    }

    fn read_last_ban_changes(&self, _: &[&[u8]], _: Rc<dyn Fn(usize, u64)>) {}

    fn send_now(&self) {}

    fn flush(&self, observe: &mut dyn FnMut(Event)) {
        for callback in self.0.take() {
            observe(Event::Call { latency: None });
            callback();
        }
    }

    fn deliver(&self, _: &mut dyn FnMut(Event)) {}
}
