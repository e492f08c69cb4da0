//! `kill -9` at random moments. `OMP_KILLS=1000 cargo test --release --test e2e torture -- --nocapture` is the long form.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use omp_test_support::fuzz::number_in;
use omp_test_support::{
    Reply, Request, Run, Running, Scenario, Terminal, Value, calls, evals, json, kill_all, says,
    thinks, wait_until,
};

use rustix::process::Signal;

use crate::subagents::tasks;
use crate::{OMP, scenario};

/// A new session after this many, so that first turns are hit too.
const KILLS_A_SESSION: usize = 4;
/// On a loaded machine a kill can come late, so there are more until every place has been hit.
const MAX_SPARE_KILLS: usize = 200;
/// The steps of a turn that come before its last edit and its answer, which are all that a resume takes.
const LONG_STEPS: usize = 5;
/// About as many as a turn has.
const MAX_EVENTS: usize = 130;
/// The requests of a turn, without those of its subagent and its compaction.
const TURN_REQUESTS: usize = LONG_STEPS + 2;
/// Enough that an edit takes a while.
const EDITED_LINES: usize = 20_000;

/// Each place, with the most microseconds from the event that shows it to the kill.
const PLACES: [(&str, u64); 8] = [
    ("start-up", 8_000),
    ("stream", 10_000),
    ("bash", 15_000),
    ("edit", 2_000),
    ("eval", 60_000),
    ("task", 60_000),
    ("compaction", 15_000),
    ("exit", 2_000),
];

struct Victim {
    omp: Scenario,
    /// The step of the turn that the model gives next.
    step: Arc<AtomicUsize>,
    /// The session's events, as of the last look.
    log: Vec<Value>,
    /// The sessions of subagents that have been verified since they ended.
    verified: BTreeSet<String>,
}

fn reply(request: &Request, step: &AtomicUsize, number: usize) -> Reply {
    let pause = Duration::from_millis(10);
    let command = format!("sleep 600 & seq 3000; echo {number} >> ran; sleep 0.01");
    if request.tool_names().is_empty() {
        return says("A").pauses(pause).says(" summary.");
    }
    if request.user_messages()[0].starts_with("an errand") {
        return match request.tool_results().len() {
            0 => calls("bash", json!({"command": "sleep 600 & sleep 0.01"})),
            _ => says("Half").pauses(pause).says(" a report."),
        };
    }
    let edits = json!([{"old_text": "first", "new_text": "first!"}]);
    match step.fetch_add(1, Ordering::SeqCst) {
        0 => thinks("First a command.").pauses(pause).calls("bash", json!({"command": command})),
        1 => evals("import os\nos.system('sleep 600 &')\nprint(tool.glob(pattern='*'))"),
        2 => tasks(["an errand"]),
        // The count of tokens calls for a compaction.
        3 => calls("read", json!({"path": "ran"})).tokens(13_000, 10),
        4 => calls("write", json!({"path": format!("new/{number}"), "content": "text"})),
        LONG_STEPS => calls("read", json!({"path": "edited", "limit": 1}))
            .calls("edit", json!({"path": "edited", "edits": edits})),
        _ => says("Half").pauses(pause).says(" an answer."),
    }
}

impl Victim {
    fn new() -> Self {
        let omp = scenario([])
            .with_config("compaction: {thresholdTokens: 12000, keepRecentTokens: 1}")
            .with_file("ran", "")
            .with_file("edited", format!("first\n{}", "a line\n".repeat(EDITED_LINES)))
            .in_repository();
        let (step, replies) = (Arc::new(AtomicUsize::new(0)), AtomicUsize::new(0));
        let steps = step.clone();
        omp.model.respond_with(move |request| {
            Some(reply(request, &steps, replies.fetch_add(1, Ordering::SeqCst)))
        });
        Self { omp, step, log: Vec::new(), verified: BTreeSet::new() }
    }

