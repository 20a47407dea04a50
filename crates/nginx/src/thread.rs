//! nginx's own thread, and the data that only it may touch.

use std::cell::Cell;
use std::marker::PhantomData;

/// Proof that the code runs on nginx's thread.
#[derive(Clone, Copy, Debug)]
pub struct NginxThread(PhantomData<*mut ()>);

impl NginxThread {
    /// # Safety
    ///
    /// The caller must be on the thread that reads the configuration and runs the event loop.
    #[inline]
    pub unsafe fn assume() -> Self {
        Self(PhantomData)
    }

    /// Whether this process runs an event loop for requests. The master does not, nor a worker that is ending.
    #[inline]
    pub fn is_serving(self) -> bool {
        IS_SERVING.on(self).get()
    }

    /// # Safety
    ///
    /// While it is true, nginx's timers and event queues must work, and `ngx_cycle` must be valid.
    pub unsafe fn set_serving(self, is_serving: bool) {
        IS_SERVING.on(self).set(is_serving);
    }
}

static IS_SERVING: ThreadBound<Cell<bool>> = ThreadBound::new(Cell::new(false));

/// A static for nginx's thread. Unlike a thread-local in a shared object it costs no call, and is never dropped.
pub struct ThreadBound<T>(T);

// SAFETY: only one thread can reach the value.
unsafe impl<T> Sync for ThreadBound<T> {}

impl<T> ThreadBound<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline]
    pub fn on(&'static self, _: NginxThread) -> &'static T {
        &self.0
    }
}
