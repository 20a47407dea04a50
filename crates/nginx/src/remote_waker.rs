//! Waking the event loop from another thread.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, FromRawFd};
use std::sync::OnceLock;

use nginx_sys::ngx_event_t;

use crate::event_loop::{Event, EventLoop};
use crate::watch::watch;

/// It is never closed, since another thread may write to it until the process ends.
static EVENTFD: OnceLock<&File> = OnceLock::new();

/// Lets any thread have [`Module::remote_wake`](crate::Module::remote_wake) called on the event loop.
#[derive(Clone, Copy, Debug)]
pub struct RemoteWaker(&'static File);

impl RemoteWaker {
    /// Wakes the loop. Calls that come before it has woken count as one.
    pub fn wake(mut self) {
        // This fails only after 2^64 calls that the loop has not seen.
        let _ = self.0.write(&1u64.to_ne_bytes());
    }
}

impl EventLoop {
    /// A waker for other threads. The first takes one of the worker's connections. It fails outside a worker.
    ///
    /// If few connections are free, nginx first closes some that are idle or lingering. [`Module::log`] and
    /// [`Module::end`] may then run within this call, for requests that already have their responses.
    ///
    /// [`Module::log`]: crate::Module::log
    /// [`Module::end`]: crate::Module::end
    pub fn remote_waker(self) -> io::Result<RemoteWaker> {
        if !self.0.is_serving() {
            return Err(io::Error::other("this process has no event loop"));
        }
        if let Some(eventfd) = EVENTFD.get() {
            return Ok(RemoteWaker(eventfd));
        }
        // SAFETY: the call takes no pointers.
        let descriptor = unsafe { libc::eventfd(0, libc::EFD_NONBLOCK | libc::EFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the descriptor is new, and nothing else owns it.
        let eventfd = unsafe { File::from_raw_fd(descriptor) };
        // SAFETY: this is a worker's thread, and the file is kept if it is watched.
        unsafe { watch(eventfd.as_fd(), on_readable) }?;
        // A callback within `watch` may have set another one, and this one must stay open all the same.
        let eventfd = &*Box::leak(Box::new(eventfd));
        Ok(RemoteWaker(EVENTFD.get_or_init(|| eventfd)))
    }
}

unsafe extern "C" fn on_readable(_: *mut ngx_event_t) {
    EVENTFD.get().copied().map(|mut eventfd| eventfd.read(&mut [0; 8]));
    // SAFETY: nginx runs events on its thread.
    unsafe { EventLoop::assume() }.notify(Event::RemoteWake);
}
