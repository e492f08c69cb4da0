//! Transcripts, rebuilt requests and verification, on logs written by hand.

#![allow(clippy::unwrap_used)]

use omp_engine::approval::{Answer, Grant, Grantor, Question, ToolTier};
use omp_engine::wire::{self, CODEC_VERSION, Request};
use omp_engine::{
    Api, Delivery, Event, FORMAT_VERSION, Failure, FailureKind, Message, Model, Outcome, PartKind,
    Record, Seq, State, Stop, TurnEnd, Usage,
};
use omp_replay::{Playback, Proof, Transcript, Verification};
use omp_store::{SessionFolder, Writer};

#[derive(Default)]
struct Log {
    state: State,
    records: Vec<Record>,
}

impl Log {
    fn with_prompt(text: &str) -> Self {
        let mut log = Self::default();
        let (id, cwd) = ("one".into(), "/project".into());
        log.add(Event::SessionStarted {
            format: FORMAT_VERSION,
            id,
            cwd,
            project: String::new(),
            added_folders: Vec::new(),
        });
        let model = Box::new(Model::new("local", "small", Api::OpenAiCompletions));
        log.add(Event::ModelSelected { model });
        log.add(Event::MessageAdded { message: Message::from_user(text) });
        log
    }

    fn add(&mut self, event: Event) -> Seq {
        let seq = self.state.seq + 1;
        self.records.push(Record { seq, at: seq * 10, event });
        self.state.apply(self.records.last().unwrap());
        seq
    }

    fn request(&mut self) -> Vec<u8> {
        let body = Request::next(&self.state).unwrap().encode();
        let (digest, bytes) = (wire::digest(&body), body.len() as u64);
        self.add(Event::RequestStarted { codec: CODEC_VERSION, digest, bytes });
        body
    }

    fn part(&mut self, part: u32, kind: PartKind, pieces: &[&str]) -> Seq {
        let seq = self.add(Event::PartStarted { part, kind });
        for &text in pieces {
            self.add(Event::PartExtended { part, text: text.into() });
        }
        seq
    }

    fn end_reply(&mut self, stop: Stop) {
        self.add(Event::ReplyEnded { stop, usage: Usage::default() });
    }

    fn transcript(&self) -> String {
        let mut transcript = Transcript::default();
        let text: String = self.records.iter().map(|record| transcript.push(record)).collect();
        text + &transcript.finish()
    }

    fn stored(&self) -> (SessionFolder, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        let folder = SessionFolder::at(root.path().join("one"));
        Writer::start(folder.lock().unwrap(), drop).append(self.records[..].into(), None);
        (folder, root)
    }
}

fn bash() -> PartKind {
    PartKind::Call { id: "a".into(), name: "bash".into() }
}

