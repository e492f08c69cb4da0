//! From a key to the frame that shows it, in a session of 10,000 messages and while `@` searches 100,000 files.
//!
//! `cargo bench -- keystroke`

use std::time::{Duration, Instant};

use omp_engine::{Event, Message, PartKind, Record, Stop, TurnEnd, Usage};
use omp_store::{Store, Writer};
use omp_test_support::{Scenario, Terminal, says};

const MESSAGES: usize = 10_000;
const FILES: usize = 100_000;
const ROUNDS: usize = 10;
/// A very fast typist.
const BETWEEN_KEYS: Duration = Duration::from_millis(30);

pub fn run() {
    let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), [says("Hello.")]);
    omp.prompt("hello");
    lengthen_session(&omp);
    for number in 0..FILES {
        omp.write(format!("part{}/module{}/notes{number}.md", number % 50, number % 1000), "");
    }

    let terminal = omp.terminal(["--continue"]);
    terminal.until("? keys");
    report(
        "10,000 messages",
        (0..ROUNDS).flat_map(|_| type_out(&terminal, "why-does-the-adder-fail", "")),
    );
    let search = |_| type_out(&terminal, "@part49/module999/notes9999", "notes99999.md");
    report("100,000 files", (0..ROUNDS).flat_map(search));
}

fn lengthen_session(omp: &Scenario) {
    let folder = Store::new(omp.home.join(".omp/sessions")).find("last", &omp.project).unwrap();
    let (lock, mut state) = (folder.lock().unwrap(), folder.load().unwrap().state);
    let turn = |number| {
        [
            Event::MessageAdded { message: Message::from_user(format!("Question {number}?")) },
            Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 },
            Event::PartStarted { part: 0, kind: PartKind::Text },
            Event::PartExtended { part: 0, text: "An answer of some length. ".repeat(20) },
            Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() },
            Event::TurnEnded { end: TurnEnd::Done },
        ]
    };
    let numbered = (state.seq + 1..).zip((0..MESSAGES / 2).flat_map(turn));
    let records: Vec<_> =
        numbered.map(|(seq, event)| Record { seq, at: state.updated_at, event }).collect();
    for record in records.iter() {
        state.apply(record);
    }
    let writer = Writer::start(lock, |_| {});
    writer.append(records.into(), None);
    writer.close(state);
}

/// The wait for each key. Afterwards the screen must come to show `found`, and the draft is cleared.
fn type_out(terminal: &Terminal, text: &str, found: &str) -> Vec<Duration> {
    let time = |end: usize| {
        std::thread::sleep(BETWEEN_KEYS);
        let (written, shown) = (terminal.output().len(), format!(" {}\x1b", &text[..end]));
        let start = Instant::now();
        terminal.send(&text[end - 1..end]);
        while !terminal.output()[written..].replace('\r', "\x1b").contains(&shown) {
            assert!(start.elapsed() < Duration::from_secs(60), "the key was never drawn");
            // Spinning would take a core from the program that is being timed.
            std::thread::sleep(Duration::from_micros(50));
        }
        start.elapsed()
    };
    let waits = (1..=text.len()).map(time).collect();
    terminal.until(found).send("\x15").until("? keys");
    waits
}

fn report(name: &str, waits: impl Iterator<Item = Duration>) {
    let mut waits: Vec<_> = waits.collect();
    waits.sort();
    let [median, p99, most] = [50, 99, 100].map(|percent| waits[(waits.len() - 1) * percent / 100]);
    println!(
        "{name}: {} keys, median {median:.2?}, 99th percentile {p99:.2?}, longest {most:.2?}",
        waits.len()
    );
}
