//! A request's way through its limits, and what clients and operators are told of it.
//!
//! The crate knows nothing of nginx. An adapter builds an [`Engine`] from a configuration, gives it a
//! [`Runtime`], and runs a [`Session`] for each request, which it presents as a [`Host`].
//! `docs/architecture.md` follows one request. Only this project uses the crate: any of its items may
//! change in any release.

#![forbid(unsafe_code)]

mod address;
mod api;
mod arena;
mod backend;
mod bodies;
mod check;
mod decision;
mod engine;
mod host;
mod names;
mod pacer;
mod plan;
mod report;
mod rules;
mod runtime;
mod schedule;
mod session;
mod stats;
mod store;
mod store_client;
mod ticket;
mod turn;
mod zone;

pub use address::Network;
pub use api::{ApiRequest, Reply, Responder, serve_api};
pub use arena::{Arena, NoMemory};
pub use bodies::{Bodies, BodyFault, Editing, RequestScan};
pub use engine::Engine;
pub use host::{Attempt, Host, RequestId};
pub use limit_traffic_scan::{BadBody, Edit, RequestHead};
pub use pacer::{Pace, Pacer};
pub use plan::Plan;
pub use report::{Answer, Cause, Finding, Footprint, Report, Variable, status_name};
pub use runtime::{Runtime, TICK};
pub use session::{Progress, Session};
pub use store_client::{OnAnswers, StoreClient, start_redis_client};
pub use ticket::Ticket;
pub use zone::{OpenError, ZoneMemory};
