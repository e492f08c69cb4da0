//! A power cut at any moment of some recorded runs. `OMP_POWER_CUTS=5000 cargo test --test e2e power_cut` is the long form.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use omp_test_support::fuzz::{number_in, panic_of};
use omp_test_support::power_cut::{Recording, WriteRecorder};
use omp_test_support::{Reply, Scenario, Value, calls, json, says};

use crate::helpers::calls::bash;
use crate::helpers::folders::files_in;
use crate::scenario;
use crate::subagents::tasks;

const SHORT_FORM_CUTS: u64 = 25;
/// Each recorded call changes one of these, and each check's own turn changes the first and the last.
const FILES: [&str; 5] = ["edited", "removed", "new/written", "removed-later", "spared"];

/// The events of each session, by its id.
type Logs = BTreeMap<String, Vec<Value>>;

/// What omp has acted on or reported as done, and so must not forget.
#[derive(Clone, Default)]
struct Acknowledged {
    requests: usize,
    /// How many files calls have changed.
    changes: usize,
    /// The length of each log when omp last exited with success.
    lengths: BTreeMap<String, usize>,
}

fn original(name: &str) -> Option<String> {
    // Digits do not compress away, so that a snapshot takes several sectors.
    let lines = (0..600).map(|line| format!("{}\n", line * 7919));
    (!name.starts_with("new/")).then(|| format!("start of {name}\n{}", String::from_iter(lines)))
}

fn contents(project: &Path) -> [Option<String>; 5] {
    FILES.map(|name| Some(String::from_utf8_lossy(&fs::read(project.join(name)).ok()?).into()))
}

fn edits() -> Reply {
    let edits = json!([{"old_text": "start", "new_text": "start!"}]);
    calls("read", json!({"path": "edited", "limit": 1}))
        .calls("edit", json!({"path": "edited", "edits": edits}))
}

/// Verifies and reads every log.
fn logs(omp: &Scenario) -> Logs {
    let folders = omp.home.join(".omp/sessions").read_dir().into_iter().flatten();
    let log = |id: String| {
        let verdict = omp.run(["replay", &id, "--verify"]);
        if verdict.stderr.contains("there is no session") {
            return None;
        }
        assert!(verdict.code == 0 && verdict.stderr.is_empty(), "{verdict}");
        let events = omp.run(["replay", &id, "--events"]).ok().events();
        Some((id, events))
    };
    folders.filter_map(|folder| log(folder.unwrap().file_name().into_string().unwrap())).collect()
}

fn requests_in(logs: &Logs) -> usize {
    logs.values().flatten().filter(|event| event["type"] == "request_started").count()
}

struct Recorded {
    omp: Scenario,
    id: String,
    logs: Logs,
}

/// A turn with a subagent and a blob, a run that is killed, a resume, an undo and a fork.
fn record() -> (Recorded, Recording<Acknowledged>) {
    let mut omp = scenario([]).watching_syncs();
    for name in FILES {
        if let Some(text) = original(name) {
            omp.write(name, text);
        }
    }
    let (acknowledged, started) =
        (Arc::new(Mutex::new(Acknowledged::default())), Arc::new(Mutex::new(0)));
    let (shared, project) = (acknowledged.clone(), omp.project.clone());
    let recorder = WriteRecorder::start(&mut omp, move || {
        let changed = contents(&project).into_iter().zip(FILES);
        let changes = changed.filter(|(text, name)| *text != original(name)).count();
        Acknowledged { changes, ..shared.lock().unwrap().clone() }
    });
    let (shared, number) = (acknowledged.clone(), started.clone());
    omp.model.respond_with(move |_| {
        *number.lock().unwrap() += 1;
        shared.lock().unwrap().requests = *number.lock().unwrap();
        None
    });
    let run = |arguments: &[&str], replies: Vec<Reply>| {
        omp.model.then(replies);
        let run = omp.run(arguments.iter().copied()).ok();
        let lengths = logs(&omp).into_iter().map(|(id, events)| (id, events.len()));
        let lengths = lengths.collect();
        acknowledged.lock().unwrap().lengths = lengths;
        recorder.look();
        run
    };

    let slowly =
        |reply: Reply, _| reply.says(&"word ".repeat(40)).pauses(Duration::from_millis(50));
    let streamed = (0..6).fold(Reply::default(), slowly);
    let long = "A long answer. ".repeat(5_000);
    let replies = vec![
        streamed.calls("bash", json!({"command": "rm removed"})),
        edits(),
        tasks(["an errand"]),
        calls("write", json!({"path": "new/written", "content": "text\n"})),
        says("A report."),
        says(&long).in_deltas_of(long.len()),
    ];
    run(&["-p", "work"], replies);
    let id = omp.events()[0]["id"].as_str().unwrap().to_owned();

    recorder.kill_at_next_sync();
    omp.run(["--resume", &id, "-p", "this is cut off"]).exits(128 + 9);
    // Its request may be in the log, and was never sent.
    let logged = requests_in(&logs(&omp));
    *started.lock().unwrap() = logged;
    let again = edits().calls("bash", json!({"command": "rm removed-later"}));
    run(&["--resume", &id, "-p", "work again"], vec![again, says("Done.")]);
    run(&["undo", &id, "--yes"], Vec::new());
    run(&["fork", &id], Vec::new());

    let (logs, recording) = (logs(&omp), recorder.finish(&mut omp));
    (Recorded { omp, id, logs }, recording)
}

