//! The module's state for a request. It is kept in a pool cleanup, since internal redirects wipe a module's context.

use std::ffi::c_void;
use std::ptr;

use nginx_sys::ngx_pool_cleanup_t;

use crate::error::NoMemory;
use crate::event_loop::EventLoop;
use crate::guard::guard;
use crate::module::Module;
use crate::request::Request;

impl<'r, M: Module> Request<'r, M> {
    /// The state of the request and all its subrequests, if one has been made.
    #[inline]
    pub fn state(self) -> Option<&'r M::State<'r>> {
        // SAFETY: cleanups form a list in the pool, and one with our handler holds a state of the same `'r`.
        unsafe {
            let mut next = (*self.pool().as_ptr()).cleanup;
            while let Some(cleanup) = next.as_ref() {
                if cleanup.handler.is_some_and(|handler| ptr::fn_addr_eq(handler, M::state_cleanup())) {
                    return Some(&*cleanup.data.cast());
                }
                next = cleanup.next;
            }
        }
        None
    }

    /// The state, which is made if there is none yet.
    #[inline]
    pub fn state_or_default(self) -> Result<&'r M::State<'r>, NoMemory> {
        if let Some(state) = self.state() {
            return Ok(state);
        }
        let pool = self.pool();
        let pair = pool.reserve::<(ngx_pool_cleanup_t, M::State<'r>)>()?;
        // SAFETY: this is what `ngx_pool_cleanup_add` does, with one allocation less.
        unsafe {
            let (cleanup, state) = (&raw mut (*pair).0, &raw mut (*pair).1);
            state.write(Default::default());
            let next = ptr::replace(&raw mut (*pool.as_ptr()).cleanup, cleanup);
            cleanup.write(ngx_pool_cleanup_t { handler: Some(M::state_cleanup()), data: state.cast(), next });
            Ok(&*state)
        }
    }
}

/// Tells the module that a request's pool is being freed.
///
/// # Safety
///
/// Only nginx may call it, as the cleanup of a state.
pub unsafe extern "C" fn end_state<M: Module>(state: *mut c_void) {
    // SAFETY: nginx calls a cleanup on its thread, with the data that it was given, before it frees the pool.
    let (event_loop, state) = unsafe { (EventLoop::assume(), &*state.cast::<M::State<'_>>()) };
    guard(|| event_loop.log(), || M::end(event_loop, state));
}
