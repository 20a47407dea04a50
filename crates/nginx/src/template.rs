//! Text with variables in it.

use std::mem;

use nginx_sys::{
    ngx_http_compile_complex_value, ngx_http_compile_complex_value_t, ngx_http_complex_value, ngx_http_complex_value_t,
    ngx_http_get_flushed_variable, ngx_http_get_variable_index, ngx_str_t,
};

use crate::conf::Conf;
use crate::cycle::ReadPermit;
use crate::error::{ConfError, NoMemory};
use crate::module::Module;
use crate::raw::{OK, bytes, string};
use crate::request::Request;
use crate::variable::text_of;

/// Compiled text, such as `$host:$uri`. It can be read only for the requests of the configuration that compiled it.
pub struct Template {
    code: Code,
    permit: ReadPermit,
}

enum Code {
    /// The index of a lone variable, which is read without the script engine and without a copy.
    Variable(usize),
    /// It points into the configuration's pool.
    Script(Box<ngx_http_complex_value_t>),
}

impl<M: Module> Conf<'_, M> {
    /// Compiles `text`. nginx reports an unknown variable only at the end of the `http` block.
    pub fn compile(self, text: &[u8]) -> Result<Template, ConfError> {
        let code = match lone_variable(text) {
            Some(name) => {
                // SAFETY: nginx copies the name.
                let index = unsafe { ngx_http_get_variable_index(self.0, &mut string(name)) };
                Code::Variable(index.try_into().map_err(|_| ConfError::Logged)?)
            }
            None => Code::Script(self.compile_script(text)?),
        };
        Ok(Template { code, permit: self.parser().cycle().permit.clone() })
    }

    fn compile_script(self, text: &[u8]) -> Result<Box<ngx_http_complex_value_t>, ConfError> {
        let mut value = self.parser().keep_text(text)?;
        // SAFETY: both structures start as zeroes, and the text lives as long as the configuration.
        unsafe {
            let mut script = Box::new(mem::zeroed());
            let mut job = ngx_http_compile_complex_value_t {
                cf: self.0,
                value: &raw mut value,
                complex_value: &raw mut *script,
                ..mem::zeroed()
            };
            if ngx_http_compile_complex_value(&raw mut job) == OK { Ok(script) } else { Err(ConfError::Logged) }
        }
    }
}

impl Template {
    /// The text for this request. A variable that is not found is empty.
    ///
    /// # Panics
    ///
    /// If the request belongs to another configuration, and within [`Module::read_variable`] or [`Module::end`].
    #[inline(always)]
    pub fn read<'r, M>(&self, request: Request<'r, M>) -> Result<&'r [u8], NoMemory> {
        self.permit.check(request);
        match &self.code {
            // SAFETY: the index is one of the request's configuration, and values last until the pool's cleanups.
            Code::Variable(index) => unsafe {
                Ok(text_of(ngx_http_get_flushed_variable(request.0, *index)).unwrap_or_default())
            },
            // SAFETY: the script is one of the request's configuration, and nginx only reads it. The result lies in
            // the pool of the request or of the configuration.
            Code::Script(script) => unsafe {
                let mut value = ngx_str_t::empty();
                let status = ngx_http_complex_value(request.0, (&raw const **script).cast_mut(), &raw mut value);
                if status == OK { Ok(bytes(value)) } else { Err(NoMemory) }
            },
        }
    }
}

/// The name, if the text is `$name` or `${name}` and nothing else.
fn lone_variable(text: &[u8]) -> Option<&[u8]> {
    let name = text.strip_prefix(b"$")?;
    let name = name.strip_prefix(b"{").and_then(|name| name.strip_suffix(b"}")).unwrap_or(name);
    let is_capture = name.first().is_none_or(u8::is_ascii_digit);
    (!is_capture && name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')).then_some(name)
}
