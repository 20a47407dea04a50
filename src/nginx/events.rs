//! The event loop's time, and the worker's own events on it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;
use std::{mem, ptr};

use limit_traffic_core::Nanos;
use nginx_sys::{
    ngx_add_timer, ngx_connection_t, ngx_current_msec, ngx_cycle, ngx_del_timer, ngx_event_t, ngx_exiting,
    ngx_get_connection, ngx_handle_read_event, ngx_post_event, ngx_posted_events, ngx_posted_next_events,
};

use super::guard::guard;
use super::{Log, OK, module};
use crate::config::MainConf;
use crate::worker;

// SAFETY: all zeroes is an idle event.
const IDLE: ngx_event_t = unsafe { mem::zeroed() };
static mut TICK: ngx_event_t = IDLE;
static mut FLUSH: ngx_event_t = IDLE;
static mut STAY: ngx_event_t = IDLE;
static mut LATER: ngx_event_t = IDLE;

type Job = Box<dyn FnOnce()>;

thread_local! {
    /// Never dropped: by then the configuration that a job refers to is gone.
    static JOBS: ManuallyDrop<RefCell<Vec<Job>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// nginx's debug log reads an event's data as a connection.
// SAFETY: all zeroes is an unused connection.
static mut NO_CONNECTION: ngx_connection_t = ngx_connection_t { fd: -1, ..unsafe { mem::zeroed() } };

/// Never closed, since another thread may ring it until the process ends.
static BELL: OnceLock<File> = OnceLock::new();

/// `CLOCK_MONOTONIC` as of the start of this turn of the event loop.
#[inline]
pub fn loop_time() -> Nanos {
    // SAFETY: nginx writes it on this thread only.
    Nanos((unsafe { ngx_current_msec } as u64).wrapping_mul(Nanos::MILLISECOND.0))
}

/// Counted from 0 in each configuration.
#[inline]
pub fn worker_number() -> usize {
    // SAFETY: nginx sets it before the worker starts.
    unsafe { nginx_sys::ngx_worker }
}

/// Whether this worker only finishes its requests.
pub fn is_exiting() -> bool {
    // SAFETY: nginx writes it on this thread only.
    unsafe { ngx_exiting != 0 }
}

/// # Safety
///
/// `event` must be one of the statics above, which only this thread uses.
unsafe fn prepare(event: *mut ngx_event_t, handler: unsafe extern "C" fn(*mut ngx_event_t)) -> *mut ngx_event_t {
    // SAFETY: the caller vouches for the event, and nginx always has a cycle.
    unsafe {
        ((*event).handler, (*event).data, (*event).log) =
            (Some(handler), (&raw mut NO_CONNECTION).cast(), (*ngx_cycle).log)
    };
    event
}

fn run(job: fn(&'static MainConf)) {
    if let Some(main) = module::running_conf() {
        guard(Log::main, || job(main));
    }
}

/// Has [`worker::tick`] called from now on. Its timer does not keep an exiting worker alive.
pub(super) fn start_ticking() {
    unsafe extern "C" fn on_tick(_: *mut ngx_event_t) {
        start_ticking();
        run(worker::tick);
    }
    // SAFETY: the event is static, and its timer is not running.
    unsafe {
        let event = prepare(&raw mut TICK, on_tick);
        (*event).set_cancelable(1);
        ngx_add_timer(event, worker::TICK.millis() as _);
    }
}

/// Has [`worker::flush`] called once, at the end of this turn of the loop.
pub fn flush_soon() {
    unsafe extern "C" fn on_flush(_: *mut ngx_event_t) {
        run(worker::flush);
    }
    // SAFETY: the event is static, and posting it twice is posting it once.
    unsafe { ngx_post_event(prepare(&raw mut FLUSH, on_flush), &raw mut ngx_posted_events) };
}

/// Runs `job` once the loop has seen to its connections, which lets long work go in short steps.
pub fn later(job: impl FnOnce() + 'static) {
    unsafe extern "C" fn on_later(event: *mut ngx_event_t) {
        // SAFETY: the event is static, and only a running timer is deleted.
        unsafe {
            if (*event).timer_set() != 0 {
                ngx_del_timer(event);
            }
        }
        JOBS.with(|jobs| jobs.take()).into_iter().for_each(|job| _ = guard(Log::main, job));
    }
    JOBS.with(|jobs| jobs.borrow_mut().push(Box::new(job)));
    // SAFETY: the event is static, posting it twice is posting it once, and adding a timer again only moves it.
    unsafe {
        let event = prepare(&raw mut LATER, on_later);
        // A timer alone would take a whole `timer_resolution`. This one only keeps an exiting worker alive.
        ngx_post_event(event, &raw mut ngx_posted_next_events);
        ngx_add_timer(event, 60_000);
    }
}

/// Keeps an exiting worker alive, or lets it go: nginx waits only for timers.
pub fn stay_alive(stay: bool) {
    unsafe extern "C" fn on_stay(_: *mut ngx_event_t) {
        stay_alive(true);
    }
    // SAFETY: the event is static, and only a running timer is deleted.
    unsafe {
        let event = prepare(&raw mut STAY, on_stay);
        match (stay, (*event).timer_set() != 0) {
            (true, false) => ngx_add_timer(event, 60_000),
            (false, true) => ngx_del_timer(event),
            _ => {}
        }
    }
}

/// A function by which any thread can have [`worker::deliver`] called on the loop.
pub fn bell() -> io::Result<impl Fn() + Send> {
    let bell = match BELL.get() {
        Some(bell) => bell,
        None => hang_bell().map(|bell| BELL.get_or_init(|| bell))?,
    };
    // It fails only if the bell has been rung 2^64 times unheard.
    Ok(move || drop({ bell }.write(&1u64.to_ne_bytes())))
}

fn hang_bell() -> io::Result<File> {
    unsafe extern "C" fn on_ring(_: *mut ngx_event_t) {
        BELL.get().map(|mut bell| bell.read(&mut [0; 8]));
        run(worker::deliver);
    }
    // SAFETY: the call takes no pointers.
    let descriptor = unsafe { libc::eventfd(0, libc::EFD_NONBLOCK | libc::EFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let bell = unsafe { File::from_raw_fd(descriptor) };
    // SAFETY: a worker's cycle has connections, each with its two events.
    let is_watched = unsafe {
        let log = (*ngx_cycle).log;
        ptr::NonNull::new(ngx_get_connection(bell.as_raw_fd(), log)).is_some_and(|connection| {
            let read = connection.as_ref().read;
            (*read).handler = Some(on_ring);
            (*read).log = log;
            // Like the master's channel, it is neither closed at shutdown nor reported as left open.
            (*read).set_channel(1);
            ngx_handle_read_event(read, 0) == OK
        })
    };
    if is_watched { Ok(bell) } else { Err(io::Error::other("no connection is free")) }
}
