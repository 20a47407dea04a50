//! Safe wrappers around nginx. All `unsafe` that touches nginx is in this directory.
//!
//! Two lifetimes recur. `'r` is the life of a request's pool. `'static` on anything made while
//! reading the configuration means the life of that configuration: its workers exit before it is freed.
//! Everything here runs on the one thread that runs nginx's event loop.

mod conf;
mod content;
mod events;
mod guard;
mod headers;
mod log;
mod module;
mod pause;
mod phases;
mod pool;
mod request;
mod shm;
mod template;
mod variable;

pub use conf::{Conf, Context, Directive, Position, Word, is_config_test};
pub use content::Reply;
pub use events::{bell, flush_soon, is_exiting, later, loop_time, stay_alive, worker_number};
pub use guard::log_panics;
pub use log::{Level, Log};
pub use module::running_conf;
pub use pause::Parked;
pub use phases::{Hook, Next};
pub use pool::{NoMemory, PoolVec};
pub use request::Request;
pub use shm::ZoneMemory;
pub use template::Template;

use nginx_sys::{ngx_int_t, ngx_str_t};

const OK: ngx_int_t = nginx_sys::NGX_OK as _;

/// The bytes of an nginx string.
///
/// # Safety
///
/// They must stay valid and unchanged for `'a`.
#[inline]
unsafe fn bytes<'a>(text: ngx_str_t) -> &'a [u8] {
    // SAFETY: a string that is not empty has data, for as long as the caller says.
    if text.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(text.data, text.len) } }
}

/// An nginx string over `text`, for nginx to read only.
#[inline]
const fn string(text: &[u8]) -> ngx_str_t {
    ngx_str_t { len: text.len(), data: text.as_ptr().cast_mut() }
}

/// The items of an nginx list.
///
/// # Safety
///
/// It must be a list of `T` that outlives the iterator.
unsafe fn list_items<T>(list: *const nginx_sys::ngx_list_t) -> impl Iterator<Item = *mut T> {
    // SAFETY: a list begins with its first part.
    let first = unsafe { (*list).part };
    // SAFETY: a part links to a valid one or to none.
    let parts = std::iter::successors(Some(first), |part| unsafe { part.next.as_ref().copied() });
    parts.flat_map(|part| (0..part.nelts).map(move |index| part.elts.cast::<T>().wrapping_add(index)))
}
