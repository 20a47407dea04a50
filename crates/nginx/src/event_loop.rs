//! The event loop's time, and the worker's own events on it.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem;

use nginx_sys::{
    ngx_add_timer, ngx_connection_t, ngx_current_msec, ngx_cycle, ngx_del_timer, ngx_event_t, ngx_exiting, ngx_msec_t,
    ngx_post_event, ngx_posted_events, ngx_posted_next_events, ngx_test_config, ngx_worker,
};

use crate::bit_fields::BitFields;
use crate::guard::guard;
use crate::log::Log;
use crate::thread::{NginxThread, ThreadBound};

/// The length of a timer that is there only to keep an exiting worker alive.
const KEEP_ALIVE_MILLISECONDS: ngx_msec_t = 60_000;

/// An event that the module hears of.
#[derive(Clone, Copy)]
pub enum Event {
    Tick,
    Flush,
    RemoteWake,
    PeerWake,
}

type Listener = fn(EventLoop, Event);
type Job = Box<dyn FnOnce()>;

struct Events {
    tick: UnsafeCell<ngx_event_t>,
    flush: UnsafeCell<ngx_event_t>,
    stay: UnsafeCell<ngx_event_t>,
    later: UnsafeCell<ngx_event_t>,
    /// nginx's debug log reads an event's data as a connection.
    no_connection: UnsafeCell<ngx_connection_t>,
    tick_period: Cell<ngx_msec_t>,
    jobs: RefCell<Vec<Job>>,
    listener: Cell<Listener>,
}

// SAFETY: all zeroes is an idle event, and an unused connection.
static EVENTS: ThreadBound<Events> = ThreadBound::new(unsafe {
    Events {
        tick: mem::zeroed(),
        flush: mem::zeroed(),
        stay: mem::zeroed(),
        later: mem::zeroed(),
        no_connection: UnsafeCell::new(ngx_connection_t { fd: -1, ..mem::zeroed() }),
        tick_period: Cell::new(0),
        jobs: RefCell::new(Vec::new()),
        listener: Cell::new(|_, _| {}),
    }
});

/// Access to nginx's event loop, from its own thread only.
///
/// It may be kept for ever. One that the master got works in the workers that it forks; in the master itself, and
/// in a worker that is ending, a request for an event does nothing.
#[derive(Clone, Copy, Debug)]
pub struct EventLoop(pub(crate) NginxThread);

impl EventLoop {
    /// # Safety
    ///
    /// The caller must be on nginx's thread.
    #[inline]
    pub(crate) unsafe fn assume() -> Self {
        // SAFETY: the caller vouches for the thread.
        Self(unsafe { NginxThread::assume() })
    }

