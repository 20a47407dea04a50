//! Changing a request's body before it goes upstream.
//!
//! When nginx tries another upstream, it rewinds each buffer to its `start`, and takes the file's pieces to follow one
//! another. So no byte can be left out of the chain: bytes are overwritten where they lie, and others put in between.

use std::{mem, ptr};

use nginx_sys::{ngx_buf_t, ngx_chain_t, ngx_write_file};

use super::request::{RequestBody, Unreadable, size};
use crate::raw::string;

impl<M> RequestBody<'_, M> {
    /// Puts `text` in the place of `length` bytes from `at`, with spaces after it if it is shorter. At least one byte
    /// must follow those.
    pub fn replace(&mut self, at: u64, length: u64, text: &'static [u8]) -> Result<(), Unreadable> {
        let (in_place, more) = text.split_at(text.len().min(length as usize));
        let mut done = 0;
        while done < length as usize {
            let bytes = in_place.get(done..).filter(|rest| !rest.is_empty()).unwrap_or(&[b' '; 4096]);
            done += self.overwrite(at as usize + done, &bytes[..bytes.len().min(length as usize - done)])?;
        }
        if more.is_empty() { Ok(()) } else { self.insert((at + length) as usize, more) }
    }

    /// The link that has the byte at this offset, and the offset within it.
    fn find(&self, mut at: usize) -> Result<(*mut ngx_chain_t, usize), Unreadable> {
        for link in self.links() {
            // SAFETY: a link has a buffer.
            match at.checked_sub(unsafe { size((*link).buf) }) {
                Some(rest) => at = rest,
                None => return Ok((link, at)),
            }
        }
        Err(Unreadable)
    }

    /// Returns how many of the bytes it has written: those that lie in one buffer.
    fn overwrite(&mut self, at: usize, bytes: &[u8]) -> Result<usize, Unreadable> {
        let (link, offset) = self.find(at)?;
        // SAFETY: the range lies within the buffer, whose memory or file nginx has written itself.
        unsafe {
            let buffer = (*link).buf;
            let (start, length) = (bytes.as_ptr().cast_mut(), bytes.len().min(size(buffer) - offset));
            if (*buffer).in_file() == 0 {
                (*buffer).pos.add(offset).copy_from(start, length);
            } else if ngx_write_file((*buffer).file, start, length, (*buffer).file_pos + offset as i64) < 0 {
                return Err(Unreadable);
            }
            Ok(length)
        }
    }

    fn insert(&mut self, at: usize, text: &'static [u8]) -> Result<(), Unreadable> {
        let ((link, offset), request, pool) = (self.find(at)?, self.0.0, self.0.pool());
        // SAFETY: the request is valid.
        let length = unsafe { (*request).headers_in.content_length_n } + text.len() as i64;
        let length_text = pool.copy(itoa::Buffer::new().format(length).as_bytes()).map_err(|_| Unreadable)?;
        let parts = pool.reserve::<([ngx_chain_t; 2], [ngx_buf_t; 2])>().map_err(|_| Unreadable)?;
        // SAFETY: the new links and buffers lie in the request's pool, and the offset within the old buffer. nginx only
        // reads a buffer that is marked `memory`.
        unsafe {
            let (links, buffers) =
                ((&raw mut (*parts).0).cast::<ngx_chain_t>(), (&raw mut (*parts).1).cast::<ngx_buf_t>());
            let (before, middle, after) = ((*link).buf, buffers, buffers.add(1));
            let (start, end) = (text.as_ptr().cast_mut(), text.as_ptr_range().end.cast_mut());
            middle.write(ngx_buf_t { start, pos: start, last: end, end, ..mem::zeroed() });
            (*middle).set_memory(1);

            after.write(ptr::read(before));
            (*before).set_last_buf(0);
            (*before).set_flush(0);
            if (*before).in_file() != 0 {
                (*before).file_last = (*before).file_pos + offset as i64;
                (*after).file_pos = (*before).file_last;
            } else {
                (*before).last = (*before).pos.add(offset);
                ((*after).start, (*after).pos) = ((*before).last, (*before).last);
            }
            links.add(1).write(ngx_chain_t { buf: after, next: (*link).next });
            links.write(ngx_chain_t { buf: middle, next: links.add(1) });
            // nginx refuses to send an empty buffer.
            *link = if offset == 0 { links.read() } else { ngx_chain_t { buf: before, next: links } };

            (*request).headers_in.content_length_n = length;
            if let Some(header) = (*request).headers_in.content_length.as_mut() {
                header.value = string(length_text);
            }
        }
        Ok(())
    }
}