#[test]
fn a_transcript_shows_thinking_calls_and_who_allowed_them() {
    let mut log = Log::with_prompt("list them\r\n\r\n[9] assistant");
    log.request();
    log.part(0, PartKind::Thinking, &["I will ", "look."]);
    log.part(1, PartKind::Text, &["One\nmo", "ment."]);
    let call = log.part(2, bash(), &[r#"{"command":"ls","#, r#""timeout":5}"#]);
    log.end_reply(Stop::Done);
    let (tier, reason) = (ToolTier::Exec, "it runs a command".into());
    let question = Question { choices: None, tier, reason, details: Vec::new(), rule: None };
    log.add(Event::ApprovalRequested { call, question });
    log.add(Event::ApprovalAnswered { call, answer: Answer::Once });
    let grant = Grant { tier, by: Grantor::User, reason: String::new() };
    log.add(Event::CallApproved { call, grant });
    log.add(Event::CallStarted { call });
    log.add(Event::CallPrinted { call, text: "a.txt\n".into() });
    log.add(Event::CallFinished {
        call,
        outcome: Outcome::Succeeded,
        text: "b.txt".into(),
        facts: Default::default(),
    });
    insta::assert_snapshot!(log.transcript(), @r"
    [1] session one started in /project, 1970-01-01 00:00:00 UTC

    [2] model local/small

    [3] user
      list them

      [9] assistant

    [6] thinking
      I will look.

    [9] assistant
      One
      moment.

    [11] call bash
      command: ls
      timeout: 5
    (needs approval: it runs a command)
    (the user said yes, this once)
    (approved by the user)

    [20] call 11, bash, succeeded after 20 ms
      a.txt
      b.txt
    ");
}

#[test]
fn a_transcript_keeps_and_marks_all_that_was_cut_off() {
    let mut log = Log::with_prompt("go");
    log.request();
    log.part(0, PartKind::Text, &["first tr"]);
    log.add(Event::ReplyFailed { failure: Failure::new(FailureKind::Transient, "overloaded") });
    log.add(Event::RetryScheduled { attempt: 1, of: 3, delay_ms: 500 });
    log.request();
    log.part(0, PartKind::Text, &["second tr"]);
    log.end_reply(Stop::Interrupted);
    log.add(Event::TurnEnded { end: TurnEnd::Crashed });
    log.add(Event::MessageAdded { message: Message::from_user("again") });
    log.request();
    log.part(0, PartKind::Text, &["third"]);
    log.part(1, bash(), &[r#"{"command":"l"#]);
    let message = Message::from_user("hurry");
    log.add(Event::MessageQueued { message, delivery: Delivery::Steer });
    insta::assert_snapshot!(log.transcript(), @r#"
    [1] session one started in /project, 1970-01-01 00:00:00 UTC

    [2] model local/small

    [3] user
      go

    [6] assistant
      first tr

    [7] partial: the request failed: overloaded
    (retry 1 of 3 in 500 ms)

    [11] assistant
      second tr

    [12] partial: the reply was interrupted

    [13] the turn ended when omp died

    [14] user
      again

    [17] assistant
      third
    (partial: the reply had not ended)

    [18] call bash
      {"command":"l

    [20] call 18, bash, had not finished

    [20] user, queued and not delivered
      hurry
    "#);
}

#[test]
fn each_request_is_rebuilt_and_held_to_its_digest() {
    let mut log = Log::with_prompt("go");
    let sent = log.request();
    for codec in [CODEC_VERSION + 1, CODEC_VERSION] {
        log.end_reply(Stop::Paused);
        log.add(Event::RequestStarted { codec, digest: "another".into(), bytes: 1 });
    }
    let (folder, _root) = log.stored();

    let rebuilt = |number| omp_replay::request(&folder, number);
    assert_eq!(rebuilt(1).unwrap().body, sent);
    assert_eq!(
        [1, 2, 3].map(|number| rebuilt(number).unwrap().proof),
        [Proof::Matches, Proof::NotCheckable { codec: CODEC_VERSION + 1 }, Proof::Differs]
    );
    let beyond = "session one has no request 4; choose one from 1 to 3";
    assert_eq!(rebuilt(4).unwrap_err().with_hint(), beyond);
    let expected = Verification {
        events: 8,
        matching_requests: 1,
        uncheckable_requests: 1,
        differing_requests: vec![(3, 8)],
        ..Verification::default()
    };
    assert_eq!(omp_replay::verify(&folder), expected);
}

#[test]
fn a_playback_follows_a_live_session_to_its_close() {
    let log = Log::with_prompt("go");
    let root = tempfile::tempdir().unwrap();
    let folder = SessionFolder::at(root.path().join("one"));
    let writer = Writer::start(folder.lock().unwrap(), drop);
    let (mut playback, mut seen) = (Playback::new(&folder, None), Vec::new());
    for record in &log.records[..2] {
        writer.append([record.clone()].into(), None);
        while playback.seq() < record.seq {
            assert!(playback.wait_for_more());
            seen.extend(playback.by_ref().map(Result::unwrap));
        }
    }
    writer.append(log.records[2..].into(), None);
    drop(writer);
    while playback.wait_for_more() {
        seen.extend(playback.by_ref().map(Result::unwrap));
    }
    assert_eq!(seen, log.records);
}
