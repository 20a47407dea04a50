//! An nginx module that limits request rate, concurrency and quota.
//!
//! `config` reads the directives, `zone` keeps their shared memory, `request` decides each request
//! and `report` tells clients and operators. `store` shares limits between machines, `rules`
//! follows rules files, and `api` shows what `stats` counts. All calls into nginx go through `nginx`.

#[forbid(unsafe_code)]
mod api;
#[forbid(unsafe_code)]
mod config;
mod nginx;
#[forbid(unsafe_code)]
mod report;
#[forbid(unsafe_code)]
mod request;
#[forbid(unsafe_code)]
mod rules;
#[forbid(unsafe_code)]
mod stats;
#[forbid(unsafe_code)]
mod store;
mod system;
#[forbid(unsafe_code)]
mod worker;
mod zone;
