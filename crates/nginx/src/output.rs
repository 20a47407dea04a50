//! The chain of buffers that a body filter passes on, when that is not the one which it was given.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;

use nginx_sys::{ngx_alloc_chain_link, ngx_buf_t, ngx_chain_get_free_buf, ngx_chain_t, ngx_chain_update_chains};

use crate::error::NoMemory;
use crate::pool::Pool;

const OWN_BUFFER_BYTES: usize = 4096;

/// nginx tells whose a buffer is by an address.
static TAG: u8 = 0;

/// What a response's filter is about to send.
pub struct Output<'r> {
    pool: Pool<'r>,
    /// The buffers that [`send`](Self::send) has filled. Those that have gone out are used again.
    free: *mut ngx_chain_t,
    busy: *mut ngx_chain_t,
    first: *mut ngx_chain_t,
    last: *mut ngx_chain_t,
    /// Makes `'r` invariant, so that the outputs of two requests cannot be swapped.
    life: PhantomData<*mut &'r ()>,
}

impl<'r> Output<'r> {
    pub(crate) fn new(pool: Pool<'r>) -> Self {
        let none = ptr::null_mut();
        Self { pool, free: none, busy: none, first: none, last: none, life: PhantomData }
    }

    /// Adds a copy of `bytes`.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), NoMemory> {
        bytes.chunks(OWN_BUFFER_BYTES).try_for_each(|bytes| {
            // SAFETY: a free buffer is new and empty, or is one of ours that has gone out, and has that much room.
            unsafe {
                let link = ngx_chain_get_free_buf(self.pool.as_ptr(), &raw mut self.free).as_mut().ok_or(NoMemory)?;
                let buffer = &mut *link.buf;
                if buffer.start.is_null() {
                    buffer.start = self.pool.reserve::<[u8; OWN_BUFFER_BYTES]>()?.cast();
                    (buffer.end, buffer.tag) = (buffer.start.add(OWN_BUFFER_BYTES), tag());
                }
                buffer.start.copy_from(bytes.as_ptr(), bytes.len());
                (buffer.pos, buffer.last) = (buffer.start, buffer.start.add(bytes.len()));
                buffer.set_temporary(1);
                buffer.set_flush(1);
                self.push_link(link);
            }
            Ok(())
        })
    }

    /// Adds a buffer as it is.
    ///
    /// # Safety
    ///
    /// The buffer must last until it has gone out.
    pub(crate) unsafe fn push(&mut self, buffer: *mut ngx_buf_t) -> Result<(), NoMemory> {
        // SAFETY: the pool is valid, and the link is new.
        unsafe {
            let link = ngx_alloc_chain_link(self.pool.as_ptr()).as_mut().ok_or(NoMemory)?;
            link.buf = buffer;
            self.push_link(link);
        }
        Ok(())
    }

    /// The chain so far. Give it to [`recycle`](Self::recycle) once the next filter has returned.
    pub(crate) fn take(&mut self) -> *mut ngx_chain_t {
        self.last = ptr::null_mut();
        std::mem::take(&mut self.first)
    }

    /// # Safety
    ///
    /// `chain` must come from [`take`](Self::take), and not be used again.
    pub(crate) unsafe fn recycle(&mut self, mut chain: *mut ngx_chain_t) {
        // SAFETY: all three chains lie in the pool.
        unsafe {
            ngx_chain_update_chains(self.pool.as_ptr(), &raw mut self.free, &raw mut self.busy, &raw mut chain, tag())
        };
    }

    /// # Safety
    ///
    /// The link must lie in the pool, and be in no chain.
    unsafe fn push_link(&mut self, link: *mut ngx_chain_t) {
        // SAFETY: `last` is null, or the last link of the chain.
        unsafe {
            (*link).next = ptr::null_mut();
            *self.last.as_mut().map_or(&mut self.first, |last| &mut last.next) = link;
        }
        self.last = link;
    }
}

fn tag() -> *mut c_void {
    (&raw const TAG).cast_mut().cast()
}
