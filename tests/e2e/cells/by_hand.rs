//! `omp eval` and `omp setup`.

use omp_test_support::{Value, json};

use super::write_program;
use crate::scenario;

#[test]
fn a_dry_run_prints_the_parse_of_every_recorded_case() {
    let omp = scenario([]).unconfigured();
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../cases/eval-cells.json")).unwrap();
    for case in cases {
        let run = omp.run_with_input(["eval", "--dry-run"], case["input"].as_str().unwrap());
        match case.get("error_line") {
            Some(line) => assert!(run.exits(1).stderr.contains(&format!("line {line}: invalid"))),
            None => assert_eq!(
                run.ok().json(),
                json!({"cells": case["cells"], "aborted": case["aborted"]})
            ),
        }
    }
    assert!(!omp.home.join(".omp").exists());
}

#[test]
fn cells_run_without_a_model_and_leave_a_session() {
    let cells =
        "\u{feff}*** Cell py:\"a\"\r\nn = 6\r\n*** Cell js:\"b\"\r\n7\r\n*** Cell py\r\nn * 7\r\n";
    let omp = scenario([]).unconfigured().with_file("sums.cells", cells);
    insta::assert_snapshot!(omp.run(["eval", "sums.cells"]), @r"
    [1/3] a (ok)

    [2/3] b
    7

    [3/3]
    42
    [exit 0]
    ");
    assert!(omp.run(["replay", "last"]).ok().stdout.contains("42"));
}

#[test]
fn a_cell_that_fails_fails_the_command() {
    insta::assert_snapshot!(scenario([]).run_with_input(["eval"], "raise OSError('no')"), @r#"
    Traceback (most recent call last):
      File "<cell 1>", line 1, in <module>
        raise OSError('no')
    OSError: no
    [The cell failed. Variables are kept.]
    error: the cells did not all succeed
    [exit 1]
    "#);
}

#[test]
fn setup_says_what_it_found() {
    let found = scenario([]).run(["setup"]).ok().stdout;
    assert!(found.starts_with("Python: 3.") && found.contains("/node\n"), "{found}");

    let config = "python:\n  interpreter: ./old\njs:\n  interpreter: nope\n";
    let omp = scenario([]).with_config(config);
    write_program(&omp, "old", "echo too old >&2; exit 1");
    insta::assert_snapshot!(omp.run(["setup"]), @r"
    Python: not available
    JavaScript: not available: there is no program `nope` to run JavaScript cells; correct the setting `js.interpreter`
    error: `[scratch]/project/./old` did not start: too old (exit 1)
    hint: install Python 3.9 or later, or name one in the setting `python.interpreter`
    [exit 1]
    ");
}
