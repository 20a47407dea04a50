//! The filter in which the module sees a response's body, after files have been read and before it is compressed.

use std::cell::Cell;
use std::ffi::c_void;
use std::{iter, ptr, slice};

use nginx_sys::{
    ngx_buf_t, ngx_chain_t, ngx_http_output_body_filter_pt, ngx_http_request_t, ngx_http_top_body_filter, ngx_int_t,
    ngx_pcalloc,
};

use crate::bit_fields::BitFields;
use crate::conf::Conf;
use crate::error::NoMemory;
use crate::guard::guard;
use crate::module::{Cleanup, Module};
use crate::output::Output;
use crate::pool::Pool;
use crate::raw::ERROR;
use crate::request::Request;
use crate::thread::ThreadBound;

static NEXT_FILTER: ThreadBound<Cell<ngx_http_output_body_filter_pt>> = ThreadBound::new(Cell::new(None));
static MARK: Cleanup = forget;

/// What the module does with a response's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    /// [`Module::read_response`] sees each piece.
    Read,
    /// [`Module::edit_response`] may shorten each piece, and send other bytes before it.
    Edit,
}

/// Attached to a request whose response is watched.
struct Watched<'r> {
    watch: Watch,
    output: Output<'r>,
    /// Room in which a piece is edited, if its own memory may not be written to.
    scratch: &'r mut [u8],
}

/// It must be called once for each configuration, in the `postconfiguration` of the filter's own module.
pub fn install<M: Module>(conf: Conf<'_, M>) {
    // SAFETY: nginx builds the chain anew for each configuration, on this thread.
    unsafe {
        NEXT_FILTER.on(conf.parser().event_loop().0).set(ngx_http_top_body_filter);
        ngx_http_top_body_filter = Some(filter::<M>);
    }
}

impl<M> Request<'_, M> {
    /// Has the module shown the body of the client's response. Call it once, from the header filter.
    pub fn watch_response(self, watch: Watch) -> Result<(), NoMemory> {
        // SAFETY: the request is valid, and the mark is this type's.
        unsafe {
            let main = (*self.0).main;
            self.attach(MARK, Watched { watch, output: Output::new(self.pool()), scratch: &mut [] })?;
            (*main.bits()).set_filter_need_in_memory(1);
            // The part that a client asks for might leave out what the module looks for.
            (*main.bits()).set_allow_ranges(0);
            if watch == Watch::Edit {
                (*main).headers_out.content_length_n = -1;
                if let Some(header) =
                    ptr::replace(&raw mut (*main).headers_out.content_length, ptr::null_mut()).as_mut()
                {
                    header.hash = 0;
                }
            }
        }
        Ok(())
    }
}

unsafe extern "C" fn filter<M: Module>(raw: *mut ngx_http_request_t, chain: *mut ngx_chain_t) -> ngx_int_t {
    // SAFETY: nginx passes a request that it is processing, and the next filter takes the same.
    unsafe {
        let request = Request::<M>::from_raw(raw);
        if (*raw.bits()).filter_need_in_memory() == 0 { next_filter(request, chain) } else { show(request, chain) }
    }
}

/// It is apart from `filter`, so that other responses pay for no stack frame.
#[inline(never)]
unsafe extern "C" fn show<M: Module>(request: Request<'_, M>, chain: *mut ngx_chain_t) -> ngx_int_t {
    let watched = request.attachments::<Watched<'_>>(MARK).next().filter(|_| request.is_main());
    let Some((watched, state)) = watched.and_then(|watched| Some((watched, request.state()?))) else {
        // SAFETY: the caller passes on what nginx gave it.
        return unsafe { next_filter(request, chain) };
    };
    // SAFETY: each link has a buffer, which the copy filter has put in memory. The attachment lies in the request's pool,
    // and is borrowed only while no filter runs.
    unsafe {
        let buffers = iter::successors(chain.as_ref(), |link| link.next.as_ref()).map(|link| link.buf);
        if (*watched).watch == Watch::Read {
            for buffer in buffers {
                guard(|| request.log(), || M::read_response(state, contents(buffer), (*buffer).last_buf() != 0));
            }
            return next_filter(request, chain);
        }
        let (pool, output) = (request.pool(), &raw mut (*watched).output);
        let edit_all = || buffers.into_iter().try_for_each(|buffer| edit::<M>(state, buffer, pool, &mut *watched));
        if guard(|| request.log(), edit_all) != Some(Ok(())) {
            return ERROR;
        }
        let edited = (*output).take();
        let status = next_filter(request, edited);
        (*output).recycle(edited);
        status
    }
}

