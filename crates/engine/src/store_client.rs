//! The link to a store, behind a trait so that tests can answer for it.

use std::io;
use std::rc::Rc;

use limit_traffic_redis::{
    Answer, BanNews, BanWrite, BansWritten, Client, Config, Digest, Event, Op, Trace, Unanswered,
};
use limit_traffic_system::{random_secret, with_signals_blocked};

/// Gets an answer for each op of a job, or an error if the store failed or was late.
pub type OnAnswers = Box<dyn FnOnce(Result<&[Answer], Unanswered>)>;

/// The methods of [`Client`], which describes them. No callback runs but from `flush` or `deliver`.
#[allow(missing_docs)]
pub trait StoreClient {
    fn can_join(&self, one: Digest, other: Digest) -> bool;
    fn is_down(&self) -> bool;
    fn is_idle(&self) -> bool;
    fn apply(&self, ops: &[Op], done: OnAnswers) -> Option<Trace>;
    fn add_chore(&self, op: Op, done: OnAnswers);
    fn renew_slots(&self);
    fn write_bans(&self, zone: &[u8], writes: &[BanWrite], done: Box<dyn FnOnce(Option<BansWritten>)>);
    fn read_bans(&self, zone: &[u8], cursor: u64, done: Box<dyn FnOnce(Option<BanNews>)>);
    fn read_last_ban_changes(&self, zones: &[&[u8]], found: Rc<dyn Fn(usize, u64)>);
    fn send_now(&self);
    fn flush(&self, observe: &mut dyn FnMut(Event));
    fn deliver(&self, observe: &mut dyn FnMut(Event));
}

/// Starts a client whose thread calls `wake` whenever there is something to deliver.
pub fn start_redis_client(config: &Config, wake: impl Fn() + Send + 'static) -> io::Result<Box<dyn StoreClient>> {
    let seed = random_secret()? as u64;
    Ok(Box::new(with_signals_blocked(|| Client::start(config.clone(), seed, wake))?))
}

impl StoreClient for Client {
    fn can_join(&self, one: Digest, other: Digest) -> bool {
        self.can_join(one, other)
    }

    fn is_down(&self) -> bool {
        self.is_down()
    }

    fn is_idle(&self) -> bool {
        self.is_idle()
    }

    fn apply(&self, ops: &[Op], done: OnAnswers) -> Option<Trace> {
        self.apply(ops, done)
    }

    fn add_chore(&self, op: Op, done: OnAnswers) {
        self.add_chore(op, done);
    }

    fn renew_slots(&self) {
        self.renew_slots();
    }

    fn write_bans(&self, zone: &[u8], writes: &[BanWrite], done: Box<dyn FnOnce(Option<BansWritten>)>) {
        self.write_bans(zone, writes, done);
    }

    fn read_bans(&self, zone: &[u8], cursor: u64, done: Box<dyn FnOnce(Option<BanNews>)>) {
        self.read_bans(zone, cursor, done);
    }

    fn read_last_ban_changes(&self, zones: &[&[u8]], found: Rc<dyn Fn(usize, u64)>) {
        self.read_last_ban_changes(zones, move |index, cursor| found(index, cursor));
    }

    fn send_now(&self) {
        self.send_now();
    }

    fn flush(&self, observe: &mut dyn FnMut(Event)) {
        self.flush(observe);
    }

    fn deliver(&self, observe: &mut dyn FnMut(Event)) {
        self.deliver(observe);
    }
}
