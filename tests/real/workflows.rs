//! The project's own workflow and the manual's, against actionlint.

use std::process::Command;

use crate::{file, from_conda_forge, scenario};

#[test]
fn the_workflows_pass_actionlint() {
    let page = std::fs::read_to_string(file("../../docs/ci.md")).unwrap();
    let example = page.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next());
    let omp = scenario([]).with_file("example.yml", example.unwrap());
    let mut actionlint = Command::new(from_conda_forge("actionlint=1.7").join("bin/actionlint"));
    actionlint.arg(omp.path("example.yml")).arg(file("../../.github/workflows/ci.yml"));
    let output = actionlint.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
