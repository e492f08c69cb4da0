//! Timeouts, Esc and crashes, and what the model is then told about its variables.

use omp_test_support::{Scenario, evals, is_alive, says, wait_for, wait_until_gone};
use rustix::process::{Pid, Signal, kill_process};

use crate::scenario;

const STILL_THERE: &str = "'kept' in globals()";

fn written(omp: &Scenario, file: &str) -> String {
    wait_for(file, || {
        std::fs::read_to_string(omp.path(file)).ok().filter(|text| text.ends_with('\n'))
    })
}

#[test]
fn a_loop_is_interrupted_and_its_variables_are_kept() {
    let omp = scenario([]);
    let results = omp.eval([
        "kept = 1\nimport asyncio",
        "*** Cell py t:1s\nwhile True: pass",
        "*** Cell py t:1ms\nwhile True: print('flood'); display([1])",
        "*** Cell py t:1s\nawait asyncio.sleep(600)",
        STILL_THERE,
    ]);
    for result in &results[1..4] {
        let end = "KeyboardInterrupt\n[The cell timed out after 1 s (t: sets the limit). Variables are kept.]";
        assert!(result.ends_with(end), "{result}");
    }
    assert_eq!(results[4], "True\n");
    assert_eq!(omp.events_of("call_finished")[1]["outcome"], "failed");
}

#[test]
fn javascript_that_loops_or_sleeps_is_interrupted_for_good_and_its_variables_are_kept() {
    let results = scenario([]).eval([
        "*** Cell js\nlet rounds = 0; const sleep = (ms) => new Promise((go) => setTimeout(go, ms))",
        "*** Cell js t:1s\nwhile (true) rounds++",
        "*** Cell js t:1s\nwhile (true) { await sleep(1); rounds++ }",
        "*** Cell js\nconst before = rounds; await sleep(50); [before > 0, rounds - before]",
    ]);
    for result in &results[1..3] {
        assert!(result.starts_with("Error: interrupted\n"), "{result}");
        assert!(result.ends_with("Variables are kept.]"), "{result}");
    }
    assert_eq!(results[3], "[ true, 0 ]\n");
}

#[test]
fn interrupted_javascript_that_could_still_go_on_is_killed() {
    let zips = "*** Cell js t:1s\nconst gzip = require('util').promisify(require('zlib').gzip)\n\
                while (true) await gzip('text')";
    let result = scenario([]).eval(["*** Cell js\n1", zips]).remove(1);
    assert!(result.ends_with("had to be killed. Its variables are gone.]"), "{result}");
}

#[test]
fn a_value_whose_html_is_nested_without_end_is_shown_as_it_is() {
    let cell =
        |depth| format!("class Deep:\n  def _repr_html_(_): return '<div>' * {depth}\nDeep()");
    let results = scenario([]).eval([cell(900).as_str(), &cell(190_000)]);
    assert!(results.iter().all(|result| result.starts_with("<div><div>")));
}

#[test]
fn a_cell_that_ignores_signals_is_killed_with_its_children() {
    let omp = scenario([]);
    let results = omp.eval([
        "kept = 1\nimport signal, subprocess, time",
        "*** Cell py t:1s\nfor number in (2, 15): signal.signal(number, signal.SIG_IGN)\n\
         print(subprocess.Popen(['sleep', '600']).pid)\ntime.sleep(600)",
        STILL_THERE,
    ]);
    let (child, told) = results[1].split_once('\n').unwrap();
    assert!(
        told.ends_with("the Python kernel had to be killed. Its variables are gone.]"),
        "{told}"
    );
    assert_eq!(
        results[2],
        "[New Python kernel, since the last one was killed. Earlier variables are gone.]\nFalse\n"
    );
    wait_until_gone(&[child.parse().unwrap()]);
}

