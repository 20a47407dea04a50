//! The module's variables in `stream`.

use std::ptr;

use nginx_sys::{ngx_hash_key_t, ngx_int_t, ngx_variable_value_t};

use super::bindings::{NGX_STREAM_VAR_NOCACHEABLE, ngx_stream_session_t, ngx_stream_variable_t};
use super::conf::StreamConf;
use super::module::StreamModule;
use super::session::Stream;
use crate::error::ConfError;
use crate::guard::guard;
use crate::raw::{ERROR, OK, bytes, string};
use crate::variable::{SMALLEST_HASH_BUCKET, write_value};

impl<M: StreamModule> StreamConf<'_, M> {
    /// The names, in lower case, of the variables that the block uses and nothing has added. Call it only in
    /// [`StreamModule::stream_postconfiguration`].
    pub fn undefined_variables(self) -> Vec<Vec<u8>> {
        // SAFETY: these are the types of the core module's arrays, and the names lie in the configuration's pool.
        unsafe {
            let core = &*self.core_main();
            if core.variables.elts.is_null() {
                return Vec::new();
            }
            let defined = core.variables_keys.as_ref().map_or(&[][..], |it| it.keys.as_slice::<ngx_hash_key_t>());
            let used = core.variables.as_slice::<ngx_stream_variable_t>().iter().map(|variable| bytes(variable.name));
            used.filter(|name| defined.iter().all(|key| bytes(key.key) != *name)).map(Vec::from).collect()
        }
    }

    /// Adds one of those, which [`StreamModule::read_stream_variable`] provides. It is never cached.
    pub fn add_variable(self, name: &[u8], variable: M::Variable) -> Result<(), ConfError> {
        let data = self.parser().keep(variable)?.expose_provenance();
        // SAFETY: the core module has made its keys by the time that any directive is read, and nginx copies the name.
        unsafe {
            let size = &mut (*self.core_main()).variables_hash_bucket_size;
            *size = (*size).max(SMALLEST_HASH_BUCKET);
            let add = self.main_entry().symbols.add_variable;
            let added = add(self.parser().0, &mut string(name), NGX_STREAM_VAR_NOCACHEABLE as _).as_mut();
            let added = added.filter(|added| added.set_handler.is_none()).ok_or(ConfError::Logged)?;
            (added.get_handler, added.data) = (Some(get::<M> as _), data);
        }
        Ok(())
    }
}

unsafe extern "C" fn get<M: StreamModule>(
    session: *mut ngx_stream_session_t,
    value: *mut ngx_variable_value_t,
    data: usize,
) -> ngx_int_t {
    // SAFETY: nginx passes a session that it is processing, and the data that `add_variable` kept.
    let (stream, variable) = unsafe { (Stream::<M>::from_raw(session), &*ptr::with_exposed_provenance(data)) };
    let read = || guard(|| stream.log(), || M::read_stream_variable(stream, variable));
    let Some(Ok(text)) = stream.main_entry().permit.forbid_during(read) else { return ERROR };
    // SAFETY: nginx passes a place for the value, and the text lives as long as the session.
    unsafe { write_value(value, text) };
    OK
}