    /// All that omp starts inherits one end of a pipe. So the thread ends when the last of them has.
    fn start(&self) -> (Running, JoinHandle<()>) {
        self.step.store(0, Ordering::SeqCst);
        let (mut ours, theirs) = std::io::pipe().unwrap();
        let mut command = self.omp.program("sh");
        command.args(["-c", r#"exec "$@" 9>&0 </dev/null"#, "sh", OMP]);
        command
            .args(["--mode", "json", "work"])
            .args((!self.log.is_empty()).then_some("--continue"));
        let running = self.omp.start(command.stdin(theirs));
        (running, thread::spawn(move || drop(ours.read_to_end(&mut Vec::new()))))
    }

    /// As [`Self::start`], with a terminal and its detached owner. Their pipe is a named one.
    fn start_in_terminal(&self) -> (Terminal, JoinHandle<()>) {
        let pipe = self.omp.home.join("offspring");
        self.omp.start(self.omp.program("mkfifo").arg(&pipe)).wait().ok();
        let mut command = self.omp.program("sh");
        command.args(["-c", r#"exec "$0" work 9>~/offspring"#, OMP]);
        (Terminal::start(command, 80, 24), thread::spawn(move || drop(std::fs::read(pipe))))
    }

    /// `is_due` sees the events that have been shown, from none on.
    fn kill(&self, is_due: impl Fn(&[Value]) -> bool, delay: Duration) -> Run {
        let ((running, offspring), start) = (self.start(), Instant::now());
        let (mut events, mut seen) = (Vec::new(), 0);
        let mut has_come = is_due(&events);
        while !has_come && place_of(&events) != "exit" {
            assert!(start.elapsed() < Duration::from_secs(60), "stuck:\n{}", running.stderr());
            thread::sleep(Duration::from_micros(200));
            let (shown, known) = (running.stdout(), events.len());
            let whole = shown.rfind('\n').map_or(0, |end| end + 1);
            events.extend(shown[seen..whole].lines().map(|line| line.parse::<Value>().unwrap()));
            seen = whole;
            has_come = (known..events.len()).any(|last| is_due(&events[..=last]));
        }
        thread::sleep(delay);
        let run = running.kill();
        wait_until("all that omp started to die", || offspring.is_finished());
        run
    }

    /// Verifies every log, and returns the events that the session has gained.
    fn look(&mut self) -> Vec<Value> {
        let listed = self.omp.run(["sessions", "--json"]).ok().json();
        if listed == json!([]) && self.log.is_empty() {
            return Vec::new();
        }
        assert_eq!(listed[0]["live"], false);
        self.omp.run(["replay", "last", "--verify"]).ok();
        let log = self.omp.events();
        assert!(log.starts_with(&self.log), "earlier events have changed");
        let known = std::mem::replace(&mut self.log, log).len();
        for folder in self.omp.home.join(".omp/sessions").read_dir().unwrap() {
            let id = folder.unwrap().file_name().into_string().unwrap();
            if self.log[0]["id"] != id && self.verified.insert(id.clone()) {
                let run = self.omp.run(["replay", &id, "--verify"]);
                assert!(run.code == 0 || run.stderr.contains("there is no session"), "{run}");
            }
        }
        self.log[known..].to_vec()
    }

    fn check_effects(&self) {
        let count = |kind: &str, tool: Option<&str>| {
            let is_wanted =
                |event: &&Value| event["type"] == kind && tool_of(event, &self.log) == tool;
            self.log.iter().filter(is_wanted).count()
        };
        let ran = self.omp.read("ran");
        let distinct: BTreeSet<_> = ran.lines().collect();
        assert_eq!(distinct.len(), ran.lines().count(), "a command ran twice");
        assert!(distinct.len() <= count("call_started", Some("bash")), "a command ran unrecorded");

        let edited = self.omp.read("edited");
        assert_eq!(edited.lines().count(), EDITED_LINES + 1, "an edit was cut in half");
        assert!(edited.matches('!').count() <= count("call_started", Some("edit")));

        let is_own = |request: &&Request| !request.user_messages()[0].starts_with("an errand");
        let sent = self.omp.requests().iter().filter(is_own).count();
        assert!(sent <= count("request_started", None), "a request went out unrecorded");
    }

    fn resume(&mut self) {
        self.step.store(LONG_STEPS, Ordering::SeqCst);
        let continues = (!self.log.is_empty()).then_some("--continue");
        let run = self.omp.run(["-p", "go on"].into_iter().chain(continues)).ok();
        assert!(run.stdout == "Half an answer.\n" && !run.stderr.contains("warning"), "{run}");
        self.look();
    }
}

/// The tool of the model's call that an event is about.
fn tool_of<'a>(event: &Value, events: &'a [Value]) -> Option<&'a str> {
    let index = event["call"].as_u64()?.checked_sub(events[0]["seq"].as_u64()?)?;
    events.get(index as usize)?["kind"]["call"]["name"].as_str()
}

/// What a run is busy with after these events of its own.
fn place_of(events: &[Value]) -> &str {
    let own = events.iter().skip_while(|event| event["message"]["text"] != "work");
    own.fold("start-up", |place, event| match (event["type"].as_str().unwrap(), place) {
        ("turn_ended", _) => "exit",
        ("compaction_started", _) => "compaction",
        ("compacted", _) => "between",
        (_, "compaction") => place,
        ("request_started", _) => "stream",
        ("call_started", _) => tool_of(event, events).unwrap_or(place),
        ("call_finished", _) if tool_of(event, events).is_some() => "between",
        ("message_added" | "reply_ended", _) => "between",
        _ => place,
    })
}

#[test]
fn nothing_that_was_shown_is_lost_and_nothing_is_left_running_or_run_twice() {
    let kills = number_in("OMP_KILLS").unwrap_or(0) as usize;
    let (mut random, mut victim) = (fastrand::Rng::with_seed(7), Victim::new());
    let mut hits: BTreeMap<String, usize> = BTreeMap::new();
    for round in 0.. {
        let is_wanted = |(place, _): &(&str, u64)| round < kills || !hits.contains_key(*place);
        let wanted: Vec<_> = PLACES.into_iter().filter(is_wanted).collect();
        let Some((aim, span)) = random.choice(wanted) else { break };
        assert!(round < kills + MAX_SPARE_KILLS, "no kill has landed in `{aim}`: {hits:?}");
        if round > 0 && round % KILLS_A_SESSION == 0 {
            victim = Victim::new();
        }
        // Half of the long form's kills follow any event at all.
        let count = (round < kills && random.bool()).then(|| random.usize(1..MAX_EVENTS));
        let is_due =
            |events: &[Value]| count.map_or(place_of(events) == aim, |it| events.len() >= it);
        println!("round {round}: {}", count.map_or(aim.into(), |count| format!("event {count}")));

        let run = victim.kill(is_due, Duration::from_micros(random.u64(..span)));
        let logged = victim.look();
        let shown = run.stdout.rsplit_once('\n').unwrap_or_default().0.lines();
        let mut shown: Vec<Value> = shown.map(|line| line.parse().unwrap()).collect();
        // It sums the run up, and is no event.
        shown.pop_if(|last| last["type"] == "result");
        assert!(logged.starts_with(&shown), "events that were shown are lost:\n{run}");
        victim.check_effects();
        let place = if run.code == 0 { "too late" } else { place_of(&logged) };
        assert!([0, 128 + 9].contains(&run.code), "{run}");
        *hits.entry(place.into()).or_default() += 1;

        victim.resume();
        victim.check_effects();
    }
    println!("the kills landed in {hits:?}");
}

#[test]
fn a_killed_terminal_costs_nothing_and_a_killed_owner_is_reported_and_resumes() {
    let kills = number_in("OMP_KILLS").unwrap_or(4);
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..kills {
        let mut victim = Victim::new();
        let (mut terminal, offspring) = victim.start_in_terminal();
        let requests = random.usize(1..=TURN_REQUESTS);
        println!("round {round}: request {requests}");
        wait_until("the request", || victim.omp.requests().len() >= requests);
        thread::sleep(Duration::from_micros(random.u64(..60_000)));
        if round % 2 == 0 {
            terminal.signal(Signal::KILL);
            assert_eq!(victim.omp.run(["wait", "last"]).ok().stdout, "Half an answer.\n");
        } else {
            kill_all(&victim.omp.owners());
            assert_eq!(terminal.wait(), 1);
            assert!(terminal.everything().contains("has gone"), "{}", terminal.everything());
        }
        wait_until("all that omp started to end", || offspring.is_finished());
        victim.look();
        victim.check_effects();
        victim.resume();
        victim.check_effects();
    }
}