    /// The main log. In a callback about a configuration, it is the one in which nginx reports on that configuration.
    pub fn log(self) -> Log<'static> {
        Log::main(self.0)
    }

    /// `CLOCK_MONOTONIC` in milliseconds, as of the start of this turn of the loop.
    #[inline]
    pub fn loop_time(self) -> u64 {
        // SAFETY: nginx writes it on this thread only.
        unsafe { ngx_current_msec as u64 }
    }

    /// This worker's number, counted from 0 in each configuration.
    #[inline]
    pub fn worker_number(self) -> usize {
        // SAFETY: nginx writes it on this thread only.
        unsafe { ngx_worker }
    }

    /// Whether this worker only finishes its requests.
    #[inline]
    pub fn is_exiting(self) -> bool {
        // SAFETY: nginx writes it on this thread only.
        unsafe { ngx_exiting != 0 }
    }

    /// Whether this is `nginx -t`, which runs beside the live server.
    pub fn is_config_test(self) -> bool {
        // SAFETY: nginx sets it before it loads any module.
        unsafe { ngx_test_config != 0 }
    }

    /// Has [`Module::tick`](crate::Module::tick) called at this interval. That does not keep an exiting worker alive.
    pub fn start_ticking(self, milliseconds: u32) {
        unsafe extern "C" fn on_tick(_: *mut ngx_event_t) {
            // SAFETY: nginx runs events on its thread.
            let event_loop = unsafe { EventLoop::assume() };
            event_loop.start_ticking(event_loop.events().tick_period.get() as u32);
            event_loop.notify(Event::Tick);
        }
        let Some(event) = self.prepare(&self.events().tick, on_tick) else { return };
        // nginx would run a timer of no length again and again within one turn.
        self.events().tick_period.set(milliseconds.max(1) as _);
        // SAFETY: the event is static, and adding a timer again only moves it.
        unsafe {
            (*event.bits()).set_cancelable(1);
            ngx_add_timer(event, self.events().tick_period.get());
        }
    }

    /// Has [`Module::flush`](crate::Module::flush) called at the end of this turn, once for any number of calls.
    pub fn flush_soon(self) {
        unsafe extern "C" fn on_flush(_: *mut ngx_event_t) {
            // SAFETY: nginx runs events on its thread.
            unsafe { EventLoop::assume() }.notify(Event::Flush);
        }
        if let Some(event) = self.prepare(&self.events().flush, on_flush) {
            // SAFETY: the event is static, and posting it twice is posting it once.
            unsafe { ngx_post_event(event, &raw mut ngx_posted_events) };
        }
    }

    /// Runs `job` once the loop has seen to its connections, which lets long work go in short steps.
    pub fn later(self, job: impl FnOnce() + 'static) {
        unsafe extern "C" fn on_later(event: *mut ngx_event_t) {
            // SAFETY: nginx runs events on its thread, and passes the static event.
            let event_loop = unsafe {
                stop_timer(event);
                EventLoop::assume()
            };
            for job in event_loop.events().jobs.take() {
                guard(|| event_loop.log(), job);
            }
        }
        let Some(event) = self.prepare(&self.events().later, on_later) else { return };
        self.events().jobs.borrow_mut().push(Box::new(job));
        // SAFETY: the event is static, posting it twice is posting it once, and adding a timer again only moves it.
        unsafe {
            // A timer alone would take a whole `timer_resolution`.
            ngx_post_event(event, &raw mut ngx_posted_next_events);
            ngx_add_timer(event, KEEP_ALIVE_MILLISECONDS);
        }
    }

    /// Keeps an exiting worker alive, or lets it go: nginx waits only for timers.
    pub fn stay_alive(self, stay: bool) {
        unsafe extern "C" fn on_stay(_: *mut ngx_event_t) {
            // SAFETY: nginx runs events on its thread.
            unsafe { EventLoop::assume() }.stay_alive(true);
        }
        let Some(event) = self.prepare(&self.events().stay, on_stay) else { return };
        // SAFETY: the event is static.
        unsafe {
            if !stay {
                stop_timer(event);
            } else if (*event.bits()).timer_set() == 0 {
                ngx_add_timer(event, KEEP_ALIVE_MILLISECONDS);
            }
        }
    }

    pub(crate) fn listen(self, listener: Listener) {
        self.events().listener.set(listener);
    }

    pub(crate) fn notify(self, event: Event) {
        guard(|| self.log(), || self.events().listener.get()(self, event));
    }

    fn events(self) -> &'static Events {
        EVENTS.on(self.0)
    }

    /// `None` in a process that has no events.
    fn prepare(
        self,
        event: &'static UnsafeCell<ngx_event_t>,
        handler: unsafe extern "C" fn(*mut ngx_event_t),
    ) -> Option<*mut ngx_event_t> {
        let event = self.0.is_serving().then_some(event.get())?;
        // SAFETY: only this thread uses the event, and a process that serves has a current cycle.
        unsafe {
            (*event).handler = Some(handler);
            (*event).data = self.events().no_connection.get().cast();
            (*event).log = (*ngx_cycle).log;
        }
        Some(event)
    }
}

/// # Safety
///
/// The event must be valid, and the caller on nginx's thread.
pub unsafe fn stop_timer(event: *mut ngx_event_t) {
    // SAFETY: only a running timer is deleted.
    unsafe {
        if (*event.bits()).timer_set() != 0 {
            ngx_del_timer(event);
        }
    }
}
