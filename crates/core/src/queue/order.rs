//! Who is next for a slot, and who must make room.

use super::arrival::Position;
use super::records::{
    CHILDREN, HEADER, IN_PROGRESS, Id, NAME, NONE, RANK, Records, STAMP, WAITING, client, header, line, queue, request,
};
use super::transaction::Attempt;
use super::tree::Tree;
use crate::time::Nanos;

/// All queues, by key.
pub const QUEUES: Tree =
    Tree { root: header::QUEUES, children: CHILDREN[0], key: |r, id| Ok([r.get(id, NAME)?, 0, 0]) };
/// A queue's clients, by name.
pub const CLIENTS: Tree = Tree { root: queue::CLIENTS, ..QUEUES };
/// A queue's clients that have a waiter, the next one first.
const TURNS: Tree = Tree {
    root: queue::TURNS,
    children: CHILDREN[1],
    key: |r, id| Ok([!r.get(id, RANK)?, r.get(id, IN_PROGRESS)?, r.get(id, STAMP)?]),
};
/// A client's lines, by priority.
const LINES: Tree = Tree { root: client::LINES, children: CHILDREN[0], key: |r, id| Ok([r.get(id, RANK)?, 0, 0]) };
/// A queue's lines, the longest of the lowest priority first.
const LINES_BY_LENGTH: Tree = Tree {
    root: queue::LINES_BY_LENGTH,
    children: CHILDREN[1],
    key: |r, id| Ok([r.get(id, RANK)?, !r.get(id, WAITING)?, 0]),
};
/// A line's requests, the oldest first.
const WAITERS: Tree = Tree { root: line::WAITERS, children: CHILDREN[0], key: |r, id| Ok([r.get(id, STAMP)?, 0, 0]) };
/// A queue's waiters, the newest of the lowest priority first.
const ARRIVALS: Tree =
    Tree { root: queue::ARRIVALS, children: CHILDREN[1], key: |r, id| Ok([r.get(id, RANK)?, !r.get(id, STAMP)?, 0]) };

impl Records<'_, '_> {
    /// A request that is new or on its way out counts as displaced, since it is in no queue.
    pub fn position(&self, request: Id) -> Attempt<Position> {
        let code = self.get(request, request::POSITION)?;
        let position = [Position::Waiting, Position::Called].into_iter().find(|position| *position as u64 == code);
        Ok(position.unwrap_or(Position::Displaced))
    }

    /// Moves a request of a queue, and keeps its client's turn and all counts in step.
    pub fn reposition(&mut self, request: Id, new: Position, now: Nanos) -> Attempt<()> {
        let (queue, client) = (self.get(request, request::QUEUE)?, self.get(request, request::CLIENT)?);
        let old = self.position(request)?;
        TURNS.remove(self, queue, client)?;
        self.set(request, request::POSITION, new as u64)?;

        let change = |position| i64::from(new == position) - i64::from(old == position);
        for holder in [client, queue, HEADER] {
            self.add(holder, IN_PROGRESS, change(Position::Called))?;
        }
        if (old, new) == (Position::Called, Position::Displaced) {
            self.set(client, STAMP, self.transaction.number())?;
        }
        match change(Position::Waiting) {
            1 => self.enter_line(queue, client, request, now)?,
            -1 => self.leave_line(queue, client, request)?,
            _ => {}
        }

        match LINES.last(self, client)? {
            NONE if self.get(client, IN_PROGRESS)? > 0 => Ok(()),
            NONE => CLIENTS.remove(self, queue, client).and_then(|()| self.free(client)),
            best => self.set(client, RANK, self.get(best, RANK)?).and_then(|()| TURNS.insert(self, queue, client)),
        }
    }

    /// The waiter whose turn it is.
    pub fn next_waiter(&self, queue: Id, now: Nanos) -> Attempt<Id> {
        let client = TURNS.first(self, queue)?;
        if client == NONE {
            return Ok(NONE);
        }
        let (line, usual) = (LINES.last(self, client)?, Nanos(self.get(queue, queue::USUAL_TIME)?));
        let is_congested = usual > Nanos::ZERO && now - Nanos(self.get(queue, queue::BUSY_SINCE)?) > usual;
        if is_congested && self.get(queue, queue::IS_ADAPTIVE)? != 0 {
            WAITERS.last(self, line)
        } else {
            WAITERS.first(self, line)
        }
    }

    /// The waiter that must go, now that `newcomer` has made one too many. It may be the newcomer.
    pub fn waiter_to_displace(&self, queue: Id, newcomer: Id) -> Attempt<Id> {
        let (newest, longest) = (ARRIVALS.first(self, queue)?, LINES_BY_LENGTH.first(self, queue)?);
        let is_outranked = self.get(newest, RANK)? < self.get(newcomer, RANK)?;
        if is_outranked || self.get(longest, WAITING)? == self.get(self.get(newest, request::LINE)?, WAITING)? {
            Ok(newest)
        } else {
            WAITERS.last(self, longest)
        }
    }

    fn enter_line(&mut self, queue: Id, client: Id, request: Id, now: Nanos) -> Attempt<()> {
        let rank = self.get(request, RANK)?;
        let mut line = LINES.find(self, client, rank)?;
        if line == NONE {
            line = self.allocate()?;
            self.set(line, RANK, rank)?;
            LINES.insert(self, client, line)?;
        }
        if self.get(queue, WAITING)? == 0 {
            self.set(queue, queue::BUSY_SINCE, now.0)?;
        }
        self.set(request, request::LINE, line)?;
        WAITERS.insert(self, line, request)?;
        ARRIVALS.insert(self, queue, request)?;
        self.count_waiter(queue, line, 1)
    }

    fn leave_line(&mut self, queue: Id, client: Id, request: Id) -> Attempt<()> {
        let line = self.get(request, request::LINE)?;
        WAITERS.remove(self, line, request)?;
        ARRIVALS.remove(self, queue, request)?;
        self.count_waiter(queue, line, -1)?;
        if self.get(line, WAITING)? > 0 {
            return Ok(());
        }
        LINES.remove(self, client, line)?;
        self.free(line)
    }

    fn count_waiter(&mut self, queue: Id, line: Id, change: i64) -> Attempt<()> {
        self.add(HEADER, WAITING, change)?;
        self.add(queue, WAITING, change)?;
        LINES_BY_LENGTH.remove(self, queue, line)?;
        if self.add(line, WAITING, change)? > 0 { LINES_BY_LENGTH.insert(self, queue, line) } else { Ok(()) }
    }
}
