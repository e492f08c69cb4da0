//! Folding a log of 1,000,000 deltas, a scrubber step anywhere in it, and attaching to a live session.
//!
//! `cargo bench -- time_travel`, or with a number for another size.

use std::time::{Duration, Instant};

use crossterm::event::KeyCode;
use omp::terminal::scrubber::{Purpose, Scrubber};
use omp::terminal::tty::Size;
use omp_draw::RenderOptions;
use omp_engine::{Event, Message, PartKind, Record, Stop, TurnEnd, Usage};
use omp_replay::Timeline;
use omp_store::{SessionFolder, Store, Writer};
use omp_test_support::{Scenario, Terminal, says};
use omp_text::theme::Theme;

const WINDOW: Size = Size { columns: 120, rows: 40 };
const PLACES: usize = 200;
const RUNS: usize = 5;
const ANSWER: &str = "The **adder** subtracts, so `add(2, 2)` gives zero and every caller is wrong.\n\n\
                      - change the sign\n- run the tests\n\n```rust\nfn add(a: i32, b: i32) -> i32 {\n    a + b\n}\n```\n\n";

pub fn run() {
    let deltas = crate::size().unwrap_or(1_000_000);
    for replies in [(deltas / 1000).max(1), 1] {
        println!("{deltas} deltas in {replies} replies");
        let omp = Scenario::new(env!("CARGO_BIN_EXE_omp"), [says("Hello.")]);
        omp.prompt("hello");
        let folder = Store::new(omp.home.join(".omp/sessions")).find("last", &omp.project).unwrap();
        let last = lengthen(&folder, replies, deltas / replies);

        // `--state` uses no cache, and the time is the whole program's.
        let fold =
            |_| time(|| omp.command(["replay", "--state"]).output().unwrap().status.success());
        report("omp replay --state", (0..RUNS).map(fold));
        scrub(&folder, last);
        attach(&omp);
    }
}

fn lengthen(folder: &SessionFolder, replies: usize, deltas: usize) -> u64 {
    let (lock, mut state) = (folder.lock().unwrap(), folder.load().unwrap().state);
    let writer = Writer::start(lock, |result| _ = result.unwrap());
    for number in 0..replies {
        let start = [
            Event::MessageAdded { message: Message::from_user(format!("Question {number}?")) },
            Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 },
            Event::PartStarted { part: 0, kind: PartKind::Text },
        ];
        let words = ANSWER.split_inclusive(' ').cycle().take(deltas).chain(["\n\nTheEnd"]);
        let end = [
            Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() },
            Event::TurnEnded { end: TurnEnd::Done },
        ];
        let words = words.map(|word| Event::PartExtended { part: 0, text: word.into() });
        let events = (state.seq + 1..).zip(start.into_iter().chain(words).chain(end));
        let records: Vec<_> =
            events.map(|(seq, event)| Record { seq, at: state.updated_at, event }).collect();
        for record in records.iter() {
            state.apply(record);
        }
        records.chunks(50).for_each(|frame| writer.append(frame.into(), None));
    }
    let last = state.seq;
    writer.close(state);
    last
}

/// From a key to the rows that it leads to.
fn scrub(folder: &SessionFolder, last: u64) {
    let began = Instant::now();
    let timeline = Timeline::open(folder).unwrap();
    report("opening the scrubber", [began.elapsed()].into_iter());
    let look = RenderOptions::new(WINDOW.columns, Theme::default());
    let mut scrubber = Scrubber::new(timeline, Purpose::Replay, look, WINDOW);
    scrubber.view(WINDOW);
    let mut press = |code: KeyCode| {
        time(|| {
            scrubber.key(code.into());
            scrubber.view(WINDOW).rows.len() == WINDOW.rows
        })
    };
    let (mut random, mut jumps, mut steps) = (fastrand::Rng::with_seed(1), vec![], vec![]);
    for _ in 0..PLACES {
        format!("/#{}", random.u64(1..=last)).chars().for_each(|it| _ = press(KeyCode::Char(it)));
        jumps.push(press(KeyCode::Enter));
        steps.extend([KeyCode::Left, KeyCode::Right, KeyCode::Up].map(&mut press));
    }
    report("a jump to any event", jumps.into_iter());
    report("a step by event or turn", steps.into_iter());
}

/// From starting the program to the end of the conversation on its screen.
fn attach(omp: &Scenario) {
    let owner = omp.converse(["--continue", "--mode", "rpc"]);
    owner.until_output("\n");
    let attach = |_| {
        let began = Instant::now();
        let terminal = Terminal::start(omp.command(["attach"]), 120, 40);
        while !terminal.screen().contains("TheEnd") {
            assert!(began.elapsed() < Duration::from_secs(60), "{}", terminal.screen());
            std::thread::sleep(Duration::from_micros(500));
        }
        began.elapsed()
    };
    report("omp attach", (0..RUNS).map(attach));
}

fn time(work: impl FnOnce() -> bool) -> Duration {
    let began = Instant::now();
    assert!(work());
    began.elapsed()
}

fn report(name: &str, times: impl Iterator<Item = Duration>) {
    let mut times: Vec<_> = times.collect();
    times.sort();
    println!(
        "  {name}: median {:.2?}, longest {:.2?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
}
