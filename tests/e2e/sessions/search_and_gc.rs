//! Sessions at rest: searched, deleted, cleared up after, and drawn as a page.

use std::fs;

use omp_replay::search::Words;
use omp_store::Store;
use omp_test_support::{Gate, Scenario, Value, calls, json, says};

use super::import::{assistant, peer_file, user};
use crate::helpers::calls::bash;
use crate::helpers::folders::files_in;
use crate::scenario;

fn found(omp: &Scenario, text: &str) -> Vec<Value> {
    let hits = omp.run(["sessions", "search", text, "--json"]).ok().json();
    hits.as_array().unwrap().iter().map(|hit| hit["title"].clone()).collect()
}

fn store(omp: &Scenario) -> Store {
    Store::new(omp.home.join(".omp/sessions"))
}

/// Writes a file by a command, whose snapshots hold the whole workspace.
fn change(omp: &Scenario, prompt: &str, content: &str) {
    omp.model.then([bash(&format!("echo {content} > {prompt}")), says("done")]);
    omp.run(["--yolo", "-p", prompt]).ok();
}

#[test]
fn search_finds_prompts_replies_and_calls_in_any_case_and_keeps_up_with_the_log() {
    let omp = scenario([
        says("The ÉCLAIR is\nin the oven."),
        calls("read", json!({"path": "notes.txt"})),
        says("Read."),
        says("A quince."),
    ])
    .with_file("notes.txt", "a.*b (literal)");
    omp.prompt("first");
    omp.prompt("second");
    assert_eq!(found(&omp, "éclair is in"), ["first"]);
    assert_eq!(found(&omp, "a.*b (lit"), ["second"]);
    assert_eq!(found(&omp, "s"), ["second", "first"]);
    assert_eq!(found(&omp, "quince"), [""; 0]);
    omp.prompt_again("more");
    assert_eq!(found(&omp, "quince"), ["second"]);

    let shown = omp.run(["sessions", "search", "the", "oven"]).ok().stdout;
    assert!(
        shown.contains("  first\n  [") && shown.ends_with("] The ÉCLAIR is in the oven.\n"),
        "{shown}"
    );
    omp.run(["sessions", "search", " "]).exits(2);
}

#[test]
fn the_cached_transcript_is_the_fold_and_spares_the_log() {
    let omp = scenario([calls("read", json!({"path": "absent"})), says("one")]);
    omp.prompt("first");
    found(&omp, "one");
    let listing = store(&omp).list().remove(0);
    let folder = store(&omp).folder(&listing.id);
    let words = || Words::of(&folder, &listing, |_| true);
    let (cached, _) = words();
    assert_eq!(cached.passages.len(), 3);

    fs::write(folder.path().join("transcript"), "spoiled").unwrap();
    assert_eq!(words(), (cached.clone(), None));
    fs::remove_dir_all(folder.path().join("log")).unwrap();
    assert_eq!(words(), (cached, None));
}

#[test]
fn a_session_too_long_for_a_cache_is_searched_to_its_end() {
    let long = says(&"filler ".repeat(320_000)).in_deltas_of(100_000);
    let omp = scenario([long, says("the needle")])
        .with_models(json!({"contextWindow": 9_000_000}))
        .with_config("compaction: {thresholdPercent: 85}");
    omp.prompt("first");
    omp.run(["--continue", "-p", "second"]).ok();
    for word in ["first", "needle"] {
        assert!(omp.run(["sessions", "search", word]).ok().stdout.contains(word));
    }
    let folder = store(&omp).folder(&store(&omp).list()[0].id);
    assert!(!folder.path().join("transcript").exists());
}

#[test]
fn rm_asks_first_and_neither_it_nor_gc_touches_a_live_session() {
    let (omp, gate) = (scenario([says("one")]), Gate::new());
    omp.prompt("closed");
    let closed = store(&omp).list().remove(0).id;
    omp.model
        .then([calls("write", json!({"path": "new", "content": "x"})), says("two").waits(&gate)]);
    let running = omp.spawn(["--yolo", "--mode", "json", "-p", "live"]);
    let live = running.until("session_started")["id"].as_str().unwrap().to_owned();
    gate.wait_until_reached();

    omp.run(["sessions", "rm", &closed]).exits(1);
    assert!(
        omp.run(["sessions", "rm", &closed, &live, "--yes"]).exits(1).stderr.contains("is live")
    );
    assert_eq!(found(&omp, "e"), ["live", "closed"]);
    omp.run(["sessions", "rm", &closed, "--yes"]).ok();
    assert!(
        omp.run(["gc", "--older-than", "0", "--yes"]).ok().stderr.contains("nothing to clear up")
    );
    assert_eq!(found(&omp, "e"), ["live"]);

    gate.open();
    running.wait().ok();
    omp.run(["undo", "--yes"]).ok();
    assert!(!omp.path("new").exists());
}

