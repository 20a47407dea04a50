//! Accessors for nginx's bit fields.
//!
//! `nginx-sys` has its own, from bindgen 0.72, which misplaces a request's bit fields from `uri_changes` on once
//! `port` precedes them, as it does since nginx 1.29.3 (rust-bindgen issue 3384). bindgen 0.73 places them as the C
//! compiler does. So the wrappers reach bit fields through `bits()`, which views the same memory as a structure that
//! this crate's bindgen has generated.
//!
//! This is a precaution: 0.72 is right about every field that the wrappers use, and about those of an event, on
//! which the timer and queue functions of `nginx-sys` rely.

#[allow(warnings, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use nginx_sys::*;

    include!(concat!(env!("OUT_DIR"), "/bit_fields.rs"));
}

/// A pointer to a structure with bit fields.
pub trait BitFields {
    type Generated;

    fn bits(self) -> *mut Self::Generated;
}

macro_rules! bit_fields {
    ($($name:ident),*) => {$(
        // The generated code asserts that its sizes and the offsets of its ordinary fields are the C compiler's.
        const _: () = assert!(size_of::<nginx_sys::$name>() == size_of::<generated::$name>());

        impl BitFields for *mut nginx_sys::$name {
            type Generated = generated::$name;

            #[inline]
            fn bits(self) -> *mut Self::Generated {
                self.cast()
            }
        }
    )*};
}

bit_fields!(ngx_connection_s, ngx_event_s, ngx_variable_value_t);
bit_fields!(ngx_http_addr_conf_s, ngx_http_core_loc_conf_s, ngx_http_request_s);
