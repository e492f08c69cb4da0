//! A real session of each log format, which every later version must read and go on with. Once a format is released, its
//! files never change.

use std::collections::BTreeSet;
use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use omp_engine::{Event, FORMAT_VERSION};
use omp_test_support::{Protocol, Scenario, Value, json, says};

use crate::helpers::folders::files_in;
use crate::scenario;

const FORMATS: RangeInclusive<u32> = 1..=FORMAT_VERSION;

fn fixture(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/fixtures/format-{format}"))
}

fn recorded(format: u32) -> Vec<Value> {
    let lines = fs::read_to_string(fixture(format).join("events.jsonl")).unwrap();
    lines.lines().map(|line| line.parse().unwrap()).collect()
}

/// A home with a copy of the session, and the session's id.
fn with_copy(format: u32, has_caches: bool) -> (Scenario, String) {
    let (omp, sessions) = (scenario([]), fixture(format).join("sessions"));
    for path in files_in(&sessions) {
        let is_cache = ["meta", "snapshot", "retained"].iter().any(|cache| path.ends_with(cache));
        if has_caches || !is_cache {
            let copy = Path::new(".omp").join(path.strip_prefix(fixture(format)).unwrap());
            omp.write_home(copy, fs::read(&path).unwrap());
        }
    }
    let id = sessions.read_dir().unwrap().next().unwrap().unwrap().file_name();
    (omp, id.into_string().unwrap())
}

/// A later version may add fields, and may change none.
fn holds(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(_), Value::Object(then)) => {
            then.iter().all(|(key, it)| holds(&now[key], it))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        _ => now == then,
    }
}

#[track_caller]
fn assert_start_with_the_recorded(format: u32, events: &[Value]) {
    for (index, then) in recorded(format).iter().enumerate() {
        assert!(
            holds(&events[index], then),
            "{:.999} has become {:.999}",
            then.to_string(),
            events[index].to_string()
        );
    }
}

#[test]
fn the_newest_has_every_kind_of_event_that_is_still_written() {
    let kinds_in =
        |format| recorded(format).iter().map(|it| it["type"].to_string()).collect::<BTreeSet<_>>();
    let schema = schemars::schema_for!(Event).to_value();
    let variants = schema["oneOf"].as_array().unwrap().iter();
    let known: BTreeSet<_> =
        variants.map(|it| it["properties"]["type"]["const"].to_string()).collect();
    let missing: Vec<_> = known.difference(&kinds_in(FORMAT_VERSION)).cloned().collect();
    let next_step = "give them a place in `record_session.rs`, and run that example";
    assert_eq!(missing, [r#""snapshot_started""#], "{next_step}");
    assert_eq!(kinds_in(1).len(), 60);
}

#[test]
fn each_is_listed_and_replayed_as_it_was_recorded_and_verifies() {
    for format in FORMATS {
        for has_caches in [true, false] {
            let (omp, id) = with_copy(format, has_caches);
            let listed = omp.run(["sessions", "--all", "--json"]).ok().json();
            assert!(
                holds(&listed, &json!([{"id": id, "title": "Every kind of event"}])),
                "{listed}"
            );
            let events = omp.run(["replay", &id, "--events"]).ok().events();
            assert_eq!(events.len(), recorded(format).len());
            assert_start_with_the_recorded(format, &events);
            let verdict = omp.run(["replay", &id, "--verify"]).ok().stdout;
            assert!(verdict.starts_with("ok"), "{verdict}");
        }
    }
}

#[test]
fn each_exports_in_every_form() {
    for format in FORMATS {
        let (omp, id) = with_copy(format, true);
        for form in ["markdown", "html", "hindsight"] {
            let text = omp.run(["export", &id, "--format", form]).ok().stdout;
            for said in
                ["Plan the shopping.", "Bread is on the list: é, 界, 😀.", "The last answer."]
            {
                assert!(text.contains(said), "the {form} of format {format} lacks `{said}`");
            }
        }
        omp.run(["export", &id, "--format", "jsonl", "-o", "whole.jsonl"]).ok();
        assert_start_with_the_recorded(
            format,
            &omp.run(["replay", "whole.jsonl", "--events"]).ok().events(),
        );
    }
}

#[test]
fn each_resumes_with_the_conversation_that_it_had() {
    for format in FORMATS {
        for (has_caches, protocol) in [(true, Protocol::Chat), (false, Protocol::Messages)] {
            let (omp, id) = with_copy(format, has_caches);
            omp.model.then([says("Resumed.")]);
            let run = omp.run([
                "--resume",
                &id,
                "--cwd",
                ".",
                "--model",
                &protocol.model(),
                "-p",
                "Go on.",
            ]);
            assert_eq!(run.ok().stdout, "Resumed.\n");

            let history = format!("{:?}", omp.last_request().history());
            let kept = [
                "SUMMARY",
                "a crash cuts off",
                "The last prompt.",
                "done.txt",
                "The last answer.",
                "Go on.",
            ];
            let places = kept.map(|text| history.find(text));
            assert!(places[0].is_some() && places.is_sorted(), "{history}");
            assert!(
                !history.contains("taken back") && !history.contains("Bread is on"),
                "{history}"
            );

            assert_start_with_the_recorded(
                format,
                &omp.run(["replay", &id, "--events"]).ok().events(),
            );
            omp.run(["replay", &id, "--verify"]).ok();
        }
    }
}
