//! The recorded session that a newcomer replays first.

use std::time::Duration;

use omp_test_support::{Reply, calls, json, says, thinks};

use crate::scenario;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/split-the-bill.jsonl");
const FOLDER: &str = "/home/me/bills";
const MODULE: &str = r#"def split(total_cents: int, people: int) -> list[int]:
    """Each person's share of a bill, in cents."""
    share = total_cents // people
    return [share] * people
"#;
const TESTS: &str = "import unittest

from bills import split


class Split(unittest.TestCase):
    def test_even(self):
        self.assertEqual(split(900, 3), [300, 300, 300])

    def test_nothing_is_lost(self):
        self.assertEqual(sum(split(1000, 3)), 1000)
";
const CELL: &str = r#"*** Cell py:"every bill up to $20"
from bills import split

cases = [(cents, people) for cents in range(2001) for people in range(1, 13)]
wrong = [case for case in cases if sum(split(*case)) != case[0]]
gap = max(max(shares) - min(shares) for shares in (split(*case) for case in cases))
print(f"{len(cases)} bills, {len(wrong)} wrong, largest gap {gap} cent")
"#;

/// `UPDATE_EXAMPLE=1 cargo test --test e2e example` records it anew.
#[test]
fn the_example_replays_and_verifies_without_a_key() {
    if std::env::var_os("UPDATE_EXAMPLE").is_some() {
        std::fs::write(EXAMPLE, record()).unwrap();
    }
    let omp = scenario([]).unconfigured();
    let transcript = omp.run(["replay", EXAMPLE]).ok().stdout;
    for text in ["] thinking", "999 != 1000", "+    share, left = divmod", "24012 bills, 0 wrong"] {
        assert!(transcript.contains(text), "{transcript}");
    }
    omp.run(["replay", EXAMPLE, "--verify"]).ok();
    assert!(!omp.home.join(".omp").exists());
}

#[test]
fn the_example_opens_in_the_scrubber_and_leaves_no_file_behind() {
    let omp = scenario([]).unconfigured();
    let mut terminal = omp.terminal(["replay", EXAMPLE, "--at", "20"]);
    terminal.until("#20/").send("q");
    assert_eq!(terminal.wait(), 0);
    assert!(!terminal.output().contains("cannot undo"));
    assert_eq!(std::fs::read_dir(omp.home.with_file_name("tmp")).unwrap().count(), 0);
}

/// A few words at a time, at about a model's pace.
fn paced(reply: Reply, add: fn(Reply, &str) -> Reply, text: &str) -> Reply {
    let words: Vec<_> = text.split_inclusive(' ').collect();
    let pause = Duration::from_millis(90);
    words.chunks(4).fold(reply, |reply, some| add(reply, &some.concat()).pauses(pause))
}

fn record() -> String {
    let think = |text: &str| paced(thinks(""), Reply::thinks, text);
    let test = json!({"command": "python3 -B -m unittest -q"});
    let edit = json!({"path": "bills.py", "edits": [{
        "old_text": "    share = total_cents // people\n    return [share] * people",
        "new_text": "    share, left = divmod(total_cents, people)\n    return [share + 1] * left + [share] * (people - left)",
    }]});
    let omp = scenario([
        think("A total that is short by a cent smells of rounding. I will run the tests before I guess.")
            .calls("bash", test.clone()),
        calls("read", json!({"path": "bills.py"})),
        think("1000 // 3 is 333, and the remainder goes nowhere. The first few people can each pay one cent more.")
            .calls("edit", edit),
        says("Now the tests, and a wider check than they make.").calls("bash", test).calls("eval", json!({"input": CELL})),
        paced(
            says(""),
            Reply::says,
            "`split` divided with `//` and dropped the remainder, so $10.00 among three came to $9.99.\n\n\
             It now gives the cents that are left to the first people, one each: `[334, 333, 333]`.\n\n\
             - Both tests pass.\n- Every bill up to $20, among 1 to 12 people, adds up, and no two shares differ by more than a cent.",
        ),
    ])
    .with_file("bills.py", MODULE)
    .with_file("test_bills.py", TESTS)
    .in_repository();
    let system = "You are a careful programmer.";
    let prompt = "Splitting a bill three ways loses a cent. Find out why and fix it.";
    omp.run(["--yolo", "--tools", "read,edit,bash,eval", "--system-prompt", system, "-p", prompt])
        .ok();
    let export = omp.run(["export", "last", "--format", "jsonl"]).ok().stdout;
    seal(&export.replace(omp.project.to_str().unwrap(), FOLDER))
}

/// The new folder changes the requests, so their digests are taken again.
fn seal(export: &str) -> String {
    use omp_engine::{Event, Record, State, wire};
    let mut state = State::default();
    let line = |line: &str| {
        let mut record: Record = serde_json::from_str(line).unwrap();
        if let Event::RequestStarted { digest, bytes, .. } = &mut record.event {
            let body = wire::Request::next(&state).unwrap().encode();
            (*digest, *bytes) = (wire::digest(&body), body.len() as u64);
        }
        state.apply(&record);
        serde_json::to_string(&record).unwrap() + "\n"
    };
    export.lines().map(line).collect()
}
