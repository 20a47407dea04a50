//! A request's upstream: how it has answered, and when nginx has finished with it.

use std::ffi::c_void;
use std::mem;

use nginx_sys::{
    ngx_delete_posted_event, ngx_event_t, ngx_http_request_t, ngx_http_upstream_state_t, ngx_http_upstream_t,
    ngx_int_t, ngx_post_event, ngx_posted_events,
};

use crate::bit_fields::BitFields;
use crate::error::NoMemory;
use crate::guard::guard;
use crate::module::Module;
use crate::raw::{DECLINED, DONE};
use crate::request::Request;

/// One try at an upstream.
#[derive(Clone, Copy, Debug)]
pub enum UpstreamTry {
    /// A server was chosen. This is `$upstream_status`, or 0 while there is none.
    Server(u16),
    /// No server was asked, as for a response from the cache.
    NoServer,
}

type Finalize = Option<unsafe extern "C" fn(*mut ngx_http_request_t, ngx_int_t)>;

/// The handler that ours has replaced. It is attached to the request, since an upstream has no room for a module's data.
struct Replaced {
    upstream: *mut ngx_http_upstream_t,
    finalize: Finalize,
    /// nginx calls the handler before it closes the upstream's connection, so the module hears of it from this event.
    finished: ngx_event_t,
}

impl<'r, M: Module> Request<'r, M> {
    /// Its tries so far, through all internal redirects, the oldest first.
    pub fn upstream_tries(self) -> impl Iterator<Item = UpstreamTry> + use<'r, M> {
        // SAFETY: the array and the upstream lie in the request's pool. The array is read anew for each item, since it
        // may move as it grows.
        let state = move |index| unsafe {
            let states = (*self.0).upstream_states.as_ref().filter(|states| index < states.nelts)?;
            Some(states.elts.cast::<ngx_http_upstream_state_t>().add(index).read())
        };
        // A state without a peer only separates two upstreams.
        let tries = (0..).map_while(state).filter(|state| !state.peer.is_null());
        // SAFETY: as above.
        let asked_nobody = unsafe { (*self.0).upstream.as_ref() }.is_some_and(|upstream| upstream.state.is_null());
        tries.map(|state| UpstreamTry::Server(state.status as u16)).chain(asked_nobody.then_some(UpstreamTry::NoServer))
    }

    /// Has [`Module::upstream_read`] called once the upstream's response has been read in full or has broken off,
    /// unless the request ends first. False if none is being read.
    pub fn watch_upstream(self) -> Result<bool, NoMemory> {
        // SAFETY: the upstream and the cleanup lie in the request's pool. nginx clears `cleanup` when it finalizes an
        // upstream, and calls `finalize_request` just then. All zeroes is an idle event.
        unsafe {
            let upstream = (*self.0).upstream;
            if upstream.is_null() || (*upstream).cleanup.is_null() {
                return Ok(false);
            }
            if self.replaced().is_none() {
                let (data, log) = (self.0.cast(), (*(*self.0).connection).log);
                let finished = ngx_event_t { handler: Some(on_finished::<M>), data, log, ..mem::zeroed() };
                self.attach(MARK, Replaced { upstream, finalize: (*upstream).finalize_request, finished })?;
                (*upstream).finalize_request = Some(on_finalize::<M>);
            }
        }
        Ok(true)
    }

    fn replaced(self) -> Option<*mut Replaced> {
        // SAFETY: the request and its attachments are valid.
        self.attachments::<Replaced>(MARK).find(|it| unsafe { (**it).upstream == (*self.0).upstream })
    }
}

unsafe extern "C" fn on_finalize<M: Module>(raw: *mut ngx_http_request_t, status: ngx_int_t) {
    // SAFETY: nginx passes a request that it is processing, and the handler that was replaced takes the same. The
    // event is taken from the queue before its pool is freed.
    unsafe {
        let Some(replaced) = Request::<M>::from_raw(raw).replaced() else { return };
        (*replaced).finalize.inspect(|finalize| finalize(raw, status));
        // With these two, the request is being terminated or is led on to another upstream.
        if status != DONE && status != DECLINED {
            ngx_post_event(&raw mut (*replaced).finished, &raw mut ngx_posted_events);
        }
    }
}

unsafe extern "C" fn on_finished<M: Module>(event: *mut ngx_event_t) {
    // SAFETY: the event's data is its request, whose pool has not been freed. Nothing else runs in a posted event.
    let request = unsafe { Request::<M>::from_raw((*event).data.cast()) };
    // `post_action` may have led the request on to another upstream since, which has yet to be read.
    if request.replaced().is_some_and(|it| it.wrapping_byte_add(mem::offset_of!(Replaced, finished)).cast() == event) {
        guard(|| request.log(), || request.state().inspect(|state| M::upstream_read(request, state)));
    }
}

/// A static, so that the function has the one address by which our cleanups are known.
static MARK: unsafe extern "C" fn(*mut c_void) = forget_replaced;

unsafe extern "C" fn forget_replaced(replaced: *mut c_void) {
    // SAFETY: this is the cleanup's own data, and the pool is not freed yet.
    unsafe {
        let finished = &raw mut (*replaced.cast::<Replaced>()).finished;
        if (*finished.bits()).posted() != 0 {
            ngx_delete_posted_event(finished);
        }
    }
}
