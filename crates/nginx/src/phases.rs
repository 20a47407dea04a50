//! The phase handlers.

use std::ptr::NonNull;
use std::{hint, ptr, slice};

use nginx_sys::{
    ngx_array_push, ngx_http_core_access_phase, ngx_http_core_generic_phase, ngx_http_core_main_conf_t,
    ngx_http_handler_pt, ngx_http_phase_handler_t, ngx_http_request_t, ngx_int_t,
};

use crate::body;
use crate::conf::Conf;
use crate::cycle::Handler;
use crate::error::NoMemory;
use crate::guard::guard;
use crate::module::{Module, Next, Phase, module_index};
use crate::pause::{self, Pauser};
use crate::raw::{DECLINED, DONE, OK, SERVER_ERROR};
use crate::request::Request;

type Checker = unsafe extern "C" fn(*mut ngx_http_request_t, *mut ngx_http_phase_handler_t) -> ngx_int_t;

/// Has the module called in each of `phases`.
///
/// # Safety
///
/// It must be called in `postconfiguration`, before which nginx has no lists of handlers.
pub unsafe fn add_handlers<M: Module>(conf: Conf<'_, M>, phases: &[Phase]) -> Result<(), NoMemory> {
    let handlers: [(_, _, Handler); 5] = [
        (Phase::Rewrite, nginx_sys::ngx_http_phases_NGX_HTTP_REWRITE_PHASE, on_rewrite::<M>),
        (Phase::Access, nginx_sys::ngx_http_phases_NGX_HTTP_ACCESS_PHASE, on_access::<M>),
        (Phase::Body, nginx_sys::ngx_http_phases_NGX_HTTP_ACCESS_PHASE, on_body::<M>),
        (Phase::PreContent, nginx_sys::ngx_http_phases_NGX_HTTP_PRECONTENT_PHASE, on_pre_content::<M>),
        (Phase::Log, nginx_sys::ngx_http_phases_NGX_HTTP_LOG_PHASE, on_log::<M>),
    ];
    for (phase, number, handler) in handlers.into_iter().filter(|(phase, ..)| phases.contains(phase)) {
        // SAFETY: the core module's main configuration holds an array of handlers for each phase.
        unsafe {
            let handlers = &raw mut (*conf.core_main()).phases[number as usize].handlers;
            NonNull::new(ngx_array_push(handlers)).ok_or(NoMemory)?.cast::<ngx_http_handler_pt>().write(Some(handler));
            // The module finishes with a request before the access log reads its variables.
            if phase == Phase::Log {
                (*handlers).as_slice_mut::<ngx_http_handler_pt>().rotate_right(1);
            }
        }
        if matches!(phase, Phase::Access | Phase::Body) {
            conf.parser().cycle().access_handlers.borrow_mut().push(handler);
        }
    }
    Ok(())
}

/// Puts each of `handlers` in turn first in the access phase, under the checker of an ordinary phase. That phase's
/// own skips subrequests, and with `satisfy any` lets one handler skip or overrule another.
///
/// # Safety
///
/// `core` must belong to a finished `http` block that serves no request yet.
pub unsafe fn lead_access_phase(core: NonNull<ngx_http_core_main_conf_t>, handlers: &[Handler]) {
    // SAFETY: the engine's handlers end with one that has no checker, and nothing else is using them.
    let steps = unsafe {
        let first = core.as_ref().phase_engine.handlers;
        slice::from_raw_parts_mut(first, (0..).take_while(|index| (*first.add(*index)).checker.is_some()).count())
    };
    let is_access = |checker| ptr::fn_addr_eq(checker, ngx_http_core_access_phase as Checker);
    let Some(first) = steps.iter().position(|step| step.checker.is_some_and(is_access)) else { return };
    let steps = &mut steps[first..];
    for handler in handlers {
        let is_ours = |other| ptr::fn_addr_eq(other, *handler);
        let Some(ours) = steps.iter().position(|step| step.handler.is_some_and(is_ours)) else { continue };
        steps[ours].checker = Some(ngx_http_core_generic_phase);
        steps[..=ours].rotate_right(1);
    }
}

/// # Safety
///
/// The caller must be a phase handler of `raw`, and must return the result to nginx.
#[inline(always)]
unsafe fn run<M: Module>(
    raw: *mut ngx_http_request_t,
    handler: impl for<'r> FnOnce(Request<'r, M>) -> Next<'r>,
) -> ngx_int_t {
    // SAFETY: nginx is processing the request, which therefore has its pool, and the handler works for any lifetime.
    let request = unsafe {
        hint::assert_unchecked(!(*raw).pool.is_null());
        Request::from_raw(raw)
    };
    let paused = match guard(|| request.log(), || handler(request)) {
        Some(Next::Continue) => return DECLINED,
        Some(Next::Respond(status @ 300..600)) => return status as _,
        Some(Next::Respond(_)) => return SERVER_ERROR,
        // SAFETY: this is the request's phase handler, and the adapter has returned.
        Some(Next::ReadBody) if request.has_unread_body() => return unsafe { body::read(raw) },
        Some(Next::ReadBody) => return SERVER_ERROR,
        // SAFETY: this is the request's phase handler, and the adapter has returned.
        Some(Next::Send(page)) => return unsafe { page.finish(raw) },
        // SAFETY: this is the request's phase handler, which returns `NGX_DONE` below.
        Some(Next::Sleep(milliseconds)) => unsafe { pause::sleep::<M>(raw, milliseconds) },
        // SAFETY: this is the request's phase handler, which returns `NGX_DONE` below.
        Some(Next::Park(milliseconds)) => unsafe { pause::park::<M>(raw, milliseconds) },
        // SAFETY: this is the request's phase handler, which returns `NGX_DONE` below.
        Some(Next::Suspend(suspension)) => unsafe { pause::suspend::<M>(raw, suspension) },
        None => return fail(request),
    };
    if paused.is_ok() { DONE } else { fail(request) }
}

#[cold]
fn fail<M: Module>(request: Request<'_, M>) -> ngx_int_t {
    guard(|| request.log(), || M::on_failure(request));
    SERVER_ERROR
}

unsafe extern "C" fn on_rewrite<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this as a phase handler.
    unsafe { run(raw, M::rewrite) }
}

unsafe extern "C" fn on_body<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this as a phase handler.
    unsafe { run(raw, M::body) }
}

unsafe extern "C" fn on_access<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this as a phase handler.
    unsafe { run(raw, M::access) }
}

unsafe extern "C" fn on_pre_content<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx calls this as a phase handler.
    unsafe { run(raw, M::pre_content) }
}

unsafe extern "C" fn on_log<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing.
    let request = unsafe { Request::<M>::from_raw(raw) };
    guard(|| request.log(), || M::log(request));
    OK
}

// SAFETY: only pauses use the module's context. A request's state is kept in its pool's cleanups.
unsafe impl<M: Module> Pauser for M {
    fn context_index() -> usize {
        module_index::<M>()
    }

    fn abandon(request: Request<'_, M>) {
        guard(|| request.log(), || request.state().inspect(|state| M::pause_abandoned(request, state)));
    }
}
