//! A request that stands for a connection, since nginx evaluates variables only for requests. It has no line and no
//! headers, like the one that nginx makes for a variable in `ssl_certificate`.

use std::ffi::c_void;
use std::io::Write;
use std::{mem, ptr, slice};

use nginx_sys::{
    NGX_HTTP_MODULE, NGX_HTTP_UNKNOWN, NGX_HTTP_VERSION_10, ngx_addr_t, ngx_connection_t, ngx_create_pool,
    ngx_destroy_pool, ngx_http_addr_conf_t, ngx_http_connection_t, ngx_http_core_main_conf_t, ngx_http_core_module,
    ngx_http_max_module, ngx_http_request_t, ngx_inet_set_port, ngx_log_t, ngx_parse_addr, ngx_pcalloc,
    ngx_pool_cleanup_add, ngx_pool_t, ngx_proxy_protocol_t, ngx_sock_ntop, ngx_str_t, ngx_table_elt_t,
    ngx_variable_value_t,
};

use crate::guard::guard;
use crate::module::{Module, Screening};
use crate::raw::{OK, bytes};
use crate::request::Request;

/// Enough for the module's state and a few variables, so that one block of memory usually does.
const SPARE_BYTES: usize = 768;
const LONGEST_ADDRESS: usize = "ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255".len();

#[repr(C)]
struct Bare {
    request: ngx_http_request_t,
    http_connection: ngx_http_connection_t,
    first_header: ngx_table_elt_t,
    client_text: [u8; LONGEST_ADDRESS],
}

/// Asks the module about the connection, which must be closed if this is false. With `proxied`, the client's address
/// is the one that it names.
///
/// # Safety
///
/// The connection must be open and have no request, and `address` must be the configuration of its local address.
pub unsafe fn screen<M: Module>(
    connection: *mut ngx_connection_t,
    address: *mut ngx_http_addr_conf_t,
    proxied: Option<&ngx_proxy_protocol_t>,
) -> bool {
    // SAFETY: the request is as complete as nginx's own would be, and the callback works for any lifetime. Its pool is
    // destroyed once: here, or by a cleanup of the connection's pool. The connection gets its own address back first.
    unsafe {
        let Some(bare) = create(connection, address) else { return false };
        name_client_in_log(connection);
        let own = ((*connection).sockaddr, (*connection).socklen, (*connection).addr_text);
        proxied.inspect(|header| take_address(bare, header));
        let request = Request::<M>::from_raw(bare.cast());
        let screening = guard(|| request.log(), || M::screen(request)).unwrap_or(Screening::Close);
        ((*connection).sockaddr, (*connection).socklen, (*connection).addr_text) = own;

        if screening == Screening::PassAndKeepState
            && let Some(cleanup) = ngx_pool_cleanup_add((*connection).pool, 0).as_mut()
        {
            (cleanup.handler, cleanup.data) = (Some(destroy as _), bare.cast());
            return true;
        }
        destroy(bare.cast());
        screening == Screening::Pass
    }
}

