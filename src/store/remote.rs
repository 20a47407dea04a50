//! One key's books in a store. Every answer is mirrored in the zone, which is where `on_error=local`
//! starts from.

use limit_traffic_core::internal::Limit;
use limit_traffic_core::{Account, Ruling};
use limit_traffic_redis::{Action, Answer, Digest, Name, Op};

use super::Store;
use crate::system::SystemClock;
use crate::zone::Zone;

#[derive(Clone, Copy)]
pub struct Remote {
    pub store: &'static Store,
    pub zone: &'static Zone,
    pub digest: Digest,
    pub limit: Limit,
}

impl Remote {
    pub fn name(&self) -> Name {
        Name { zone: self.zone.name.0, digest: self.digest, meaning: self.limit.meaning() }
    }

    /// The key's books on this machine.
    pub fn account(&self) -> Account<'static> {
        let memory = self.zone.memory();
        Account { table: memory.table_of(&self.limit), key: self.zone.key_of(self.digest), clock: &SystemClock }
    }

    pub fn op(&self, action: Action) -> Op {
        Op { name: self.name(), limit: self.limit, action }
    }

    pub fn copy_usage(&self, Answer { outcome, spare }: &Answer) {
        self.limit.mirror(self.account(), outcome.usage, outcome.receipt.units.saturating_add(*spare));
    }

    /// Copies the usage, and keeps a refusal for a moment.
    pub fn mirror(&self, answer: &Answer) {
        self.copy_usage(answer);
        if let (Ruling::Refuse(retry), true) = (answer.outcome.ruling, answer.outcome.receipt.is_empty()) {
            self.limit.hold(self.account(), retry);
        }
    }

    /// `done` is never called from within this call, and not at all if there is no client.
    pub fn ask(self, action: Action, done: impl FnOnce(Option<&Answer>) + 'static) {
        let Some(client) = self.store.client() else { return };
        client.apply(&[self.op(action)], move |answers| {
            done(answers.and_then(<[Answer]>::first).inspect(|answer| self.mirror(answer)));
        });
    }

    /// If the store fails the action is lost: it is never sent twice.
    pub fn send(self, action: Action) {
        self.ask(action, |_| {});
    }

    /// The same, for an action that may wait its turn.
    pub fn send_later(self, action: Action) {
        let Some(client) = self.store.client() else { return };
        client.add_chore(self.op(action), move |answers| answers.into_iter().flatten().for_each(|it| self.mirror(it)));
    }
}
