//! Which documents a log comes to, and when each is due.

#![allow(clippy::unwrap_used)]

use omp_engine::mask::Masker;
use omp_engine::memory::{Backend, Bank, Choice, Note};
use omp_engine::{Event, FORMAT_VERSION, Message, PartKind, Record, Stop, TurnEnd, Usage};
use omp_replay::memory::{Calls, Item, Marks, Mode, Retention, TurnLog};

struct Log {
    records: Vec<Record>,
    sent: Marks,
    retention: Retention,
}

impl Log {
    fn new(mode: Mode) -> Self {
        let retention = Retention { mode, every_turns: 3, overlap_turns: 0, context: "omp".into() };
        let mut log = Self { records: Vec::new(), sent: Marks::default(), retention };
        let [id, cwd, project] = ["s", "/shop", "shop"].map(String::from);
        let choice = Choice { backend: Backend::Hindsight, automatic: true };
        log.add([
            Event::SessionStarted {
                format: FORMAT_VERSION,
                id,
                cwd,
                project,
                added_folders: Vec::new(),
            },
            Event::MemorySelected { choice },
        ]);
        log
    }

    fn add(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events {
            self.records.push(Record { seq: self.records.len() as u64 + 1, at: 0, event });
        }
    }

    fn prompt(&mut self, text: &str) {
        self.add([
            Event::MessageAdded { message: Message::from_user(text) },
            Event::TurnPrepared { profiles: Default::default(), first_look: None },
        ]);
    }

    fn reply(&mut self, text: &str) {
        self.add([
            Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 },
            Event::PartStarted { part: 0, kind: PartKind::Text },
            Event::PartExtended { part: 0, text: text.into() },
            Event::ReplyEnded { stop: Stop::Done, usage: Usage::default() },
        ]);
    }

    fn turn(&mut self, text: &str) {
        self.prompt(text);
        self.reply("Understood.");
        self.add([Event::TurnEnded { end: TurnEnd::Done }]);
    }

    fn resume(&mut self, project: &str) {
        self.add([Event::SessionResumed {
            cwd: "/".into(),
            project: project.into(),
            added_folders: Vec::new(),
        }]);
    }

    fn deliver(&mut self, is_over: bool) -> Vec<Item> {
        let (turn_log, before) =
            (TurnLog::of(self.records.clone(), is_over, Calls::LeftOut), self.sent);
        let (bank, mut items) = (Bank { id: "omp".into(), tag: None }, Vec::new());
        for document in
            turn_log.documents(&self.retention).iter().filter(|it| it.due_in(before) == Some(0))
        {
            self.sent = document.marks_after(self.sent);
            items.extend(document.item(&bank, &Masker::default()));
        }
        items
    }
}

#[test]
fn over_many_turns_last_turn_sends_each_once_and_full_session_replaces_one_document() {
    for mode in [Mode::LastTurn, Mode::FullSession] {
        let (mut log, mut items) = (Log::new(mode), Vec::new());
        for turn in 0..100 {
            log.turn(&format!("question {turn}."));
            items.extend(log.deliver(false));
        }
        assert_eq!(items.len(), 33);
        items.extend(log.deliver(true));
        assert_eq!((items.len(), log.deliver(true).len()), (34, 0));
        if mode == Mode::LastTurn {
            assert_eq!(
                items.iter().map(|it| it.content.matches("question").count()).sum::<usize>(),
                100
            );
            log.sent = Marks::default();
            assert_eq!(log.deliver(true), items);
        } else {
            assert!(items.windows(2).all(
                |two| two[1].document_id == "s" && two[1].content.starts_with(&two[0].content)
            ));
        }
    }
}

#[test]
fn a_compaction_takes_nothing_out_of_the_document_and_puts_no_summary_in() {
    let mut log = Log::new(Mode::FullSession);
    log.turn("the early decision");
    let keep_from = log.records.len() as u64 + 1;
    log.prompt("the late question");
    log.add([Event::CompactionStarted { keep_from }, Event::PieceChosen { until: 1 }]);
    log.reply("A summary.");
    log.add([Event::Compacted, Event::TurnEnded { end: TurnEnd::Done }]);
    let content = log.deliver(true).remove(0).content;
    assert!(
        content.contains("early decision")
            && content.contains("late")
            && !content.contains("summary")
    );
}

#[test]
fn a_crashed_turn_has_one_id_before_its_session_is_resumed_and_after() {
    let mut log = Log::new(Mode::LastTurn);
    log.prompt("cut off by a crash");
    assert_eq!(log.deliver(false), []);
    let before = log.deliver(true);
    log.resume("shop");
    log.add([Event::TurnEnded { end: TurnEnd::Crashed }]);
    log.turn("afterwards");
    assert_eq!(log.deliver(false), []);
    log.sent = Marks::default();
    assert_eq!((before.len(), log.deliver(false)), (1, before));
}

#[test]
fn turns_of_two_projects_never_share_a_document() {
    let mut log = Log::new(Mode::FullSession);
    log.turn("about the shop");
    log.resume("bank");
    log.turn("about the bank");
    let [shop, bank] = log.deliver(true).try_into().unwrap();
    assert!(
        shop.document_id != bank.document_id
            && !shop.content.contains("bank")
            && !bank.content.contains("shop")
    );
}

#[test]
fn neither_an_abandoned_branch_nor_a_parents_turns_are_sent() {
    let mut log = Log::new(Mode::FullSession);
    log.turn("of the parent");
    log.add([Event::SessionForked { id: "fork".into() }]);
    let before = log.records.len() as u64 + 1;
    log.turn("abandoned");
    log.add([Event::Rewound { before }]);
    log.turn("of the fork");
    let [item] = log.deliver(true).try_into().unwrap();
    assert!(item.document_id.starts_with("fork-") && item.content.contains("of the fork"));
    assert!(!item.content.contains("abandoned") && !item.content.contains("parent"));
}

#[test]
fn what_an_imported_export_holds_is_not_sent_unasked() {
    let mut log = Log::new(Mode::FullSession);
    log.turn("somebody else's turn");
    let note = Note { content: "somebody else's note".into(), context: String::new() };
    log.add([
        Event::NoteRetained { note },
        Event::SessionImported { id: "own".into(), progress: None },
    ]);
    assert_eq!(log.deliver(true), []);
    log.resume("shop");
    log.turn("the user's own turn");
    let [item] = log.deliver(true).try_into().unwrap();
    assert!(item.content.contains("own turn") && !item.content.contains("somebody"));
}
