//! Generates the nginx structures whose bit fields the wrappers use, from the headers that `nginx-sys` was built for.

use std::env;
use std::error::Error;
use std::path::Path;

const STRUCTURES: &str = "ngx_connection_s|ngx_event_s|ngx_http_addr_conf_s|ngx_http_core_loc_conf_s|ngx_http_request_s|ngx_variable_value_t";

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

    bindgen::builder()
        .header_contents("bit_fields.h", "#include <ngx_config.h>\n#include <ngx_core.h>\n#include <ngx_http.h>\n")
        .clang_args(env::split_paths(&includes).map(|path| format!("-I{}", path.display())))
        .clang_args(definitions.trim_start_matches("cflags=").split_whitespace())
        .allowlist_type(STRUCTURES)
        .allowlist_recursively(false)
        .rust_target(rust_version)
        .rust_edition(bindgen::RustEdition::Edition2024)
        .wrap_unsafe_ops(true)
        .formatter(bindgen::Formatter::None)
        .generate()?
        .write_to_file(Path::new(&env::var("OUT_DIR")?).join("bit_fields.rs"))?;
    Ok(())
}
