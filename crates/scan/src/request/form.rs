//! Reads an urlencoded form.

use super::bad_body::BadBody;
use super::names::{is_named, resembles};
use super::reader::Reader;
use crate::buffer::Buffer;
use crate::json::LONGEST_NAME;
use crate::text::BYTE_ORDER_MARK;

#[derive(Default)]
pub struct Form {
    /// Whether the body is JSON, and so is read as a form only to see that it has no wanted field.
    pub is_json: bool,
    is_in_value: bool,
    /// Whether the name being read follows a semicolon, and so is a name only to some servers.
    is_after_semicolon: bool,
    /// The name so far, with `user[email]` turned into `user.email`.
    name: Buffer<LONGEST_NAME>,
    is_name_indented: bool,
    has_bracket: bool,
    /// The start of a percent escape.
    escape: Buffer<2>,
    is_wanted: bool,
    is_model: bool,
    has_seen_model: bool,
}

impl Form {
    pub fn feed(&mut self, mut input: &[u8], reader: &mut Reader) -> Result<(), BadBody> {
        loop {
            if self.is_in_value && !self.is_wanted {
                input = &input[memchr::memchr2(b'&', b';', input).unwrap_or(input.len())..];
            }
            let Some((&byte, rest)) = input.split_first() else { return Ok(()) };
            input = rest;
            self.take(byte, reader)?;
        }
    }

    pub fn finish(&mut self, reader: &mut Reader) -> Result<(), BadBody> {
        self.take(b'&', reader)
    }

    fn take(&mut self, byte: u8, reader: &mut Reader) -> Result<(), BadBody> {
        let digit = |byte: u8| char::from(byte).to_digit(16).map(|digit| digit as u8);
        let escape = std::mem::take(&mut self.escape);
        match (escape.start(), digit(byte)) {
            ([b'%'], Some(_)) => {
                self.escape.push(&[b'%', byte]);
                return Ok(());
            }
            ([b'%', high], Some(low)) => return self.put(digit(*high).unwrap_or(0) << 4 | low, reader),
            // A broken escape stands for itself.
            (broken, _) => broken.iter().try_for_each(|byte| self.put(*byte, reader))?,
        }
        match byte {
            b'%' => self.escape.push(b"%"),
            b'+' => self.put(b' ', reader)?,
            b'=' if !self.is_in_value => self.end_name(reader)?,
            b'&' | b';' => {
                // A name with no `=` has an empty value, which some servers let replace another.
                if !self.is_in_value && !self.is_json {
                    self.end_name(reader)?;
                }
                if byte == b';' && self.is_wanted {
                    return Err(BadBody::Semicolon);
                }
                self.begin_name(byte == b';');
            }
            _ => self.put(byte, reader)?,
        }
        Ok(())
    }

    fn begin_name(&mut self, is_after_semicolon: bool) {
        self.name.clear();
        (self.is_in_value, self.is_wanted, self.is_model, self.is_name_indented) = Default::default();
        (self.has_bracket, self.is_after_semicolon) = (false, is_after_semicolon);
    }

    fn put(&mut self, byte: u8, reader: &mut Reader) -> Result<(), BadBody> {
        match byte {
            _ if self.is_in_value && !self.is_wanted => {}
            _ if self.is_in_value => {
                if let Some(llm) = reader.llm.as_mut().filter(|_| self.is_model) {
                    llm.push_model(&[byte]);
                }
                return reader.push_to_fields(&[byte]);
            }
            // PHP drops the spaces before a name.
            b' ' if self.name.given() == 0 => self.is_name_indented = true,
            b'[' => {
                self.has_bracket = true;
                self.name.push(b".");
            }
            b']' if self.has_bracket => {}
            _ => self.name.push(&[byte]),
        }
        Ok(())
    }

    fn end_name(&mut self, reader: &mut Reader) -> Result<(), BadBody> {
        self.is_in_value = true;
        for field in reader.fields.iter_mut() {
            if !self.is_json {
                field.leave();
            }
            if self.names(field.dotted())? {
                self.is_wanted = true;
                field.follow_whole_path().then_some(()).ok_or(BadBody::Repeated)?;
            }
        }
        if reader.llm.is_some() && self.names("model")? {
            if self.has_seen_model {
                return Err(BadBody::Repeated);
            }
            (self.is_wanted, self.is_model, self.has_seen_model) = (true, true, true);
        }
        Ok(())
    }

    /// Whether the name that was read is `wanted`, to every server.
    fn names(&self, wanted: &str) -> Result<bool, BadBody> {
        let name = self.name.start();
        let unmarked = name.strip_prefix(BYTE_ORDER_MARK).unwrap_or(name);
        // PHP and Rails let `user[]` or `user[x]` replace `user`.
        let is_container =
            self.has_bracket && name.get(wanted.len()) == Some(&b'.') && resembles(&name[..wanted.len()], wanted);
        if !is_container && !resembles(unmarked, wanted) {
            Ok(false)
        } else if self.is_json {
            Err(BadBody::AlsoAForm)
        } else if self.is_after_semicolon {
            Err(BadBody::Semicolon)
        } else if is_named(name, wanted)? && !self.is_name_indented {
            Ok(true)
        } else {
            Err(BadBody::OtherSpelling)
        }
    }
}
