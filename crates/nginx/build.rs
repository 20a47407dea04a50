//! Generates the nginx structures whose bit fields the wrappers use, and those of `stream`, from the headers that
//! `nginx-sys` was built for.

use std::env;
use std::error::Error;
use std::path::Path;

const STRUCTURES: &str = "ngx_connection_s|ngx_event_s|ngx_http_addr_conf_s|ngx_http_core_loc_conf_s|ngx_http_request_s|ngx_variable_value_t";

const STREAM_ITEMS: &str = "ngx_stream_(session|module|conf_ctx|core_(main|srv)_conf|(compile_)?complex_value)_[st]\
    |ngx_stream_(variable|variable_value|phase|phase_engine|phase_handler)_[st]|ngx_stream_phases\
    |ngx_stream_(handler|content_handler|phase_handler|[gs]et_variable)_pt\
    |NGX_STREAM_(MODULE|MAIN_CONF|SRV_CONF|VAR_NOCACHEABLE)";

fn main() -> Result<(), Box<dyn Error>> {
    // Cargo also runs this again whenever it builds `nginx-sys` again.
    println!("cargo::rerun-if-changed=build.rs");

    println!("cargo::rustc-check-cfg=cfg(nginx_has_quic_ports)");
    if env::var("DEP_NGINX_VERSION_NUMBER")?.parse::<u32>()? >= 1_025_000 {
        println!("cargo::rustc-cfg=nginx_has_quic_ports");
    }

    let includes = env::var("DEP_NGINX_INCLUDE")?;
    // `nginx-sys` 0.5.0 publishes the definitions under the wrong key.
    let definitions = env::var("DEP_NGINX_CFLAGS").or_else(|_| env::var("DEP_NGINX_METADATA")).unwrap_or_default();
    let rust_version: bindgen::RustTarget = env::var("CARGO_PKG_RUST_VERSION")?.parse()?;

    let includes: Vec<_> = env::split_paths(&includes).collect();
    // nginx names this directory only if it was configured with `stream`.
    let stream = includes.iter().find(|path| path.ends_with("core")).ok_or("no src/core")?.with_file_name("stream");
    let generate = |header: &str, items: &str, file: &str| -> Result<(), Box<dyn Error>> {
        let bindings = bindgen::builder()
            .header_contents(
                "items.h",
                &format!("#include <ngx_config.h>\n#include <ngx_core.h>\n#include <{header}>\n"),
            )
            .clang_args(includes.iter().chain([&stream]).map(|path| format!("-I{}", path.display())))
            .clang_args(definitions.trim_start_matches("cflags=").split_whitespace())
            .allowlist_item(items)
            .allowlist_recursively(false)
            .rust_target(rust_version)
            .rust_edition(bindgen::RustEdition::Edition2024)
            .wrap_unsafe_ops(true)
            .formatter(bindgen::Formatter::None)
            .generate()?;
        Ok(bindings.write_to_file(Path::new(&env::var("OUT_DIR")?).join(file))?)
    };
    generate("ngx_http.h", STRUCTURES, "bit_fields.rs")?;
    generate("ngx_stream.h", STREAM_ITEMS, "stream.rs")
}
