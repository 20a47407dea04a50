//! The structures of nginx's stream module, which `nginx-sys` has only if nginx was configured with that.

#![allow(warnings, missing_docs, clippy::all, clippy::undocumented_unsafe_blocks)]

use nginx_sys::*;

/// Nothing here reads what these pointers lead to.
type ngx_stream_upstream_t = std::ffi::c_void;
type ngx_stream_virtual_names_t = std::ffi::c_void;

include!(concat!(env!("OUT_DIR"), "/stream.rs"));