#[test]
fn rm_takes_a_sessions_subagents_with_it() {
    let task = calls("task", json!({"tasks": [{"assignment": "look"}]}));
    let omp = scenario([task, says("looked"), says("done")]);
    omp.run(["--yolo", "-p", "go"]).ok();
    assert_eq!(store(&omp).list().len(), 2);
    omp.run(["sessions", "rm", "last", "--yes"]).ok();
    assert_eq!(store(&omp).list(), []);
}

#[test]
fn gc_keeps_an_old_subagent_while_its_parent_is_in_use() {
    let task = calls("task", json!({"tasks": [{"assignment": "look"}]}));
    let omp = scenario([task, says("looked"), says("done"), says("again")]);
    omp.run(["--yolo", "-p", "go"]).ok();
    let mut events = omp.run(["export", "--format", "jsonl"]).ok().events();
    events.iter_mut().filter_map(|event| event.get_mut("at")).for_each(|at| *at = 1.into());
    omp.write("old.jsonl", events.iter().map(|event| format!("{event}\n")).collect::<String>());
    let id = omp.run(["import", "old.jsonl"]).ok().stdout;
    let preview = || omp.run(["gc", "--older-than", "1"]).ok().stdout;
    assert_eq!(preview().matches("delete session").count(), 2);

    omp.run(["--resume", id.trim(), "-p", "go on"]).ok();
    assert_eq!(preview().matches("delete session").count(), 0);
}

#[test]
fn gc_previews_and_deletes_only_the_snapshots_that_no_session_needs() {
    let omp = scenario([]);
    let mut random = fastrand::Rng::with_seed(1);
    omp.write("bulky", (0..1 << 20).map(|_| random.u8(..)).collect::<Vec<_>>());
    change(&omp, "first", "1");
    let first = store(&omp).list().remove(0).id;
    fs::remove_file(omp.path("bulky")).unwrap();
    change(&omp, "second", "2");
    let bytes = || {
        let files = files_in(&omp.home.join(".omp/snapshots"));
        files.iter().map(|file| fs::metadata(file).unwrap().len()).sum::<u64>()
    };
    omp.run(["gc", "--yes"]).ok();
    assert!(bytes() > 1 << 20 && omp.run(["gc"]).ok().stdout.is_empty());

    omp.run(["sessions", "rm", &first, "--yes"]).ok();
    assert!(omp.run(["gc"]).ok().stdout.contains("shrink snapshots/project-") && bytes() > 1 << 20);
    omp.run(["gc", "--yes"]).ok();
    assert!(bytes() < 1 << 16);
    omp.run(["undo", "--yes"]).ok();
    assert!(omp.path("first").exists() && !omp.path("second").exists());

    assert!(!omp.run(["gc", "--older-than", "1"]).ok().stdout.contains("delete session"));
    omp.run(["gc", "--older-than", "0", "--yes"]).ok();
    assert_eq!((bytes(), files_in(&omp.home.join(".omp/sessions")).len()), (0, 0));
}

#[test]
fn gc_takes_what_a_killed_import_left_but_not_what_one_is_writing() {
    let omp = scenario([]);
    let [abandoned, _in_use] =
        ["a", "b"].map(|id| store(&omp).draft(id).unwrap().finish().unwrap());
    let workshop = abandoned.path().parent().unwrap();
    fs::File::open(workshop).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    omp.run(["gc", "--yes"]).ok();
    assert!(!workshop.exists() && store(&omp).staging_dirs().len() == 1);
}

#[test]
fn the_page_draws_cells_of_every_age_and_python_is_their_default() {
    let eval = |arguments: Value| {
        assistant(json!({"type": "toolCall", "id": "c", "name": "eval", "arguments": arguments}))
    };
    let omp = scenario([]).with_file(
        "old.jsonl",
        peer_file([
            user("go"),
            eval(json!({"input": "*** Cell \"first\" t:5s\na = 1 < 2\n"})),
            eval(json!({"input": "*** Begin\n*** Title: second\nb = 2\n*** End\n*** Begin TS\nlet c\n*** End"})),
            eval(json!({"language": "js", "title": "fourth", "code": "d()"})),
        ]),
    );
    let page = omp.run(["export", "old.jsonl", "--format", "html"]).ok().stdout;
    let cells: Vec<_> = (page.split("<p class=\"cell\">").skip(1))
        .map(|cell| {
            cell.split("</code>")
                .next()
                .unwrap()
                .split('<')
                .filter_map(|it| it.split('>').next_back())
        })
        .map(|texts| {
            texts
                .filter(|text| !text.trim().is_empty() && *text != "b")
                .collect::<Vec<_>>()
                .join("|")
        })
        .collect();
    assert_eq!(
        cells,
        ["py|first|t=5s|a = 1 &#60; 2", "py|second|b = 2", "ts|let c", "js|fourth|d()"]
    );
}
