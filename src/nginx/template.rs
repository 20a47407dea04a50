//! Text with variables in it.

use std::{mem, slice};

use nginx_sys::{
    ngx_http_compile_complex_value, ngx_http_compile_complex_value_t, ngx_http_complex_value, ngx_http_complex_value_t,
    ngx_http_get_flushed_variable, ngx_http_get_variable_index, ngx_str_t, ngx_variable_value_t,
};

use super::{Conf, NoMemory, OK, Request, Word, bytes, string};
use crate::config::ConfigError;

pub struct Template {
    /// As it was written.
    pub text: Word,
    code: Code,
}

enum Code {
    /// The index of a lone variable, which is read without the script engine and without a copy.
    Variable(usize),
    Script(Box<ngx_http_complex_value_t>),
}

impl Conf {
    pub fn compile(&self, text: Word) -> Result<Template, ConfigError> {
        let code = match text.lone_variable() {
            Some(name) => {
                // SAFETY: nginx copies the name.
                let index = unsafe { ngx_http_get_variable_index(self.0, &mut string(name)) };
                index.try_into().ok().map(Code::Variable)
            }
            None => self.compile_script(text).map(Code::Script),
        };
        Ok(Template { text, code: code.ok_or(ConfigError::Logged)? })
    }

    fn compile_script(&self, text: Word) -> Option<Box<ngx_http_complex_value_t>> {
        // SAFETY: both structures start as zeroes, and the text lives as long as the configuration.
        unsafe {
            let mut script = Box::new(mem::zeroed());
            let mut value = string(text.0);
            let mut job = ngx_http_compile_complex_value_t {
                cf: self.0,
                value: &raw mut value,
                complex_value: &raw mut *script,
                ..mem::zeroed()
            };
            (ngx_http_compile_complex_value(&raw mut job) == OK).then_some(script)
        }
    }
}

impl Template {
    /// The text for this request. A variable that is not found is empty.
    #[inline(always)]
    pub fn read<'r>(&self, request: Request<'r>) -> Result<&'r [u8], NoMemory> {
        match &self.code {
            // SAFETY: the index is one of this configuration, and values live as long as the request.
            Code::Variable(index) => unsafe {
                let Some(value) = ngx_http_get_flushed_variable(request.0, *index).as_ref() else { return Ok(&[]) };
                match length_of(value) {
                    0 => Ok(&[]),
                    length => Ok(slice::from_raw_parts(value.data, length)),
                }
            },
            // SAFETY: nginx only reads the script, and puts the result in the request's pool.
            Code::Script(script) => unsafe {
                let mut value = ngx_str_t::empty();
                let status = ngx_http_complex_value(request.0, (&raw const **script).cast_mut(), &raw mut value);
                if status == OK { Ok(bytes(value)) } else { Err(NoMemory) }
            },
        }
    }
}

/// Zero if the variable is not found. The generated accessors read bit by bit, for 70 instructions more.
#[inline(always)]
fn length_of(value: &ngx_variable_value_t) -> usize {
    const LENGTH: u32 = (1 << 28) - 1;
    const NOT_FOUND: u32 = 1 << 30;
    const { assert!(cfg!(target_endian = "little"), "bit fields lie in another order") };
    // SAFETY: the bit fields are one `unsigned`.
    let bits: u32 = unsafe { mem::transmute(value._bitfield_1) };
    debug_assert_eq!((bits & LENGTH, bits & NOT_FOUND != 0), (value.len(), value.not_found() != 0));
    if bits & NOT_FOUND == 0 { (bits & LENGTH) as usize } else { 0 }
}
