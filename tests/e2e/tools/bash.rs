//! The `bash` tool, and the processes that it starts.

use std::os::unix::fs::PermissionsExt;

use omp_test_support::{
    Gate, Scenario, Value, calls, is_alive, json, says, wait_for, wait_until_gone,
};
use rustix::process::{Pid, Signal, kill_process};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

/// Writes `pids` once there is a child, one that ignores TERM, and one in a process group of its own.
pub const FAMILY: &str = "echo started
    sleep 600 & a=$!
    trap '' TERM; sleep 600 & b=$!; trap - TERM
    set -m; sleep 600 & set +m
    echo $a $b $! > new; mv new pids";

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({"command": command}))
}

pub fn pids(omp: &Scenario) -> Vec<i32> {
    let text = wait_for("the command to start", || std::fs::read_to_string(omp.path("pids")).ok());
    text.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

#[test]
fn both_streams_come_in_order_and_clean_and_then_the_exit_code() {
    let omp = scenario([]).with_file("sub/here", "");
    let results = omp.results([
        bash(r"echo a; echo b >&2; printf '\033[31mc\033[0m\n1%%\r2%%\n\xff'; exit 3"),
        ("bash", json!({"command": "ls", "cwd": "sub", "timeout": "5"})),
        ("bash", json!({"command": "yes | head -1", "cwd": "", "timeout": 0})),
        bash("kill -9 $$"),
    ]);
    assert_eq!(
        results,
        ["a\nb\nc\n2%\n\u{fffd}\n[exit 3]", "here\n", "y\n", "[killed by signal 9]"]
    );
    assert_eq!(omp.events_of("call_displayed")[0]["display"]["text"], "exit 3");
}

#[test]
fn a_command_that_cannot_start_says_why() {
    let [empty, nul, nowhere, long] = scenario([])
        .with_models(json!({"contextWindow": 10_000_000}))
        .with_config("compaction: {thresholdPercent: 85}")
        .results([
            bash(" "),
            bash("echo \0"),
            ("bash", json!({"command": "true", "cwd": "absent"})),
            bash(&format!("echo {}", "x".repeat(1_100_000))),
        ]);
    assert_says(&empty, "it is empty");
    assert_says(&nul, "NUL");
    assert_says(&nowhere, "there is no folder");
    assert_says(&long, "it is too long");
}

#[test]
fn a_command_gets_the_users_variables_and_not_the_projects() {
    let omp = scenario([]).with_file(".env", "DATABASE_URL=live\n").with_variable("MINE", "kept");
    assert_eq!(omp.results([bash("echo $MINE ${DATABASE_URL-unset}")]), ["kept unset\n"]);
}

#[test]
fn nothing_waits_for_a_person() {
    let mut omp = scenario([]).in_repository().with_file("new", "");
    for name in ["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "PAGER", "GIT_PAGER"] {
        omp = omp.with_variable(name, "sleep 600 #");
    }
    let git = "git -c user.name=omp -c user.email=omp@example.invalid";
    let [commit, rebase, log, input, terminal, password] = omp.results([
        bash(&format!("git add new; {git} commit")),
        bash(&format!("{git} commit -qm Second; {git} rebase -i HEAD~1")),
        bash("git log --format=%s | $PAGER"),
        bash("cat; echo over"),
        bash("read -r line < /dev/tty"),
        bash("echo url=https://example.invalid | git credential fill"),
    ]);
    assert_says(&commit, "empty commit message");
    assert_says(&rebase, "Successfully rebased");
    assert_eq!([log, input], ["Second\nStart\n", "over\n"]);
    assert_says(&terminal, "/dev/tty");
    assert_says(&password, "terminal prompts disabled");
}

#[test]
fn what_a_command_leaves_running_does_not_hold_up_the_call_and_ends_with_omp() {
    let omp = scenario([]);
    let detached = "python3 -c 'import os, time; os.setsid(); time.sleep(90)' & echo $! > detached";
    let [quiet, noisy, detached, still] = omp.results([
        bash("sleep 600 & echo $! > pids; echo done"),
        bash("while echo noise; do : > printed; sleep 0.01; done & echo $! >> pids; echo done"),
        bash(&format!("{detached}; echo done")),
        bash("for i in 1 2; do rm -f printed; until [ -e printed ]; do sleep 0.01; done; done; kill -0 $(cat pids) && echo alive"),
    ]);
    let _ = kill_process(
        Pid::from_raw(omp.read("detached").trim().parse().unwrap()).unwrap(),
        Signal::KILL,
    );
    assert_eq!([quiet, detached, still], ["done\n", "done\n", "alive\n"]);
    assert_says(&noisy, "done\n");
    wait_until_gone(&pids(&omp));
}

#[test]
fn a_timeout_ends_the_whole_family_and_keeps_the_output() {
    let command = format!("{FAMILY}; trap 'echo tidied' TERM; wait");
    let gate = Gate::new();
    let omp = scenario([
        calls("bash", json!({"command": command, "timeout": 3})),
        says("ok").waits(&gate),
    ]);
    let running = omp.spawn(["-p", "go"]);
    gate.wait_until_reached();
    assert!(pids(&omp).iter().all(|pid| !is_alive(*pid)));
    gate.open();
    running.wait().ok();
    let result = &omp.last_request().tool_results()[0];
    assert!(result.starts_with("started\n"));
    assert_says(result, "tidied\n[Timed out after 3 s");
}

#[test]
fn an_interrupt_ends_the_whole_family_and_keeps_the_output() {
    let omp = scenario([calls("bash", json!({"command": format!("{FAMILY}; wait")})), says("ok")]);
    let running = omp.spawn(["-p", "go"]);
    let pids = pids(&omp);
    running.interrupt().exits(130);
    wait_until_gone(&pids);
    omp.prompt_again("go on");
    let result = &omp.last_request().tool_results()[0];
    assert!(result.starts_with("started\n"));
    assert_says(result, "cut short");
}

#[test]
fn no_process_outlives_omp_however_it_ends() {
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let omp = scenario([calls("bash", json!({"command": FAMILY})), says("wait").stalls()]);
        let running = omp.spawn(["-p", "go"]);
        omp.model.until_request(2);
        assert!(pids(&omp).iter().all(|pid| is_alive(*pid)));
        running.signal(signal);
        wait_until_gone(&pids(&omp));
    }
}

