//! The structures by which nginx loads the module.

use nginx_sys::{
    NGX_CORE_MODULE, NGX_HTTP_LOC_CONF_OFFSET, NGX_HTTP_MODULE, ngx_command_t, ngx_core_module_t, ngx_http_module_t,
    ngx_module_t,
};

use crate::lifecycle;
use crate::module::Module;
use crate::raw::string;

/// Exports a [`StreamModule`](crate::StreamModule) under a name, with the symbols that `load_module` looks for. A shared object can hold one.
///
/// ```ignore
/// export_module!(ngx_http_example_module, Example);
/// ```
#[macro_export]
macro_rules! export_module {
    ($name:ident, $module:ty) => {
        const _: () = {
            use ::std::ffi::c_char;
            use ::std::ptr;

            use $crate::exported;

            // The type is named once, and outside every `unsafe` item.
            type Exported = $module;

            const COMMAND_COUNT: usize = <Exported as $crate::Module>::DIRECTIVES.len() + 1;

            static mut COMMANDS: [exported::ngx_command_t; COMMAND_COUNT] = exported::commands::<Exported, _>();
            static CALLBACKS: exported::ngx_http_module_t = exported::callbacks::<Exported>();
            static STATE_CLEANUP: exported::Cleanup = exported::end_state::<Exported>;

            #[unsafe(export_name = ::std::stringify!($name))]
            static mut DEFINITION: exported::ngx_module_t =
                exported::definition::<Exported>(&CALLBACKS, (&raw mut COMMANDS).cast());

            static FILTER_CALLBACKS: exported::ngx_http_module_t = exported::filter_callbacks::<Exported>();
            static mut FILTER_DEFINITION: exported::ngx_module_t = exported::filter_definition(&FILTER_CALLBACKS);

            static mut CORE_CALLBACKS: exported::ngx_core_module_t =
                exported::core_callbacks::<Exported>(::std::stringify!($name));
            static mut CORE_DEFINITION: exported::ngx_module_t = exported::core_definition(&raw mut CORE_CALLBACKS);

            const STREAM_COMMAND_COUNT: usize = <Exported as $crate::StreamModule>::STREAM_DIRECTIVES.len() + 1;
            static mut STREAM_COMMANDS: [exported::ngx_command_t; STREAM_COMMAND_COUNT] =
                exported::stream_commands::<Exported, _>();
            static STREAM_CALLBACKS: exported::ngx_stream_module_t = exported::stream_callbacks::<Exported>();
            static mut STREAM_DEFINITION: exported::ngx_module_t =
                exported::stream_definition(&STREAM_CALLBACKS, (&raw mut STREAM_COMMANDS).cast());

            const CORE_NAME: *const c_char = ::std::concat!(::std::stringify!($name), "_core\0").as_ptr().cast();
            const STREAM_NAME: *const c_char = ::std::concat!(::std::stringify!($name), "_stream\0").as_ptr().cast();
            const NAME: *const c_char = ::std::concat!(::std::stringify!($name), "\0").as_ptr().cast();
            const FILTER_NAME: *const c_char = ::std::concat!(::std::stringify!($name), "_filter\0").as_ptr().cast();

            #[unsafe(export_name = "ngx_modules")]
            static mut MODULES: [*mut exported::ngx_module_t; 5] = [
                &raw mut DEFINITION,
                &raw mut FILTER_DEFINITION,
                &raw mut CORE_DEFINITION,
                &raw mut STREAM_DEFINITION,
                ptr::null_mut(),
            ];

            #[unsafe(export_name = "ngx_module_names")]
            static mut MODULE_NAMES: [*const c_char; 5] = [NAME, FILTER_NAME, CORE_NAME, STREAM_NAME, ptr::null()];

            // Filters run in the reverse of this order, so the body filter comes after the one that reads files.
            #[unsafe(export_name = "ngx_module_order")]
            static mut MODULE_ORDER: [*const c_char; 3] =
                [FILTER_NAME, c"ngx_http_copy_filter_module".as_ptr(), ptr::null()];

            // SAFETY: all these statics are made for this type.
            unsafe impl exported::Exported for Exported {
                #[inline]
                fn definition() -> *const exported::ngx_module_t {
                    &raw const DEFINITION
                }

                fn core_definition() -> *const exported::ngx_module_t {
                    &raw const CORE_DEFINITION
                }

                fn stream_definition() -> *const exported::ngx_module_t {
                    &raw const STREAM_DEFINITION
                }

                #[inline]
                fn state_cleanup() -> exported::Cleanup {
                    STATE_CLEANUP
                }
            }
        };
    };
}

