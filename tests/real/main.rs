//! The program against real servers and packages, which the tests install in `omp-dev` under the user's cache.

// A helper that cannot do its job fails its test.
#![allow(clippy::unwrap_used)]

mod cells;
mod clouds;
mod hindsight;
mod languages;
mod llama;
mod page;
mod pdf;
mod protocols;
mod sdks;
mod tls;
mod workflows;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use omp_test_support::{Reply, Scenario};

fn scenario(replies: impl IntoIterator<Item = Reply>) -> Scenario {
    Scenario::new(env!("CARGO_BIN_EXE_omp"), replies)
}

/// A file in `tests/real`.
fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/real").join(path)
}

fn cache() -> PathBuf {
    let chosen = std::env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty());
    chosen
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from)
        .join("omp-dev")
}

/// A folder of the cache that `install` has filled, now or earlier, for this very `recipe`.
fn installed(name: &str, recipe: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let cache = cache();
    std::fs::create_dir_all(&cache).unwrap();
    let lock = File::create(cache.join(format!("{name}.lock"))).unwrap();
    lock.lock().unwrap();
    let (folder, stamp) = (cache.join(name), cache.join(name).join("recipe"));
    if !std::fs::read_to_string(&stamp).is_ok_and(|found| found == recipe) {
        let _ = std::fs::remove_dir_all(&folder);
        install(&folder);
        std::fs::write(stamp, recipe).unwrap();
    }
    folder
}

/// A virtual environment with the packages that a file in `tests/real` lists.
fn python_with(name: &str, requirements: &str) -> PathBuf {
    let requirements = file(requirements);
    installed(name, &std::fs::read_to_string(&requirements).unwrap(), |folder| {
        succeed(Command::new("python3").args(["-m", "venv"]).arg(folder));
        succeed(Command::new(folder.join("bin/pip")).args(["install", "-r"]).arg(&requirements));
    })
}

/// An environment with these packages, each as `name=version`, which is named after the first.
fn from_conda_forge(packages: &str) -> PathBuf {
    let name = packages.split(' ').next().unwrap().replace('=', "-");
    installed(&name, packages, |folder| {
        let mut command = Command::new("micromamba");
        command.args(["create", "-y", "-c", "conda-forge"]).args(packages.split(' '));
        succeed(command.arg("-p").arg(folder));
    })
}

/// Runs an installer or a server's script, for as long as it takes, and returns its stdout.
#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
