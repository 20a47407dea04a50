//! The structures by which nginx loads the module.

use nginx_sys::{NGX_HTTP_LOC_CONF_OFFSET, NGX_HTTP_MODULE, ngx_command_t, ngx_http_module_t, ngx_module_t};

use crate::lifecycle;
use crate::module::Module;
use crate::raw::string;

/// Exports a [`Module`] under a name, with the symbols that `load_module` looks for. A shared object can hold one.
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

            #[unsafe(export_name = "ngx_modules")]
            static mut MODULES: [*mut exported::ngx_module_t; 2] = [&raw mut DEFINITION, ptr::null_mut()];

            #[unsafe(export_name = "ngx_module_names")]
            static mut MODULE_NAMES: [*const c_char; 2] =
                [::std::concat!(::std::stringify!($name), "\0").as_ptr().cast(), ptr::null()];

            // SAFETY: both statics are made for this type.
            unsafe impl exported::Exported for Exported {
                #[inline]
                fn definition() -> *const exported::ngx_module_t {
                    &raw const DEFINITION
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
        init_main_conf: Some(lifecycle::init_main_conf::<M>),
        create_srv_conf: None,
        merge_srv_conf: None,
        create_loc_conf: Some(lifecycle::create_location_conf::<M>),
        merge_loc_conf: Some(lifecycle::merge_location::<M>),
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