#[test]
fn a_cell_that_kills_its_interpreter_keeps_its_output_and_is_not_run_again() {
    let omp = scenario([]);
    let crash = "import os, subprocess\nkept = subprocess.Popen(['sleep', '600'])\n\
                 append('runs', 'x')\nprint('last words')\nos._exit(7)";
    let results = omp.eval([crash, STILL_THERE]);
    let told = "last words\n[The cell ended the Python kernel (exit 7). Its variables are gone.";
    assert!(results[0].starts_with(told), "{results:?}");
    assert!(results[1].ends_with("died (exit 7). Earlier variables are gone.]\nFalse\n"));
    assert_eq!(omp.read("runs"), "x");
}

#[test]
fn a_kernel_that_died_between_cells_is_replaced_with_a_notice() {
    let omp = scenario([evals(
        "import os
kept = os.getpid()
kept",
    )]);
    omp.model.respond_with(|request| {
        if let [kernel] = &request.tool_results()[..] {
            let kernel = kernel.trim().parse().unwrap();
            kill_process(Pid::from_raw(kernel).unwrap(), Signal::KILL).unwrap();
            wait_until_gone(&[kernel]);
        }
        None
    });
    let result = omp.eval([STILL_THERE]).remove(1);
    assert!(
        result.ends_with("(killed by signal 9). Earlier variables are gone.]\nFalse\n"),
        "{result}"
    );
}

#[test]
fn after_a_resume_each_language_that_was_used_says_once_that_its_variables_are_gone() {
    let omp = scenario([]);
    omp.eval(["kept = 1"]);
    omp.model.then([evals(STILL_THERE), evals("2"), evals("*** Cell js\n3"), says("Done.")]);
    omp.prompt_again("go on");
    let told =
        "[New Python kernel, since the session was resumed. Earlier variables are gone.]\nFalse\n";
    assert_eq!(omp.last_request().tool_results()[1..], [told, "2\n", "3\n"]);
}

#[test]
fn a_timeout_cancels_the_call_that_a_cell_waits_on_and_the_kernel_survives() {
    let omp = scenario([]);
    let results = omp.eval([
        "*** Cell py\nkept = 1\n*** Cell js\nconst kept = 1",
        "*** Cell py t:2s\ntool.bash(command='sleep 600')",
        "*** Cell js t:2s\nawait tool.bash({command: 'sleep 600'})",
        "*** Cell py\nkept\n*** Cell js\nkept",
    ]);
    for result in &results[1..3] {
        assert!(result.ends_with("Variables are kept.]"), "{result}");
    }
    assert_eq!(results[3], "[1/2]\n1\n\n[2/2]\n1\n");
    let finished = omp.events_of("call_finished");
    assert_eq!(finished.iter().filter(|event| event["outcome"] == "cancelled").count(), 2);
}

#[test]
fn an_interrupt_cancels_the_cell_and_the_call_that_it_waits_on() {
    let cell = "try:\n    tool.bash(command='echo $$ > id; exec sleep 600')\nfinally:\n    print('unwound')";
    let omp = scenario([evals(cell)]);
    let running = omp.spawn(["-p", "wait"]);
    let command = written(&omp, "id");
    running.interrupt().exits(130);
    assert!(!is_alive(command.trim().parse().unwrap()));
    omp.model.then([says("Done.")]);
    omp.prompt_again("go on");
    let result = omp.last_request().tool_results().remove(0);
    assert!(result.starts_with("unwound\n"), "{result}");
    assert!(result.ends_with("[The cell was cancelled. Variables are kept.]"), "{result}");
}

#[test]
fn no_kernel_outlives_a_killed_omp() {
    let omp = scenario([evals(
        "*** Cell js\nawait write('ids', process.pid + ' ')\n*** Cell py t:10m\nimport os, subprocess\n\
         append('ids', f\"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}\\n\")\nwhile True: os.wait()",
    )]);
    let running = omp.spawn(["-p", "wait"]);
    let ids = written(&omp, "ids");
    running.kill();
    let ids: Vec<_> = ids.split_whitespace().map(|id| id.parse().unwrap()).collect();
    assert_eq!(ids.len(), 3);
    wait_until_gone(&ids);
}
