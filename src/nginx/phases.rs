//! The phase handlers.

use std::{ptr, slice};

use nginx_sys::{
    NGX_DECLINED, NGX_DONE, NGX_HTTP_INTERNAL_SERVER_ERROR, NGX_OK, ngx_array_push, ngx_http_conf_ctx_t,
    ngx_http_core_generic_phase, ngx_http_core_main_conf_t, ngx_http_core_module, ngx_http_handler_pt,
    ngx_http_request_t, ngx_int_t,
};

use super::guard::guard;
use super::{Conf, NoMemory, Request};
use crate::request;

/// Where in a request's life the module can be called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hook {
    Rewrite,
    Access,
    PreContent,
    Log,
}

/// What nginx does with the request next. There is no `NGX_OK`, which would grant access.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Continue,
    /// The request is paused, and the same handler is called when it resumes.
    Wait,
    Respond(u16),
}

impl Next {
    pub const FAIL: Self = Self::Respond(NGX_HTTP_INTERNAL_SERVER_ERROR as u16);
}

fn core_of(http: &ngx_http_conf_ctx_t) -> *mut ngx_http_core_main_conf_t {
    // SAFETY: the `http` block has a main configuration for every http module.
    unsafe { (*http.main_conf.add(ngx_http_core_module.ctx_index)).cast() }
}

impl Conf {
    pub(super) fn core(&self) -> *mut ngx_http_core_main_conf_t {
        // SAFETY: the parser is within the `http` block.
        core_of(unsafe { &*self.http() })
    }

    pub fn add_hook(&self, hook: Hook) -> Result<(), NoMemory> {
        let (phase, handler): (_, unsafe extern "C" fn(_) -> _) = match hook {
            Hook::Rewrite => (nginx_sys::ngx_http_phases_NGX_HTTP_REWRITE_PHASE, on_rewrite),
            Hook::Access => (nginx_sys::ngx_http_phases_NGX_HTTP_ACCESS_PHASE, ON_ACCESS),
            Hook::PreContent => (nginx_sys::ngx_http_phases_NGX_HTTP_PRECONTENT_PHASE, on_pre_content),
            Hook::Log => (nginx_sys::ngx_http_phases_NGX_HTTP_LOG_PHASE, on_log),
        };
        // SAFETY: the core module's main configuration holds an array of handlers for each phase.
        unsafe {
            let handlers = &mut (*self.core()).phases[phase as usize].handlers;
            let place = ngx_array_push(handlers).cast::<ngx_http_handler_pt>();
            if place.is_null() {
                return Err(NoMemory);
            }
            place.write(Some(handler));
        }
        Ok(())
    }
}

/// A static, so that the function has the one address by which it is found again.
static ON_ACCESS: unsafe extern "C" fn(*mut ngx_http_request_t) -> ngx_int_t = on_access;

/// Puts our handler first in the access phase, under the checker of an ordinary phase. That phase's
/// own skips subrequests, and with `satisfy any` lets one handler skip or overrule another.
///
/// # Safety
///
/// `http` must be a finished `http` block that serves no request yet.
pub(super) unsafe fn lead_access_phase(http: &ngx_http_conf_ctx_t) {
    // SAFETY: the engine's handlers end with one that has no checker, and nothing else is using them.
    let steps = unsafe {
        let first = (*core_of(http)).phase_engine.handlers;
        slice::from_raw_parts_mut(first, (0..).take_while(|index| (*first.add(*index)).checker.is_some()).count())
    };
    let is_ours = |handler| ptr::fn_addr_eq(handler, ON_ACCESS);
    let Some(ours) = steps.iter().position(|step| step.handler.is_some_and(is_ours)) else { return };
    let Some(checker) = steps[ours].checker.replace(ngx_http_core_generic_phase) else { return };
    let is_access = |other| ptr::fn_addr_eq(other, checker);
    let first = steps[..ours].iter().position(|step| step.checker.is_some_and(is_access)).unwrap_or(ours);
    steps[first..=ours].rotate_right(1);
}

/// # Safety
///
/// `raw` must be a request that nginx is processing.
#[inline(always)]
unsafe fn run(raw: *mut ngx_http_request_t, handler: impl for<'r> FnOnce(Request<'r>) -> Next) -> ngx_int_t {
    // SAFETY: the caller vouches for the request, and the handler works for any lifetime.
    let request = unsafe { Request::from_raw(raw) };
    match guard(|| request.log(), || handler(request)).unwrap_or_else(|| request::fail(request)) {
        Next::Continue => NGX_DECLINED as _,
        Next::Wait => NGX_DONE as _,
        Next::Respond(status) => status as _,
    }
}

macro_rules! handlers {
    ($($name:ident),*) => {$(
        unsafe extern "C" fn $name(raw: *mut ngx_http_request_t) -> ngx_int_t {
            // SAFETY: nginx passes a request that it is processing.
            unsafe { run(raw, request::$name) }
        }
    )*};
}

handlers!(on_rewrite, on_access, on_pre_content);

unsafe extern "C" fn on_log(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing.
    let request = unsafe { Request::from_raw(raw) };
    guard(|| request.log(), || request::on_log(request));
    NGX_OK as _
}