/// The buffer itself is passed on wherever that is possible, so that its owner still waits for a slow client.
///
/// # Safety
///
/// `buffer` must be one that the filter was given.
unsafe fn edit<'r, M: Module>(
    state: &'r M::State<'r>,
    buffer: *mut ngx_buf_t,
    pool: Pool<'r>,
    Watched { output, scratch, .. }: &mut Watched<'r>,
) -> Result<(), NoMemory> {
    // SAFETY: a filter may shorten any buffer, and write to one that is temporary. All zeroes is an empty buffer.
    unsafe {
        let (is_last, length) = ((*buffer).last_buf() != 0, contents(buffer).len());
        if length > 0 {
            let kept = match (*buffer).temporary() {
                0 => edit_copy::<M>(state, contents(buffer), pool, scratch, output)?,
                _ => M::edit_response(state, Some(slice::from_raw_parts_mut((*buffer).pos, length)), output)?,
            };
            (*buffer).last = (*buffer).pos.add(kept.min(length));
            // `sendfile` would send the bytes as they were.
            (*buffer).set_in_file(0);
            (*buffer).set_last_buf(0);
            if kept > 0 {
                output.push(buffer)?;
            }
        } else if !is_last {
            output.push(buffer)?;
        }
        if is_last {
            M::edit_response(state, None, output)?;
            let end =
                ngx_pcalloc(pool.as_ptr(), size_of::<ngx_buf_t>()).cast::<ngx_buf_t>().as_mut().ok_or(NoMemory)?;
            end.set_last_buf(1);
            output.push(end)?;
        }
    }
    Ok(())
}

/// Returns how many of the piece's own first bytes go on. Only if others have moved is the copy sent in its place.
fn edit_copy<'r, M: Module>(
    state: &'r M::State<'r>,
    piece: &[u8],
    pool: Pool<'r>,
    scratch: &mut &'r mut [u8],
    output: &mut Output<'r>,
) -> Result<usize, NoMemory> {
    if scratch.len() < piece.len() {
        *scratch = pool.zeroes(piece.len().next_power_of_two())?;
    }
    let copy = &mut scratch[..piece.len()];
    copy.copy_from_slice(piece);
    let kept = M::edit_response(state, Some(copy), output)?.min(piece.len());
    if copy[..kept] == piece[..kept] { Ok(kept) } else { output.send(&copy[..kept]).map(|()| 0) }
}

/// # Safety
///
/// The buffer must stay valid and unchanged for `'a`.
unsafe fn contents<'a>(buffer: *mut ngx_buf_t) -> &'a [u8] {
    // SAFETY: a buffer that is marked as in memory has these bytes.
    unsafe {
        let buffer = &*buffer;
        let is_in_memory = buffer.temporary() | buffer.memory() | buffer.mmap() != 0 && buffer.pos < buffer.last;
        if is_in_memory { slice::from_raw_parts(buffer.pos, buffer.last.offset_from_unsigned(buffer.pos)) } else { &[] }
    }
}

/// # Safety
///
/// The caller must be the body filter.
#[inline]
unsafe fn next_filter<M>(request: Request<'_, M>, chain: *mut ngx_chain_t) -> ngx_int_t {
    // SAFETY: the next filter takes the same request.
    NEXT_FILTER.on(request.event_loop().0).get().map_or(ERROR, |next| unsafe { next(request.0, chain) })
}

unsafe extern "C" fn forget(watched: *mut c_void) {
    // SAFETY: this is the attachment, in a pool that is not freed yet. The write keeps the compiler from merging this
    // function with another that does nothing, since it is known by its address.
    unsafe { (&raw mut (*watched.cast::<Watched<'_>>()).watch).write_volatile(Watch::Read) };
}
