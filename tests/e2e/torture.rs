//! `kill -9` at random moments. `OMP_KILLS=1000 cargo test --release --test e2e torture` is the long form.

use std::time::Duration;

use omp_test_support::{Said, Scenario, calls, json, says, thinks, wait_until};

use crate::scenario;

/// A new session after this many, so that first turns are hit too.
const KILLS_A_SESSION: usize = 5;

/// Every prompt takes two steps with a shell call and an edit, and then an answer.
fn busy_model() -> Scenario {
    let omp = scenario([]).with_file("count", "").in_repository();
    omp.model.respond_with(|request| {
        let history = request.history();
        let this_turn = history.iter().rev().take_while(|said| !matches!(said, Said::User(_)));
        let results = this_turn.filter(|said| matches!(said, Said::Result { .. })).count();
        let command = json!({"command": "sleep 600 & seq 2000; echo ran >> count"});
        let reply = match results {
            0 => thinks("First a command.").pauses(Duration::from_millis(5)).calls("bash", command),
            1 => {
                calls("write", json!({"path": format!("new/{}", history.len()), "content": "text"}))
            }
            _ => says("Half").pauses(Duration::from_millis(25)).says(" an answer."),
        };
        Some(reply)
    });
    omp
}

/// Every process that omp starts has the scenario's project as its working folder.
fn survivors(omp: &Scenario) -> usize {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    processes
        .filter(|it| it.path().join("cwd").read_link().is_ok_and(|cwd| cwd == omp.project))
        .count()
}

#[test]
fn nothing_that_was_shown_is_lost_and_nothing_is_left_running_or_run_twice() {
    let kills = std::env::var("OMP_KILLS").map_or(10, |kills| kills.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(7);
    let mut omp = busy_model();
    for round in 0..kills {
        let fresh = round % KILLS_A_SESSION == 0;
        if fresh && round > 0 {
            omp = busy_model();
        }
        let running = omp
            .spawn(["--mode", "json", "work"].into_iter().chain((!fresh).then_some("--continue")));
        // By events and then by time, so that every stage is hit on a slow machine as on a quick one.
        let events = random.usize(usize::from(fresh)..36);
        wait_until("the chosen event", || {
            let shown = running.stdout();
            shown.lines().count() >= events || shown.contains(r#""outcome":"done""#)
        });
        std::thread::sleep(Duration::from_micros(random.u64(..4_000)));
        let shown = running.kill().stdout;

        wait_until("omp's children to die", || survivors(&omp) == 0);
        omp.run(["replay", "last", "--verify"]).ok();
        let logged = omp.run(["replay", "last", "--events"]).ok().stdout;
        let whole_lines = &shown[..shown.rfind('\n').map_or(0, |end| end + 1)];
        assert!(logged.contains(whole_lines), "round {round} lost events:\n{shown}");
        assert!(omp.prompt_again("go on").contains("an answer."), "round {round}");

        let events = omp.events();
        let is_command = |id: &omp_test_support::Value| {
            events[id.as_u64().unwrap() as usize - 1]["kind"]["call"]["name"] == "bash"
        };
        let started = events
            .iter()
            .filter(|event| event["type"] == "call_started" && is_command(&event["call"]));
        assert!(
            omp.read("count").lines().count() <= started.count(),
            "round {round} ran a command unrecorded"
        );
    }
}
