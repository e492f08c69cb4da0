//! What keeps a test from depending on the machine's interpreters being set up a certain way, or on the network.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use omp_test_support::fuzz::panic_of;
use omp_test_support::{Scenario, json};

use crate::scenario;

/// A version manager's stand-in for an interpreter looks for its settings in `$HOME`, so it fails in a scratch home.
static INTERPRETERS: LazyLock<[(&str, PathBuf); 3]> = LazyLock::new(|| {
    let python = printed_by("python3", ["-c", "import sys; print(sys.executable)"]);
    let node = printed_by("node", ["-p", "process.execPath"]);
    [("python", python.clone()), ("python3", python), ("node", node)]
});

fn printed_by(program: &str, arguments: [&str; 2]) -> PathBuf {
    let output = Command::new(program).args(arguments).output();
    let output = output.unwrap_or_else(|error| panic!("the tests need `{program}`: {error}"));
    std::fs::canonicalize(String::from_utf8(output.stdout).unwrap().trim_end()).unwrap()
}

/// Puts the interpreters themselves first on PATH, and makes the scripted model's server the proxy for all but loopback.
pub fn isolated(omp: Scenario) -> Scenario {
    let (folder, server) = (omp.home.with_file_name("bin"), omp.model.url());
    std::fs::create_dir(&folder).unwrap();
    for (name, program) in &*INTERPRETERS {
        std::os::unix::fs::symlink(program, folder.join(name)).unwrap();
    }
    omp.with_programs_in(folder).with_variable("ALL_PROXY", server)
}

#[test]
fn a_request_for_another_server_goes_nowhere_and_fails_its_test() {
    for url in ["http://model.invalid/v1", "https://model.invalid/v1"] {
        let omp = scenario([]).with_models(json!({"baseUrl": url}));
        let omp = omp.with_config("retry.maxRetries: 0");
        omp.run(["-p", "go"]).exits(1);
        assert!(panic_of(|| drop(omp)).expect(url).message.contains("model.invalid"));
    }
}
