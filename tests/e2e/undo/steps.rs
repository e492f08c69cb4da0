//! The project and the steps that the tests of undoing files share.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use omp_test_support::{Reply, Run, Scenario, calls, json, says, wait_until};

use crate::helpers::calls::bash;
use crate::scenario;

pub fn writes(path: &str, content: &str) -> Reply {
    calls("write", json!({"path": path, "content": content}))
}

pub fn project() -> Scenario {
    scenario([]).with_file("a.txt", "one\n").with_file("b.txt", "two\n")
}

#[track_caller]
pub fn turn(omp: &Scenario, prompt: &str, command: &str) -> Run {
    omp.model.then([bash(command), says("done")]);
    let goes_on = omp.home.join(".omp/sessions").exists().then_some("--continue");
    omp.run(["--yolo", "-p", prompt].into_iter().chain(goes_on)).ok()
}

/// A turn whose command is in a script, so that omp cannot see beforehand what it will change.
#[track_caller]
pub fn unseen(omp: &Scenario, script: &str) -> Run {
    omp.write_home("script", script);
    turn(omp, "go", "sh ~/script")
}

/// Returns once the files that there are can be told by their times from any that come later.
pub fn pass_a_file_time(omp: &Scenario) {
    let now = || {
        omp.write_home("clock", "");
        fs::metadata(omp.home.join("clock")).unwrap().modified().unwrap()
    };
    let later = now() + Duration::from_millis(20);
    wait_until("the file clock to move on", || now() > later);
}

#[track_caller]
pub fn undo(omp: &Scenario) -> Run {
    omp.run(["undo", "--yes"]).ok()
}

pub fn store(omp: &Scenario) -> PathBuf {
    fs::read_dir(omp.home.join(".omp/snapshots")).unwrap().next().unwrap().unwrap().path()
}

/// Every file's name, mode and bytes.
pub fn fingerprint(omp: &Scenario, folder: &str) -> String {
    let script = format!(
        "cd {folder} && find . \\( -type f -o -type l \\) -exec ls -ldn {{}} + | cut -c1-10 | sort; \
         find . | sort; find . -type f -exec cksum {{}} + | sort"
    );
    let run = omp.start(omp.program("sh").args(["-c", &script])).wait().ok();
    assert_eq!(run.stderr, "");
    run.stdout
}
