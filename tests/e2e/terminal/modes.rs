//! However omp stops, the terminal is as it found it.

use std::rc::Rc;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use omp::terminal::link::{Launcher, Link, Parting, Peer, Sent};
use omp_actors::session::Options;
use omp_actors::session::Services;
use omp_engine::State;
use omp_engine::request::Request;
use omp_test_support::{Terminal, Value, calls, json, says, wait_until};
use rustix::process::Signal;

use super::{answered, until_draft};
use crate::{OMP, scenario};

#[test]
fn quitting_restores_the_terminal_and_says_how_to_go_on() {
    let omp = scenario([says("Hello.")]);
    let mut terminal = omp.terminal(["hi"]);
    answered(&terminal, "Hello.");
    assert!(!terminal.is_restored());
    terminal.send("\x03").until("ctrl+c again").send("\x03\x03");
    assert_eq!(terminal.wait(), 0);
    assert!(terminal.is_restored());
    let id = omp.events()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(terminal.screen(), format!("> hi\n\nHello.\n\nTo continue: omp --resume {id}"));
}

#[test]
fn an_interrupt_or_with_the_setting_a_hang_up_stops_the_turn_and_restores_the_terminal() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let omp = scenario([says("Half said").stalls()])
            .with_config(&format!("terminal.stopOnHangup: {}", signal != Signal::INT));
        let mut terminal = omp.terminal(["go"]);
        terminal.until("Half said").send("not sent yet").until("not sent yet").signal(signal);
        assert_eq!(terminal.wait(), 130);
        assert!(terminal.is_restored() && terminal.screen().contains("Half said"));
        assert!(omp.owners().is_empty());
        assert_eq!(omp.events_of("turn_ended")[0]["end"]["outcome"], "cancelled");
        assert_eq!(omp.read(omp.home.join(".omp/history.jsonl")), "\"not sent yet\"\n");
    }
}

#[test]
fn ctrl_z_really_stops_after_a_tool_has_run_and_fg_brings_the_draft_back() {
    let omp = scenario([calls("bash", json!({"command": "true"})), says("Ran.")])
        .with_variable("PS1", "shell: ");
    let mut shell = omp.program("sh");
    shell.arg("-i");
    let terminal = Terminal::start(shell, 80, 24);
    terminal.until("shell:").enter(&format!("'{}' --yolo go", OMP));
    answered(&terminal, "Ran.");

    terminal.send("half a dr\x1a").until("Stopped").until_gone("half a dr");
    assert!(!terminal.emulated().bracketed_paste() && !terminal.emulated().hide_cursor());
    assert!(terminal.output().rfind("\x1b[<u") > terminal.output().rfind("\x1b[>5u"));
    terminal.enter("echo $((40+2))").until("\n42").enter("fg");
    until_draft(terminal.until("half a dr").send("aft"), "half a draft");
    wait_until("raw mode", || !terminal.is_restored());
    assert_eq!(terminal.everything().matches("Ran.").count(), 1);
}

/// The product has no way to be made to panic. So this test runs itself again in a pseudo-terminal, and there gives
/// the real frontend a session that does.
#[test]
fn a_panic_restores_the_terminal_before_it_is_reported() {
    const INSIDE: &str = "INSIDE_THE_PSEUDO_TERMINAL";
    if std::env::var_os(INSIDE).is_some() {
        return run_on_a_session_that_panics();
    }
    let omp = scenario([]).with_variable(INSIDE, "1");
    let mut itself = omp.program(std::env::current_exe().unwrap());
    itself.args(["a_panic_restores_the_terminal_before_it_is_reported", "--nocapture"]);
    let mut terminal = Terminal::start(itself, 80, 40);
    terminal.until("───").enter("boom");
    assert_ne!(terminal.wait(), 0);
    assert!(terminal.is_restored());
    let screen = terminal.screen();
    assert!(
        screen.contains("\nomp panicked at") && screen.contains("\nthe session broke\n"),
        "{screen}"
    );
}

fn run_on_a_session_that_panics() {
    struct Broken;

    impl Peer for Broken {
        fn request(&self, request: Request) -> Sent<'_, Value> {
            match request {
                Request::Configure(_) => async { Ok(json!("a/model")) }.boxed_local(),
                Request::StartMcp(_) | Request::ListWarnings(_) => {
                    async { Ok(json!([])) }.boxed_local()
                }
                _ => panic!("the session broke"),
            }
        }

        fn leave(&self, _stop: bool) -> Sent<'_, Parting> {
            async { Ok(Parting::default()) }.boxed_local()
        }
    }

    let services = Services::load(
        ".".as_ref(),
        std::env::vars_os().collect(),
        Options::default(),
        omp::SETTINGS,
    );
    let link = Link {
        state: State::default(),
        first_state: None,
        records: stream::pending().boxed_local(),
        peer: Rc::new(Broken),
    };
    let run =
        omp::terminal::run(Launcher::new(Arc::new(services.unwrap())), link, Default::default());
    actix::System::new().block_on(run).unwrap();
}

#[test]
fn closing_the_window_in_the_first_turn_ends_the_terminal_and_keeps_the_turn_going() {
    let omp = scenario([says("Halfway").stalls()]).with_variable("TERM", "xterm");
    let window = "import os, pty, sys
pid, window = pty.fork()
if pid == 0: os.execv('/bin/sh', ['sh', '-c', 'stty rows 24 cols 80; exec \"$0\" first words', sys.argv[1]])
seen = b''
while b'Halfway' not in seen: seen += os.read(window, 4096)
os.close(window)
os.waitpid(pid, 0)";
    omp.start(omp.program("python3").args(["-c", window, OMP])).wait().ok();
    let listed = &omp.run(["sessions", "--json"]).ok().json()[0];
    assert!(listed["title"] == "first words" && listed["status"] == "working", "{listed}");
    assert!(omp.run(["replay", "last"]).ok().stdout.contains("Halfway"));
}

#[test]
fn a_full_disk_is_shown_at_once() {
    let omp = scenario([says(&"x ".repeat(100_000)).in_deltas_of(200_000).stalls()]);
    let mut limited = omp.program("sh");
    limited.args(["-c", r#"trap '' XFSZ; ulimit -f 100; exec "$0" go"#, OMP]);
    let mut terminal = Terminal::start(limited, 80, 24);
    terminal.until("cannot write the session's log");
    assert!(terminal.wait() == 1 && terminal.is_restored());
}
