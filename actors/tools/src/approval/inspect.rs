//! Runs the programs that tell the gate what a command would touch, such as `git ls-files` and `tar -t`.

use std::io::Read;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use omp_host::process::{find_program, short_lived};
use omp_host::{Workspace, git};

const MAX_WAIT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 32 << 20;
/// Enough to find the user's git settings and a decompressor. Others, such as `GIT_DIR` and `TAR_OPTIONS`, would change
/// what the program does.
const PASSED_VARIABLES: &[&str] = &[
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "XDG_CONFIG_HOME",
    "GIT_CONFIG_GLOBAL",
    "GIT_CONFIG_NOSYSTEM",
];

/// What `command` prints in `folder`, or none if it fails, takes too long or prints too much.
pub fn output_of(command: &[&str], folder: &Path, workspace: &Workspace) -> Option<String> {
    let (program, arguments) = command.split_first()?;
    let variables =
        PASSED_VARIABLES.iter().filter_map(|name| Some((name, workspace.variable(name)?)));
    let path = find_program(program, workspace)?;
    // The call is not approved yet, so a repository's settings must start no program.
    let mut command = match *program {
        "git" => git::command(&path, folder, variables),
        _ => short_lived(&path, folder, variables),
    };
    let mut child =
        command.args(arguments).stdin(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    let mut output = child.stdout.take()?.take(MAX_OUTPUT_BYTES);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(output.read_to_end(&mut bytes).map(|_| bytes))
    });
    let printed = receiver.recv_timeout(MAX_WAIT).ok().and_then(Result::ok);
    if printed.is_none() {
        _ = child.kill();
    }
    let succeeded = child.wait().ok()?.success();
    printed.filter(|_| succeeded).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
