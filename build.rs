//! Tells the scripts which nginx tree the module was built for.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=DEP_NGINX_BUILD_DIR");
    if let Ok(tree) = env::var("DEP_NGINX_BUILD_DIR") {
        // Shows in `cargo build --message-format=json`; the vendored nginx binary lies there.
        println!("cargo::rustc-env=LIMIT_TRAFFIC_NGINX_BUILD_DIR={tree}");
    }
    // Keeps the code mapped if a reload drops the module while its panic hook is installed.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
