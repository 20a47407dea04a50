//! An nginx module that limits request rate, concurrency and quota.
//!
//! This crate only joins the others: it shows nginx (`limit-traffic-nginx`) to the configuration reader as a
//! `Loader`, and to the engine as a `Host` and a `Runtime`. `docs/architecture.md` follows one request.

#![deny(unsafe_code)]

mod accept;
mod address;
mod api;
mod bandwidth;
mod blocks;
mod bodies;
mod conf;
mod host;
mod loader;
#[allow(unsafe_code)]
mod module;
mod phases;
mod refusal;
mod runtime;
mod stream;
mod variables;
mod worker;
#[allow(unsafe_code)]
mod zone;

const _: () = assert!(limit_traffic_core::internal::SWAP_IS_INLINE, "build with -Ctarget-feature=+cmpxchg16b");

limit_traffic_nginx::export_module!(ngx_http_limit_traffic_module, module::LimitTraffic);
