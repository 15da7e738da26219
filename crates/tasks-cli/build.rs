//! Puts the code that runs at start-up side by side, as `startup.ld` lists it.
//!
//! The kernel maps a program in large pieces. With that code scattered, an idle server has most of
//! the binary resident.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    let get = |name| env::var(name).unwrap_or_default();
    // LLD and GNU ld read the script. A linker that the user chose, such as mold, may not.
    let flags = get("CARGO_ENCODED_RUSTFLAGS");
    let is_default_linker = get("RUSTC_LINKER").is_empty() && !flags.contains("link");
    if get("PROFILE") == "release" && get("TARGET").ends_with("-linux-gnu") && is_default_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/startup.ld", get("CARGO_MANIFEST_DIR"));
    }
}
