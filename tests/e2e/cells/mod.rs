//! The `eval` tool, on the real interpreters.

mod by_hand;
mod sharing;
mod stopping;

use std::os::unix::fs::PermissionsExt;

use omp_test_support::{Protocol, Said, Scenario, evals, says};

use crate::scenario;

fn write_program(omp: &Scenario, path: &str, script: &str) {
    omp.write(path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(omp.path(path), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn python_cells_give_what_they_should() {
    scenario([]).check_cells("py", include_str!("../../cases/python-cells.txt"));
}

#[test]
fn javascript_cells_give_what_they_should() {
    scenario([]).check_cells("js", include_str!("../../cases/js-cells.txt"));
}

#[test]
fn a_session_starts_no_python_until_a_cell_needs_it_and_passes_over_a_broken_one() {
    let omp = scenario([says("Hello.")]);
    let bin = omp.path("bin");
    let omp = omp.with_programs_in(bin);
    write_program(&omp, "bin/python", "touch started; exit 127");
    omp.prompt("hello");
    assert!(omp.last_request().tool("eval").is_some());
    assert!(!omp.path("started").exists() && !omp.home.join(".omp/runners").exists());
    assert_eq!(omp.eval(["6 * 7"]), ["42\n"]);
    assert!(omp.path("started").exists());
}

#[test]
fn a_plain_cell_imports_nothing_slow() {
    let slow = "{'asyncio', 'ast', 'json', 're', 'signal', 'subprocess', 'traceback', 'typing'}";
    let omp = scenario([]);
    omp.start(omp.program("python3").args(["-m", "venv", "--without-pip", ".venv"])).wait().ok();
    assert_eq!(omp.eval([&*format!("import sys\n{slow} & set(sys.modules)")]), ["set()\n"]);
}

#[test]
fn the_projects_virtual_environment_is_preferred_and_keys_stay_out() {
    let omp = scenario([]).with_variable("OPENAI_API_KEY", "not-for-cells");
    omp.start(omp.program("python3").args(["-m", "venv", "--without-pip", ".venv"])).wait().ok();
    let results = omp.eval([
        "import sys\nprint(sys.prefix, env('VIRTUAL_ENV'), env('OPENAI_API_KEY'))\n!command -v python",
        "*** Cell js\n'OPENAI_API_KEY' in process.env",
    ]);
    let venv = omp.path(".venv").display().to_string();
    assert_eq!(results, [format!("{venv} {venv} None\n{venv}/bin/python\n"), "false\n".into()]);
}

#[test]
fn a_language_that_is_missing_or_off_and_a_bad_header_fail_before_any_cell_runs() {
    let both = "*** Cell py\nwrite('ran', '')\n*** Cell js\n1";
    let omp = scenario([]).with_variable("PI_JS", "0");
    let results = omp.eval([both, &format!("{both}\n*** Cell py rst:maybe")]);
    assert!(results[0].contains("No cell was run: JavaScript cells are turned off"), "{results:?}");
    assert!(results[1].contains("line 5: invalid rst value `maybe`"), "{results:?}");
    assert!(!omp.path("ran").exists());

    let omp = scenario([]).with_variable("PATH", "/nowhere");
    assert!(omp.eval(["const a = 1"])[0].contains("JavaScript cells need `node` or `bun` on PATH"));
}

#[test]
fn each_cell_has_a_kernel_of_its_own_in_per_call_mode() {
    let omp = scenario([]).with_config("python:\n  kernelMode: per-call\n");
    let results = omp.eval(["a = 1", "'a' in globals()"]);
    assert!(results[1].ends_with("per-call. Earlier variables are gone.]\nFalse\n"), "{results:?}");
}

#[test]
fn a_file_that_a_cell_left_open_is_flushed_when_the_session_closes() {
    let omp = scenario([]);
    omp.eval(["log = open('log', 'w')\nlog.write('kept')"]);
    assert_eq!(omp.read("log"), "kept");
}

#[test]
fn what_is_printed_between_cells_is_labelled_and_never_stalls_its_writer() {
    let start = "import subprocess\n\
                 subprocess.Popen('until [ -e go ]; do sleep 0.01; done; seq 50000; touch over', shell=True);None";
    let wait = serde_json::json!({"command": "touch go; until [ -e over ]; do sleep 0.01; done"});
    let omp = scenario([evals(start), omp_test_support::calls("bash", wait)]);
    let last = omp.eval(["print('mine')"]).remove(2);
    assert!(
        last.starts_with("[Printed before this cell:]\n[280702 bytes left out]"),
        "{last:.100}"
    );
    assert!(last.ends_with("\n50000\n[This cell:]\nmine\n"));
}

#[test]
fn displays_are_events_and_a_replay_runs_nothing() {
    let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    let omp = scenario([]).speaking(Protocol::Messages);
    omp.eval([&*format!(
        "*** Cell py:\"one\"\nappend('runs', 'x')\nenv('HIDDEN', 'a' + 'bc')\ndisplay([1])\n\
         *** Cell js\ndisplay({{type: 'image', mimeType: 'image/png', data: '{png}'}})"
    )]);
    assert!(omp.last_request().history().contains(&Said::Image("image/png".into())));
    let displays = omp.events_of("call_displayed");
    let kinds: Vec<_> =
        displays.iter().map(|event| event["display"]["kind"].as_str().unwrap()).collect();
    assert_eq!(
        kinds.join(" "),
        "cell_started status status json cell_ended cell_started image cell_ended"
    );
    assert_eq!(displays[2]["display"]["text"], "HIDDEN");
    assert!(omp.run(["replay", "last"]).ok().stdout.contains("display[1]:"));
    assert_eq!(omp.read("runs"), "x");
}

#[cfg(target_os = "linux")]
#[test]
fn a_gigabyte_of_output_leaves_memory_flat_and_the_log_small() {
    let peak = "import os\nint(next(l for l in open(f'/proc/{os.getppid()}/status') if 'VmHWM' in l).split()[1])";
    let flood = "*** Cell py t:10m\nfor _ in range(1000): print('x' * 1_000_000)\n\
                 for _ in range(5000): env('A')\nprint('over')";
    let omp = scenario([]);
    let results = omp.eval([peak, flood, peak]);
    let [before, after] = [0, 2].map(|at| results[at].trim().parse::<u64>().unwrap());
    assert!(after - before < 16 * 1024, "from {before} KiB to {after} KiB");
    assert!(results[1].len() < 64 * 1024 && results[1].ends_with("over\n"));
    assert!(omp.run(["replay", "last", "--events"]).ok().stdout.len() < 1 << 20);
}

#[test]
fn a_cells_call_of_a_tool_crosses_the_gate() {
    let omp = scenario([]).with_config("tools:\n  approval:\n    write: deny\n");
    let result = omp.eval(["tool.write(path='a.txt', content='no')"]).remove(0);
    assert!(result.contains("ToolError"), "{result}");
    assert_eq!(omp.events_of("call_finished")[0]["outcome"], "refused");
    assert!(!omp.path("a.txt").exists());
}

#[test]
fn a_flood_in_one_cell_costs_no_other_cell_its_output() {
    let flood = "*** Cell py\nfor row in range(20000): print('row', row)\n";
    let input = format!("{flood}*** Cell py\nprint('between')\n{flood}1 / 0");
    let omp = scenario([]);
    let result = omp.eval([&*input]).remove(0);
    assert!(result.contains("row 19999\n\n[2/3]\nbetween\n\n[3/3]\nrow 0\n"), "{result}");
    assert!(result.len() < 49 << 10 && result.matches("left out").count() == 2);
    assert!(result.contains("ZeroDivisionError: division by zero\n[Cell 3 of 3 failed."));
}
