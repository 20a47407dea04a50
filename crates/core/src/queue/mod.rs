//! Queues of requests that wait for a concurrency slot, shared by processes that may be killed at any instruction.
//!
//! Only `transaction` and `seats` deal with races. All above them is sequential code that runs in a transaction.

mod arrival;
mod handle;
mod order;
mod records;
mod seats;
mod steps;
mod transaction;
mod tree;

pub use arrival::{Arrival, Occupancy, Order, Position, TurnedAway};
pub use handle::{Place, Queues, Workers};
pub use transaction::{Transaction, TransactionalMemory};