/// The module as nginx knows it.
pub const fn definition<M: Module>(
    callbacks: &'static ngx_http_module_t,
    commands: *mut ngx_command_t,
) -> ngx_module_t {
    ngx_module_t {
        ctx: (&raw const *callbacks).cast_mut().cast(),
        commands,
        type_: NGX_HTTP_MODULE as _,
        init_module: Some(lifecycle::init_module::<M>),
        init_process: Some(lifecycle::init_process::<M>),
        exit_process: Some(lifecycle::exit_process),
        ..ngx_module_t::default()
    }
}

/// What nginx calls while it reads the `http` block.
pub const fn callbacks<M: Module>() -> ngx_http_module_t {
    ngx_http_module_t {
        preconfiguration: Some(lifecycle::preconfiguration::<M>),
        postconfiguration: Some(lifecycle::postconfiguration::<M>),
        create_main_conf: Some(lifecycle::create_main_conf::<M>),
        init_main_conf: None,
        create_srv_conf: None,
        merge_srv_conf: None,
        create_loc_conf: Some(lifecycle::create_location_conf::<M>),
        merge_loc_conf: Some(lifecycle::merge_location::<M>),
    }
}

/// The module as a core module, which nginx calls before and after all blocks.
pub const fn core_definition(callbacks: *mut ngx_core_module_t) -> ngx_module_t {
    ngx_module_t { ctx: callbacks.cast(), type_: NGX_CORE_MODULE as _, ..ngx_module_t::default() }
}

/// What nginx calls in that.
pub const fn core_callbacks<M: Module>(name: &'static str) -> ngx_core_module_t {
    ngx_core_module_t {
        name: string(name.as_bytes()),
        create_conf: Some(lifecycle::create_core_conf::<M>),
        init_conf: Some(lifecycle::init_core_conf::<M>),
    }
}

/// The body filter is a module by itself, since it needs another place in nginx's order than the handlers have.
pub const fn filter_definition(callbacks: &'static ngx_http_module_t) -> ngx_module_t {
    ngx_module_t {
        ctx: (&raw const *callbacks).cast_mut().cast(),
        type_: NGX_HTTP_MODULE as _,
        ..ngx_module_t::default()
    }
}

/// What nginx calls in the body filter's module.
pub const fn filter_callbacks<M: Module>() -> ngx_http_module_t {
    ngx_http_module_t {
        preconfiguration: None,
        postconfiguration: Some(lifecycle::install_body_filter::<M>),
        create_main_conf: None,
        init_main_conf: None,
        create_srv_conf: None,
        merge_srv_conf: None,
        create_loc_conf: None,
        merge_loc_conf: None,
    }
}

/// A command for each directive, and the empty one that ends the list.
pub const fn commands<M: Module, const COUNT: usize>() -> [ngx_command_t; COUNT] {
    let mut commands = [ngx_command_t::empty(); COUNT];
    let mut index = 0;
    while index + 1 < COUNT {
        let (name, context) = M::DIRECTIVES[index];
        commands[index] = ngx_command_t {
            name: string(name.to_bytes()),
            type_: context.flags(),
            set: Some(lifecycle::read_directive::<M>),
            conf: NGX_HTTP_LOC_CONF_OFFSET,
            ..ngx_command_t::empty()
        };
        index += 1;
    }
    commands
}
