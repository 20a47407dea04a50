//! nginx's strings, lists and statuses.

use std::{iter, slice};

use nginx_sys::{NGX_HTTP_INTERNAL_SERVER_ERROR, ngx_int_t, ngx_list_t, ngx_str_t};
use ngx::core::Status;

pub const OK: ngx_int_t = Status::NGX_OK.0;
pub const ERROR: ngx_int_t = Status::NGX_ERROR.0;
pub const DECLINED: ngx_int_t = Status::NGX_DECLINED.0;
pub const DONE: ngx_int_t = Status::NGX_DONE.0;
pub const SERVER_ERROR: ngx_int_t = NGX_HTTP_INTERNAL_SERVER_ERROR as _;

/// The bytes of an nginx string.
///
/// # Safety
///
/// They must stay valid and unchanged for `'a`.
#[inline]
pub unsafe fn bytes<'a>(text: ngx_str_t) -> &'a [u8] {
    // SAFETY: a string that is not empty has data, for as long as the caller says.
    if text.len == 0 { &[] } else { unsafe { slice::from_raw_parts(text.data, text.len) } }
}

/// An nginx string over `text`, for nginx to read only.
#[inline]
pub const fn string(text: &[u8]) -> ngx_str_t {
    ngx_str_t { len: text.len(), data: text.as_ptr().cast_mut() }
}

/// The items of an nginx list.
///
/// # Safety
///
/// It must be a list of `T` that outlives the iterator.
pub unsafe fn list_items<T>(list: *const ngx_list_t) -> impl Iterator<Item = *mut T> {
    // SAFETY: a list begins with its first part.
    let first = unsafe { (*list).part };
    // SAFETY: a part links to a valid one or to none.
    let parts = iter::successors(Some(first), |part| unsafe { part.next.as_ref().copied() });
    parts.flat_map(|part| (0..part.nelts).map(move |index| part.elts.cast::<T>().wrapping_add(index)))
}
