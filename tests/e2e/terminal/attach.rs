//! A second terminal on a live session.

use omp_test_support::{Gate, Said, Terminal, calls, json, says, thinks};

use super::conversation;
use crate::protocols::rpc::{RPC, turn};
use crate::scenario;

#[test]
fn an_attacher_joins_in_mid_stream_sees_the_same_screen_and_can_type() {
    let gate = Gate::new();
    let first = thinks("Thinking it over.").says("Half of").waits(&gate).says(" it.");
    let omp = scenario([first, says("The second answer.")]);
    let owner = omp.terminal([]);
    owner.enter("the question").until("Half of");
    let guest = omp.terminal(["attach"]);
    guest.until("Half of").until("attached");
    assert_eq!(conversation(&guest), conversation(&owner));

    gate.open();
    guest.until("Half of it.").until("? keys").enter("from the guest");
    for terminal in [&owner, &guest] {
        terminal.until("The second answer.").until("? keys");
    }
    assert_eq!(conversation(&guest), conversation(&owner));
    assert_eq!(omp.last_request().history().pop(), Some(Said::User("from the guest".into())));
}

#[test]
fn a_guest_can_approve_and_a_watcher_can_do_nothing() {
    let omp = scenario([calls("bash", json!({"command": "touch made"})), says("It is made.")]);
    let mut owner = omp.converse(["--mode", "rpc", "--approval-mode", "always-ask"]);
    owner.send(json!({"type": "prompt", "text": "make it"}));
    owner.until("approval_requested");

    let mut watcher = omp.terminal(["attach", "--watch"]);
    watcher.until("touch made").until("the session waits for an answer");
    watcher.escape().enter("y").until("this terminal only watches");
    assert!(!watcher.screen().contains("y once"));
    let guest = omp.terminal(["attach"]);
    guest.until("other keys go to the draft").send("y").until("It is made.");
    assert!(omp.path("made").exists());

    watcher.until("It is made.").send("\x15\x04");
    assert_eq!(watcher.wait(), 0);
    assert!(
        omp.events_of("stop_requested").is_empty() && omp.events_of("message_queued").is_empty()
    );
}

#[test]
fn resuming_a_live_session_attaches_and_leaving_stops_nothing() {
    let gate = Gate::new();
    let omp = scenario([says("Begun").waits(&gate).says(" and done.")]);
    let owner = omp.spawn(["--mode", "json", "go"]);
    owner.until("part_extended");
    let mut guest = omp.terminal(["--continue"]);
    guest.until("live in another omp").until("Begun").send("\x04");
    assert!(guest.wait() == 0 && guest.is_restored());
    gate.open();
    assert!(owner.wait().ok().stdout.contains("and done."));
}

#[test]
fn the_queue_returns_to_the_terminal_that_stopped_the_turn() {
    let omp = scenario([says("Begun").stalls()]);
    let owner = omp.terminal([]);
    owner.enter("go").until("Begun");
    let guest = omp.terminal(["attach"]);
    guest.enter("my own words").until("next step").escape().until("> my own words");
    owner.until("? keys").until_gone("my own words");
}

#[test]
fn a_guest_is_told_whether_the_owner_closed_or_died() {
    let omp = scenario([says("One."), says("Two.")]);
    for (is_killed, code, news) in [(false, 0, "has been closed"), (true, 1, "has gone")] {
        let mut owner = omp.converse(RPC);
        turn(&mut owner, "hello");
        let mut guest = omp.terminal(["attach"]);
        if is_killed {
            owner.kill()
        } else {
            owner.wait()
        };
        assert_eq!(guest.wait(), code);
        let screen = guest.screen();
        assert!(guest.is_restored() && screen.contains(news), "{screen}");
        assert!(screen.contains("omp --resume"), "{screen}");
    }
}

#[test]
fn attaching_to_what_is_not_live_says_what_to_do() {
    let omp = scenario([says("One.")]);
    omp.prompt("one");
    assert!(omp.run(["attach"]).exits(1).stderr.contains("no session is live"));
    assert!(omp.run(["attach", "last"]).exits(2).stderr.contains("needs a terminal"));
    let mut terminal = Terminal::start(omp.command(["attach", "last"]), 120, 24);
    assert!(terminal.wait() == 1 && terminal.screen().contains("is not live"));
}

#[test]
fn an_attacher_draws_only_the_end_of_a_huge_reply_and_then_all_that_follows() {
    let gate = Gate::new();
    let lines =
        |name: &str, count| (0..count).map(|it| format!("{name}{it}\n")).collect::<String>();
    let begun = says(&format!("```\n{}", lines("early", 5000))).in_deltas_of(9999).waits(&gate);
    let omp = scenario([begun.says(&lines("late", 1500))]);
    let mut owner = omp.converse(RPC);
    owner.send(json!({"type": "prompt", "text": "go"}));
    owner.until_output("4999");
    let guest = omp.terminal(["attach"]);
    guest.until("early4999");
    gate.open();
    let all = guest.until("late1499").everything();
    assert!(all.contains("earlier lines (ctrl+o)") && !all.contains("early100\n"));
    assert!(all.contains(&(lines("early", 5000)[45_000..].to_owned() + &lines("late", 1500))));
}

#[test]
fn a_watcher_cannot_put_files_back() {
    let omp = scenario([calls("bash", json!({"command": "touch made"})), says("It is made.")]);
    let owner = omp.terminal([]);
    owner.until("? keys").enter("make it").until("It is made.");

    let watcher = omp.terminal(["attach", "--watch"]);
    watcher.until("It is made.").enter("/undo").until("this terminal only watches");
    assert!(omp.path("made").exists());
}

#[test]
fn without_a_name_it_joins_the_session_and_not_its_subagent() {
    let child = vec![says("Working").waits(&Gate::new())];
    let omp = crate::subagents::with_subagents(
        scenario([crate::subagents::tasks(["child"])]),
        [("child", child)],
    );
    let owner = omp.terminal(["the whole job"]);
    omp_test_support::wait_until("the subagent's request", || omp.requests().len() == 2);
    omp.terminal(["attach"]).until("> the whole job");
    drop(owner);
}
