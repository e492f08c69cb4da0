//! Has the linker put the code that most runs need in one place, as `startup.ld` lists it.
//!
//! The kernel maps a program in large pieces, so scattered among the rest it costs several times its size in memory.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=startup.ld");
    let is = |name: &str, value: &str| var(name).unwrap_or_default() == value;
    // Not every linker reads such a script, so one of the user's own choosing gets none.
    let has_usual_linker = ["RUSTC_LINKER", "CARGO_ENCODED_RUSTFLAGS", "MOLD_PATH"]
        .iter()
        .all(|setting| is(setting, ""));
    if is("PROFILE", "release") && is("CARGO_CFG_TARGET_OS", "linux") && has_usual_linker {
        println!("cargo::rustc-link-arg-bins=-T{}/startup.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