/// # Safety
///
/// As for [`screen`].
unsafe fn create(connection: *mut ngx_connection_t, address: *mut ngx_http_addr_conf_t) -> Option<*mut Bare> {
    // SAFETY: the address has a default server with all its configurations. All zeroes is valid for each part, which
    // lie one after another in one allocation, and whose sizes are multiples of their alignment.
    unsafe {
        let context = (*(*address).default_server).ctx;
        let core = (*(*context).main_conf.add(ngx_http_core_module.ctx_index)).cast::<ngx_http_core_main_conf_t>();
        let contexts_size = ngx_http_max_module * size_of::<*mut c_void>();
        let size = size_of::<Bare>() + contexts_size + (*core).variables.nelts * size_of::<ngx_variable_value_t>();
        let pool =
            ngx_create_pool((size_of::<ngx_pool_t>() + size + SPARE_BYTES).next_multiple_of(16), (*connection).log);
        let bare = ngx_pcalloc(pool.as_mut()?, size).cast::<Bare>();
        if bare.is_null() {
            ngx_destroy_pool(pool);
            return None;
        }
        ((*bare).http_connection.addr_conf, (*bare).http_connection.conf_ctx) = (address, context);

        let request = &raw mut (*bare).request;
        (*request).signature = NGX_HTTP_MODULE;
        ((*request).main, (*request).pool, (*request).connection) = (request, pool, connection);
        (*request).http_connection = &raw mut (*bare).http_connection;
        ((*request).main_conf, (*request).srv_conf) = ((*context).main_conf, (*context).srv_conf);
        (*request).loc_conf = (*context).loc_conf;
        (*request).ctx = bare.add(1).cast();
        (*request).variables = (*request).ctx.byte_add(contexts_size).cast();
        ((*request).method, (*request).http_version) = (NGX_HTTP_UNKNOWN as _, NGX_HTTP_VERSION_10 as _);
        ((*request).headers_in.content_length_n, (*request).headers_out.content_length_n) = (-1, -1);
        let now = nginx_sys::ngx_timeofday();
        ((*request).start_sec, (*request).start_msec) = (now.sec, now.msec);

        let headers = &raw mut (*request).headers_out.headers;
        ((*headers).last, (*headers).part.elts) = (&raw mut (*headers).part, (&raw mut (*bare).first_header).cast());
        ((*headers).size, (*headers).nalloc, (*headers).pool) = (size_of::<ngx_table_elt_t>(), 1, pool);
        Some(bare)
    }
}

/// Gives the connection the client's address from a PROXY header, as realip will for its requests.
///
/// # Safety
///
/// The caller must give the connection its own address back before the request is destroyed.
unsafe fn take_address(bare: *mut Bare, header: &ngx_proxy_protocol_t) {
    // SAFETY: the new address and its text lie in the request's pool, and the text has room for any address.
    unsafe {
        let (pool, connection, mut client) =
            ((*bare).request.pool, (*bare).request.connection, mem::zeroed::<ngx_addr_t>());
        if ngx_parse_addr(pool, &raw mut client, header.src_addr.data, header.src_addr.len) != OK {
            return;
        }
        ngx_inet_set_port(client.sockaddr, header.src_port);
        let data = (&raw mut (*bare).client_text).cast();
        let len = ngx_sock_ntop(client.sockaddr, client.socklen, data, LONGEST_ADDRESS, 0);
        ((*connection).sockaddr, (*connection).socklen) = (client.sockaddr, client.socklen);
        (*connection).addr_text = ngx_str_t { len, data };
    }
}

unsafe extern "C" fn destroy(bare: *mut c_void) {
    // SAFETY: this is called once. As in nginx, the request loses its pool before the pool's cleanups run.
    unsafe { ngx_destroy_pool(ptr::replace(&raw mut (*bare.cast::<Bare>()).request.pool, ptr::null_mut())) };
}

/// Until nginx has set a connection up, its log lines would not say whose it is.
///
/// # Safety
///
/// The connection must be open.
unsafe fn name_client_in_log(connection: *mut ngx_connection_t) {
    // SAFETY: a connection has a log of its own, in its pool. nginx replaces all three fields when it sets it up.
    let (log, number) = unsafe { (&mut *(*connection).log, (*connection).number) };
    if log.handler.is_none() {
        (log.connection, log.handler, log.data) = (number, Some(write_client as _), connection.cast());
    }
}

unsafe extern "C" fn write_client(log: *mut ngx_log_t, buffer: *mut u8, length: usize) -> *mut u8 {
    // SAFETY: the log's data is its connection, and nginx passes the rest of its line, which is written before it is read.
    unsafe {
        let connection = &*(*log).data.cast::<ngx_connection_t>();
        buffer.write_bytes(0, length);
        let mut rest = slice::from_raw_parts_mut(buffer, length);
        let parts =
            [b", client: ", bytes(connection.addr_text), b", server: ", bytes((*connection.listening).addr_text)];
        // A line that is too long is cut, as nginx's own are.
        let _ = parts.iter().try_for_each(|part| rest.write_all(part));
        rest.as_mut_ptr()
    }
}
