//! The handlers by which nginx shows the module a session.

use std::ptr::NonNull;

use nginx_sys::{ngx_array_push, ngx_int_t};

use super::bindings::{
    ngx_stream_core_srv_conf_t, ngx_stream_handler_pt, ngx_stream_phases_NGX_STREAM_LOG_PHASE,
    ngx_stream_phases_NGX_STREAM_PREACCESS_PHASE, ngx_stream_session_t,
};
use super::conf::StreamConf;
use super::entries::{self, ServerEntry};
use super::module::{StreamHooks, StreamModule, StreamNext};
use super::session::Stream;
use super::{pacing, wait};
use crate::error::NoMemory;
use crate::guard::guard;
use crate::raw::{DECLINED, DONE, OK, SERVER_ERROR};

/// # Safety
///
/// It must be called in `postconfiguration`, before which nginx has no lists of handlers.
pub unsafe fn install<M: StreamModule>(conf: StreamConf<'_, M>, hooks: StreamHooks) -> Result<(), NoMemory> {
    let phases: [(_, _, ngx_stream_handler_pt); 2] = [
        (hooks.access, ngx_stream_phases_NGX_STREAM_PREACCESS_PHASE, Some(on_access::<M>)),
        (hooks.log, ngx_stream_phases_NGX_STREAM_LOG_PHASE, Some(on_log::<M>)),
    ];
    // SAFETY: the core module's main configuration has an array of handlers for each phase, and one of all servers. Each
    // of those has the module's entry.
    unsafe {
        for (_, phase, handler) in phases.into_iter().filter(|(is_wanted, ..)| *is_wanted) {
            let handlers = &raw mut (*conf.core_main()).phases[phase as usize].handlers;
            NonNull::new(ngx_array_push(handlers)).ok_or(NoMemory)?.cast::<ngx_stream_handler_pt>().write(handler);
            // Whichever module was loaded first, ours runs after `set`, which makes keys, and before the log is written.
            (*handlers).as_slice_mut::<ngx_stream_handler_pt>().rotate_right(1);
        }
        // `ssl_preread` ends its phase for all other handlers, so ours comes just before the server's content.
        let servers = (*conf.core_main()).servers.as_slice::<*mut ngx_stream_core_srv_conf_t>();
        for server in servers.iter().map(|server| &mut **server).filter(|it| hooks.content && it.handler.is_some()) {
            let entry = &*(*(*server.ctx).srv_conf.add(entries::index::<M>())).cast::<ServerEntry<M>>();
            entry.content.set(server.handler.replace(on_content::<M>));
        }
    }
    Ok(())
}

/// What a handler of a generic phase must return.
fn run<M: StreamModule>(stream: Stream<'_, M>, handler: impl FnOnce(Stream<'_, M>) -> StreamNext) -> ngx_int_t {
    match guard(|| stream.log(), || handler(stream)) {
        Some(StreamNext::Continue) => DECLINED,
        Some(StreamNext::Close(status @ 400..600)) => status as _,
        Some(StreamNext::Wait { milliseconds, id }) if wait::begin(stream, milliseconds, id) => DONE,
        _ => SERVER_ERROR,
    }
}

unsafe extern "C" fn on_access<M: StreamModule>(session: *mut ngx_stream_session_t) -> ngx_int_t {
    // SAFETY: nginx passes a session that it is processing, and the handler works for any lifetime.
    run(unsafe { Stream::from_raw(session) }, M::stream_access)
}

unsafe extern "C" fn on_content<M: StreamModule>(session: *mut ngx_stream_session_t) {
    // SAFETY: nginx passes a session that it is processing, and the adapter has returned before that is served or ended.
    unsafe {
        let stream = Stream::<M>::from_raw(session);
        match (run(stream, M::stream_content), stream.server_entry().content.get()) {
            (DONE, _) => {}
            (DECLINED, Some(content)) if start_pacing(stream).is_ok() => content(session),
            (status, _) => {
                (stream.main_entry().symbols.finalize)(session, if status < 0 { SERVER_ERROR } else { status } as _)
            }
        }
    }
}

fn start_pacing<M: StreamModule>(stream: Stream<'_, M>) -> Result<(), NoMemory> {
    let is_paced = stream.state().and_then(|state| guard(|| stream.log(), || M::is_paced(state))) == Some(true);
    if is_paced && stream.is_tcp() { pacing::install(stream) } else { Ok(()) }
}

unsafe extern "C" fn on_log<M: StreamModule>(session: *mut ngx_stream_session_t) -> ngx_int_t {
    // SAFETY: nginx passes a session that it is processing.
    let stream = unsafe { Stream::<M>::from_raw(session) };
    guard(|| stream.log(), || M::stream_log(stream));
    OK
}
