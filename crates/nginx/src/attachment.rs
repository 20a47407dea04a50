//! The wrappers' own data about a request. It is kept in pool cleanups, since internal redirects wipe a module's context.

use std::iter;
use std::ptr;

use nginx_sys::{ngx_pool_cleanup_add, ngx_pool_t};

use crate::error::NoMemory;
use crate::module::Cleanup;
use crate::request::Request;

impl<M> Request<'_, M> {
    /// Keeps `value`, which is never dropped, until nginx calls `mark` with it and frees the pool.
    ///
    /// # Safety
    ///
    /// `mark` must come from a static, have a body that no other function has, and be used only with this type.
    pub(crate) unsafe fn attach<T>(self, mark: Cleanup, value: T) -> Result<*mut T, NoMemory> {
        let (pool, place) = (self.pool().as_ptr(), self.pool().reserve::<T>()?);
        // SAFETY: the pool is valid, and the place is new.
        unsafe {
            let cleanup = ngx_pool_cleanup_add(pool, 0).as_mut().ok_or(NoMemory)?;
            place.write(value);
            (cleanup.handler, cleanup.data) = (Some(mark), place.cast());
        }
        Ok(place)
    }

    /// What has been attached under `mark` to this request and its relatives, newest first.
    pub(crate) fn attachments<T>(self, mark: Cleanup) -> impl Iterator<Item = *mut T> {
        // SAFETY: the pointer to the pool is cleared when the request is freed.
        unsafe { attachments_in((*self.0).pool, mark) }
    }
}

/// The data of the pool's cleanups whose handler is `mark`, newest first.
///
/// # Safety
///
/// `pool` must be null, or outlive the iterator.
pub(crate) unsafe fn attachments_in<T>(pool: *mut ngx_pool_t, mark: Cleanup) -> impl Iterator<Item = *mut T> {
    // SAFETY: cleanups form a list in the pool.
    let first = unsafe { pool.as_ref().and_then(|pool| pool.cleanup.as_ref()).copied() };
    // SAFETY: as above.
    let cleanups = iter::successors(first, |cleanup| unsafe { cleanup.next.as_ref().copied() });
    cleanups.filter(move |it| it.handler.is_some_and(|it| ptr::fn_addr_eq(it, mark))).map(|it| it.data.cast())
}
