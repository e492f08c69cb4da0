//! A timeline gives the fold's own state at any event, in whatever order it is asked.

#![allow(clippy::unwrap_used)]

use fastrand::Rng;
use omp_engine::{
    Event, FORMAT_VERSION, Failure, FailureKind, Message, PartKind, Record, State, Stop, TurnEnd,
    Usage,
};
use omp_replay::Direction::{Backward, Forward};
use omp_replay::{Mark, Timeline};
use omp_store::{SessionFolder, Writer};

fn turn(prompt: &str, deltas: impl IntoIterator<Item = (u32, String)>) -> Vec<Event> {
    let mut events = vec![
        Event::MessageAdded { message: Message::from_user(prompt) },
        Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 },
        Event::PartStarted { part: 0, kind: PartKind::Thinking },
        Event::PartStarted { part: 1, kind: PartKind::Text },
    ];
    events.extend(deltas.into_iter().map(|(part, text)| Event::PartExtended { part, text }));
    events.push(Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() });
    events.push(Event::TurnEnded { end: TurnEnd::Done });
    events
}

fn numbered(events: impl IntoIterator<Item = Event>) -> Vec<Record> {
    let start = Event::SessionStarted {
        format: FORMAT_VERSION,
        id: "s".into(),
        cwd: "/".into(),
        project: String::new(),
        added_folders: Vec::new(),
    };
    let events = (1..).zip([start].into_iter().chain(events));
    events.map(|(seq, event)| Record { seq, at: seq * 10, event }).collect()
}

fn append(folder: &SessionFolder, records: &[Record]) {
    let writer = Writer::start(folder.lock().unwrap(), |result| _ = result.unwrap());
    records.chunks(500).for_each(|frame| writer.append(frame.into(), None));
}

fn stored(records: &[Record]) -> (tempfile::TempDir, SessionFolder) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = SessionFolder::at(scratch.path().join("s"));
    append(&folder, records);
    (scratch, folder)
}

#[test]
fn every_move_arrives_at_the_state_of_the_fold() {
    let mut random = Rng::with_seed(1);
    let mut events = Vec::new();
    for number in 0..12 {
        // Some replies change parts all the time, so that their deltas cannot be joined.
        let (length, run) = (random.u32(0..1500), [1, 7, 900][number % 3]);
        events.extend(turn("go", (0..length).map(|it| (it / run % 2, format!("{it} ")))));
    }
    let records = numbered(events);
    let (_scratch, folder) = stored(&records);
    let mut timeline = Timeline::open(&folder).unwrap();

    let mut seq = 1;
    for _ in 0..150 {
        seq = match random.u8(0..4) {
            0 => random.usize(1..=records.len()),
            1 => (seq / 512 * 512).max(1),
            2 => (seq + 1).min(records.len()),
            _ => (seq - 1).max(1),
        };
        timeline.seek(seq as u64).unwrap();
        assert_eq!(*timeline.state(), State::fold(&records[..seq]));
        assert_eq!(*timeline.record(), records[seq - 1]);
        assert_eq!(timeline.time_of(seq as u64 + 1), records.get(seq).map(|next| next.at));
    }
}

#[test]
fn text_is_found_at_the_event_that_completes_it_across_deltas_and_pages() {
    let text = format!("{}NeedLÉ{}needlé", ".".repeat(504), ".".repeat(900));
    let records = numbered(turn("a needlé?", text.chars().map(|letter| (1, letter.to_string()))));
    let (_scratch, folder) = stored(&records);
    let mut timeline = Timeline::open(&folder).unwrap();
    let mut next = |direction| {
        let found = timeline.search("NEEDLÉ", direction).unwrap().unwrap();
        timeline.seek(found).unwrap();
        found
    };
    let found = [Forward, Forward, Forward, Forward, Backward, Backward].map(&mut next);
    assert_eq!(found, [2, 515, 1421, 2, 1421, 515]);
    assert_eq!(timeline.search("part_extended", Forward).unwrap(), None);
}

#[test]
fn a_refresh_takes_in_new_events_and_their_marks_and_keeps_the_position() {
    let mut failing = turn("two", []);
    failing[4] = Event::ReplyFailed { failure: Failure::new(FailureKind::Transient, "down") };
    let records = numbered([turn("one", []), failing].concat());
    let (_scratch, folder) = stored(&records[..7]);
    let mut timeline = Timeline::open(&folder).unwrap();
    assert_eq!(timeline.mark(Mark::Failure, Forward), None);

    append(&folder, &records[7..]);
    timeline.refresh().unwrap();
    assert_eq!((timeline.state().seq, timeline.mark(Mark::Failure, Forward)), (7, Some(12)));
    assert_eq!(timeline.mark(Mark::Prompt, Backward), Some(2));
    timeline.seek(99).unwrap();
    assert_eq!(*timeline.state(), State::fold(&records));
}
