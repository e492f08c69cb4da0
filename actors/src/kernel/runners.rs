//! The runners' source, which ships inside the program.
//!
//! It is unpacked under `~/.omp`, where only the user can write and Python can cache its bytecode.

use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_engine::cells::Language;
use omp_store::files::{create_private_parent, replace};

/// Each file's path and text. The first is the one to run.
type Files = &'static [(&'static str, &'static str)];

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("runners/", $path)))),*] };
}

const PYTHON: Files = files![
    "runner.py",
    "omp_kernel/__init__.py",
    "omp_kernel/channel.py",
    "omp_kernel/display.py",
    "omp_kernel/execution.py",
    "omp_kernel/imports.py",
    "omp_kernel/interrupts.py",
    "omp_kernel/magics.py",
    "omp_kernel/prelude.py",
    "omp_kernel/rewrite.py",
    "omp_kernel/serve.py",
    "omp_kernel/streams.py",
    "omp_kernel/tool.py",
    "omp_kernel/tracebacks.py",
];

const JS: Files = files![
    "runner.cjs",
    "js/channel.cjs",
    "js/evaluate.cjs",
    "js/imports.cjs",
    "js/interrupts.cjs",
    "js/prelude.cjs",
];

/// The script to run. A file that is missing or not as it should be is written anew.
pub(super) fn unpack(language: Language, home: &Path) -> Result<PathBuf, UserError> {
    let files = match language {
        Language::Python => PYTHON,
        Language::Js => JS,
    };
    let mut hasher = blake3::Hasher::new();
    for (path, text) in files {
        hasher.update(path.as_bytes()).update(text.as_bytes());
    }
    let folder = home.join("runners").join(&hasher.finalize().to_hex()[..16]);
    for (path, text) in files {
        let path = folder.join(path);
        if !std::fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            // Another omp may be starting the same runner, so a file appears whole or not at all.
            let written =
                create_private_parent(&path).and_then(|_| replace(&path, text.as_bytes()));
            written.map_err(|error| {
                UserError::new(format!("cannot write `{}`: {error}", path.display()))
                    .hint("make room, or set OMP_HOME to a folder that you can write to")
            })?;
        }
    }
    Ok(folder.join(files[0].0))
}
