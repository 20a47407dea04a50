//! The event loop's time, and the worker's own timer.

use std::mem;

use limit_traffic_core::Nanos;
use nginx_sys::{ngx_add_timer, ngx_current_msec, ngx_cycle, ngx_del_timer, ngx_event_t};

use super::guard::guard;
use super::{Log, module};
use crate::worker;

// SAFETY: all zeroes is an idle event.
static mut TICK: ngx_event_t = unsafe { mem::zeroed() };

/// nginx's debug log reads a timer's data as a connection.
// SAFETY: all zeroes is an unused connection.
static mut NO_CONNECTION: nginx_sys::ngx_connection_t =
    nginx_sys::ngx_connection_t { fd: -1, ..unsafe { mem::zeroed() } };

/// `CLOCK_MONOTONIC` as of the start of this turn of the event loop.
#[inline]
pub fn loop_time() -> Nanos {
    // SAFETY: nginx writes it on this thread only.
    Nanos(unsafe { ngx_current_msec } as u64 * Nanos::MILLISECOND.0)
}

/// Has [`worker::tick`] called after `delay`. The timer does not keep an exiting worker alive.
pub fn tick_after(delay: Nanos) {
    let event = &raw mut TICK;
    // SAFETY: the event is static and used on this thread only.
    unsafe {
        if (*event).timer_set() != 0 {
            ngx_del_timer(event);
        }
        (*event).handler = Some(on_tick);
        (*event).data = (&raw mut NO_CONNECTION).cast();
        (*event).log = (*ngx_cycle).log;
        (*event).set_cancelable(1);
        ngx_add_timer(event, delay.ceil_millis() as _);
    }
}

unsafe extern "C" fn on_tick(_: *mut ngx_event_t) {
    if let Some(main) = module::running_conf() {
        tick_after(guard(Log::main, || worker::tick(main)).unwrap_or(worker::TICK));
    }
}