impl Recorded {
    fn check(&self, recording: &Recording<Acknowledged>, moment: usize, seed: Option<u64>) {
        recording.cut_power(moment, seed);
        let (notes, found) = (recording.notes(moment), logs(&self.omp));
        self.check_logs(&found, notes[notes.len() - 1]);
        if found.get(&self.id).is_some_and(|log| log[log.len() - 1]["type"] == "restore_started") {
            // This reverses whatever part of an undo was done, if any.
            self.omp.run(["undo", &self.id, "--force", "--yes"]);
        }
        let edited = self.omp.read("edited").replace('!', "");
        assert!(Some(edited) == original("edited"), "an edited file is torn");
        self.check_next_turn(found.contains_key(&self.id));
        self.check_earlier_files();
    }

    fn check_logs(&self, found: &Logs, acknowledged: &Acknowledged) {
        for (id, events) in found {
            assert!(self.logs[id].starts_with(events), "the events of {id} have changed");
        }
        for (id, length) in &acknowledged.lengths {
            assert!(found.get(id).map_or(0, Vec::len) >= *length, "a finished run is lost");
        }
        assert!(requests_in(found) >= acknowledged.requests, "a request that was sent is lost");
        let changes_a_file = |id: &str, event: &Value| {
            let opening = &self.logs[id][event["call"].as_u64().unwrap() as usize - 1];
            ["bash", "edit", "write"].map(Value::from).contains(&opening["kind"]["call"]["name"])
        };
        let starts = found.iter().flat_map(|(id, events)| {
            events.iter().filter(move |it| it["type"] == "call_started" && changes_a_file(id, it))
        });
        assert!(starts.count() >= acknowledged.changes, "a call that ran is lost");
    }

    /// The session goes on, or a new one starts, and its next turn can be undone.
    fn check_next_turn(&self, is_resumed: bool) {
        let (omp, before) = (&self.omp, contents(&self.omp.project));
        omp.model.then([edits(), bash("rm spared"), says("Resumed.")]);
        let resumes = ["--resume", &self.id].into_iter().filter(|_| is_resumed);
        let run = omp.run(["-p", "go on"].into_iter().chain(resumes)).ok();
        assert!(run.stdout == "Resumed.\n" && !run.stderr.contains("warning"), "{run}");
        assert!(!omp.path("spared").exists());
        let session = if is_resumed { self.id.as_str() } else { "last" };
        omp.run(["undo", session, "--yes"]).ok();
        assert!(contents(&omp.project) == before, "the next turn was not undone");
        omp.run(["replay", session, "--verify"]).ok();
    }

    /// Every turn can be undone, even the one that was cut off.
    fn check_earlier_files(&self) {
        let omp = &self.omp;
        let first = self.logs[&self.id].iter().find(|event| event["type"] == "message_added");
        let at = first.unwrap()["seq"].to_string();
        let undo = omp.run(["undo", &self.id, "--at", &at, "--force", "--yes"]);
        let is_undone = contents(&omp.project) == FILES.map(original);
        assert!(is_undone, "earlier turns were not undone:\n{undo}");
    }
}

#[test]
fn nothing_that_was_acknowledged_is_lost_and_the_session_goes_on() {
    let (recorded, recording) = record();
    let cuts = number_in("OMP_POWER_CUTS").unwrap_or(SHORT_FORM_CUTS);
    let mut moments: Vec<_> = recording.moments().collect();
    fastrand::Rng::with_seed(7).shuffle(&mut moments);
    let fault = |(round, &moment): (u64, &usize)| {
        let seed = (round % 5 > 0).then_some(round);
        let panic = panic_of(|| recorded.check(&recording, moment, seed))?;
        let next = recording.synced_path(moment);
        Some(format!(
            "moment {moment}, before the sync of {next:?}, seed {seed:?}: {}",
            panic.message
        ))
    };
    let faults: Vec<_> = (0..cuts).zip(moments.iter().cycle()).filter_map(fault).collect();
    assert!(faults.is_empty(), "{} of {cuts} cuts:\n{}", faults.len(), faults.join("\n"));
    println!("{cuts} cuts at {} moments", moments.len());
}

#[test]
fn one_forgotten_sync_is_noticed() {
    let (recorded, mut recording) = record();
    let (end, session) = (*recording.moments().end(), format!("sessions/{}", recorded.id));
    recorded.check(&recording, end, None);
    for (synced, fault) in [
        (format!("{session}/log/"), "a finished run is lost"),
        (format!("{session}/blobs"), "is missing"),
        (format!("{session}/blobs/"), "is damaged"),
        ("/objects\n".into(), "earlier turns were not undone"),
    ] {
        let path = |moment| Some(format!("{}\n", recording.synced_path(moment)?.display()));
        let is_it = |moment: &usize| path(*moment).is_some_and(|path| path.contains(&synced));
        let moment = recording.moments().rfind(is_it).expect(&synced);
        let check = |recording: &Recording<_>| panic_of(|| recorded.check(recording, end, None));
        let message = recording.without_sync(moment, check).expect(&synced).message;
        assert!(message.contains(fault), "{synced}: {message}");
    }
}

#[test]
fn the_whole_output_of_a_call_or_a_job_outlasts_a_power_cut() {
    let job = calls("bash", json!({"command": "seq 100000; touch over", "background": true}));
    let wait = bash("until [ -e over ]; do sleep 0.05; done");
    let replies = [bash("seq 100000"), job, wait, says("Done."), says("Done.")];
    let mut omp = scenario(replies).watching_syncs();
    let recorder = WriteRecorder::start(&mut omp, || ());
    omp.prompt("go");
    recorder.look();
    let recording = recorder.finish(&mut omp);
    recording.cut_power(*recording.moments().end(), None);

    let mut files = files_in(&omp.home.join(".omp/sessions"));
    files.retain(|path| path.parent().unwrap().ends_with("artifacts"));
    let lines = files.iter().map(|path| fs::read_to_string(path).unwrap().lines().count());
    assert_eq!(Vec::from_iter(lines.filter(|lines| *lines > 10_000)), [100_000; 2]);
}
