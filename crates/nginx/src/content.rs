//! The content handler, by which the module answers a request itself.

use nginx_sys::{ngx_http_request_t, ngx_int_t};

use crate::bit_fields::BitFields;
use crate::conf::Conf;
use crate::guard::guard;
use crate::module::Module;
use crate::pause::{self, Action, Responder};
use crate::raw::{DONE, SERVER_ERROR};
use crate::request::Request;

impl<M: Module> Conf<'_, M> {
    /// Makes [`Module::content`] this level's content handler. As with `proxy_pass`, `/path` then leads to `/path/`.
    pub fn serve_content(self) {
        let has_slash = self.location_prefix().is_some_and(|prefix| prefix.ends_with(b"/"));
        let location = self.core_location();
        // SAFETY: the core location is valid.
        unsafe {
            (*location).handler = Some(on_content::<M>);
            (*location.bits()).set_auto_redirect(has_slash.into());
        }
    }
}

unsafe extern "C" fn on_content<M: Module>(raw: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing.
    let request = unsafe { Request::<M>::from_raw(raw) };
    let (suspension, waker) = request.suspend();
    if guard(|| request.log(), || M::content(request, Responder(waker))).is_none() {
        return SERVER_ERROR;
    }
    // SAFETY: this is the request's content handler, and the adapter has returned.
    unsafe {
        match suspension.take_action() {
            Some(Action::Reply(reply)) => reply.send(raw),
            None if pause::suspend::<M>(raw, suspension).is_ok() => {
                // nginx takes one count for `NGX_DONE`. This one is taken when the reply is sent.
                let main = (*raw).main.bits();
                (*main).set_count((*main).count() + 1);
                DONE
            }
            _ => SERVER_ERROR,
        }
    }
}
