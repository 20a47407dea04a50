//! Where a zone's counters are kept. Nothing outside this directory asks which backend it has.
//!
//! `local` is the zone's shared memory, which every backend has. `stored` puts a store in front of it,
//! and `leases` takes units from that store ahead of need. `dispatch` is the enum over the three. `backlog` keeps
//! what a store has missed.

mod backlog;
mod banning;
mod bans;
mod changes;
mod consult;
mod dispatch;
mod inquiry;
mod key;
mod leases;
mod local;
mod operations;
mod plain;
mod reservation;
mod stored;

pub use consult::{Reserved, abandon, collect, consult};
pub use dispatch::Backend;
pub use inquiry::Inquiry;
pub use key::KeyId;
pub use local::Local;
pub use operations::Failure;
pub use plain::PlainLimit;
pub use reservation::{QueueRefusal, Reservation, Terms};
