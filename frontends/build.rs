//! Has the linker put the code that most runs need in one place, as `startup.ld` lists it.
//!
//! The kernel maps a program in large pieces, so scattered among the rest it costs several times its size in memory.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    if setting("PROFILE") == "release" && links_with_lld() {
        println!("cargo::rustc-link-arg-bins=-T{}/startup.ld", setting("CARGO_MANIFEST_DIR"));
    }
}

/// mold and gold refuse such a script, and GNU ld takes many minutes over it.
fn links_with_lld() -> bool {
    let is_chosen = setting("CARGO_ENCODED_RUSTFLAGS").contains("link")
        || ["RUSTC_LINKER", "MOLD_PATH"].iter().any(|name| !setting(name).is_empty());
    let libraries = Command::new(setting("RUSTC")).args(["--print", "target-libdir"]).output();
    let comes_with_rust = libraries.is_ok_and(|printed| {
        Path::new(String::from_utf8_lossy(&printed.stdout).trim()).join("../bin/gcc-ld").exists()
    });
    setting("TARGET") == "x86_64-unknown-linux-gnu" && comes_with_rust && !is_chosen
}

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}
