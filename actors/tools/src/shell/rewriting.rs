//! Tells the checks that may write source files from those that only read them.
//!
//! Undo takes a source that changes during a check for the user's, and leaves it. That is right only if the check is
//! known not to write it: a linter that fixes the model's edit must not keep that edit from being undone.

use super::checks::{CHECKERS, is_among, program_name};

/// Parts of the options, targets and variables that ask for it, as in `--fix`, `lint:fix` and `UPDATE_EXPECT=1`.
const REQUESTS: &str = "fix write overwrite apply update updatesnapshot bless accept regen u";
/// Programs whose own tests, builds and linters write nothing but output.
const TOOLCHAINS: &str = "cargo go dotnet swift zig dart flutter bazel cabal stack ruff biome";

/// Whether a word of a command asks a check to rewrite files.
pub(super) fn asks_to_rewrite(word: &str) -> bool {
    // Elsewhere an underscore is part of a name, as in `test_update`.
    let is_separator = |it: char| ":-=".contains(it) || (it == '_' && word.contains('='));
    word.to_lowercase().split(is_separator).any(|part| is_among(REQUESTS, part))
}

/// Whether a check may write sources with no such word. `command` starts with its program.
pub(super) fn may_rewrite(command: &[&str]) -> bool {
    let has = |options: &str| command.iter().any(|word| is_among(options, word));
    match command.first().map_or("", |program| program_name(program)) {
        "black" | "prettier" | "rustfmt" => !has("--check"),
        "rubocop" => has("-a -A -x --autocorrect --autocorrect-all --auto-correct"),
        name if is_among(TOOLCHAINS, name) => false,
        _ if has("tsc") => !has("--noEmit"),
        // A project's own `lint` or `build` often formats or generates sources, and its tests seldom do.
        _ => !command.iter().any(|word| {
            let name = program_name(word);
            is_among(CHECKERS, name)
                || name.split([':', '-', '_', '.']).any(|part| is_among("test tests spec", part))
        }),
    }
}