#[test]
fn a_command_is_watched_from_its_first_instruction() {
    let omp =
        scenario([calls("bash", json!({"command": "echo $$ > pids; kill -9 $PPID; sleep 600"}))]);
    omp.run(["-p", "go"]).exits(137);
    wait_until_gone(&pids(&omp));
}

#[test]
fn a_long_output_comes_as_an_excerpt_with_a_handle_to_all_of_it() {
    let omp = scenario([]);
    let [excerpt] = omp.results([bash("seq 300000; exit 1")]);
    assert!(excerpt.len() < 50_000 && excerpt.starts_with("1\n2\n"));
    assert!(excerpt.ends_with("\n300000\n[exit 1]"));

    let call = &omp.events_of("call_finished")[0]["call"];
    let handle = format!("artifact://{call}");
    assert_says(&excerpt, &handle);
    let page = omp.result("read", json!({"path": handle, "offset": 150_000, "limit": 1}));
    assert!(page.starts_with("150000\n["), "{page}");

    let session = omp.home.join(".omp/sessions").read_dir().unwrap().next().unwrap().unwrap();
    let artifact = session.path().join(format!("artifacts/{call}"));
    assert_eq!(artifact.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let whole: String = (1..=300_000).map(|line| format!("{line}\n")).collect();
    assert!(omp.read(artifact) == whole + "[exit 1]");
}

#[cfg(target_os = "linux")]
#[test]
fn one_endless_line_leaves_memory_flat() {
    let peak = "grep VmHWM /proc/$PPID/status | tr -dc 0-9";
    let [before, flood, after] = scenario([]).results([
        bash(peak),
        bash("head -c 40000000 /dev/zero | tr '\\0' x"),
        bash(peak),
    ]);
    assert!(flood.len() < 50_000);
    assert_says(&flood, "(39950848 bytes) left out");
    let grown_kib = after.parse::<u64>().unwrap() - before.parse::<u64>().unwrap();
    assert!(grown_kib < 10 * 1024, "{grown_kib} KiB");
}

#[test]
fn a_program_runs_as_it_would_for_the_user_and_says_if_it_wanted_input() {
    let [variables, own, asked, unseen] = scenario([]).with_variable("TERM", "xterm").results([
        bash("echo $TERM; env | grep -c -e NO_COLOR -e PYTHONUNBUFFERED -e ^_[01]=; true"),
        bash("ps -o args= -p $$ | grep -c needle; true"),
        bash("python3 -c 'input(\"Name: \")'"),
        bash("read -p 'Go on? ' answer; echo stopped"),
    ]);
    assert_eq!([variables, own], ["xterm\n0\n", "0\n"]);
    assert_says(&asked, "wanted input, and had none");
    assert_says(&unseen, "wanted input, and had none");
}
