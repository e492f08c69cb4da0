use serde_json::json;

use super::*;
use crate::files::FileView;
use crate::history::{self, Item};
use crate::rules::{Limits, refresh};
use crate::state::CacheBreak;
use crate::window::{self, Contents};
use crate::*;

const ANTHROPIC: Prices =
    Prices { input: 5.0, output: 25.0, cache_read: 0.5, cache_write: 6.25, long_context: None };

/// A turn whose model reads a file at each step, with a provider that always hits the cache.
struct Session {
    state: State,
    now: Millis,
    /// The steps before which output was cleared.
    clearings: Vec<u64>,
    threshold: u64,
}

impl Session {
    fn new(prices: Option<Prices>) -> Self {
        let (state, clearings) = Default::default();
        let mut session = Self { state, now: 0, clearings, threshold: u64::MAX };
        let model = Model { prices, ..Model::new("p", "m", Api::AnthropicMessages) };
        session.add(Event::ModelSelected { model: model.into() });
        session.add(Event::MessageAdded { message: Message::from_user("go") });
        session
    }

    fn add(&mut self, event: Event) -> Seq {
        self.state.apply(&Record { seq: self.state.seq + 1, at: self.now, event });
        self.state.seq
    }

    fn step(&mut self, path: &str, output: &str) -> CallId {
        self.add(Event::RetryStarted);
        if let Some(event) = clearing::next(&self.state, CachePolicy::default(), self.threshold) {
            self.add(event);
            self.clearings.push(self.state.requests + 1);
        }
        let usage = Usage { cache_read: Contents::of(&self.state).tokens(), ..Usage::default() };
        self.add(Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 });
        let kind = PartKind::Call { id: String::new(), name: "read".into() };
        let call = self.add(Event::PartStarted { part: 0, kind });
        self.add(Event::PartExtended { part: 0, text: json!({"path": path}).to_string() });
        self.add(Event::ReplyEnded { stop: Stop::Done, usage });
        self.add(Event::FileSeen { call, path: path.into(), view: FileView::whole(b"") });
        self.add(Event::call_finished(call, Outcome::Succeeded, output));
        duplicates::find(&self.state, call).map(|event| self.add(event));
        call
    }

    /// Reads so many different files of 9 KB.
    fn steps(&mut self, count: usize) {
        for _ in 0..count {
            self.step(&self.state.seq.to_string(), &page(0..1000));
        }
    }

    fn results(&self) -> Vec<&str> {
        let results = history::of(&self.state).into_iter().filter_map(|item| match item {
            Item::Results(results) => Some(results[0].text),
            _ => None,
        });
        results.collect()
    }

    fn cleared(&self) -> usize {
        self.results().iter().filter(|text| text.starts_with("[Old output cleared")).count()
    }

    fn compact_before(&mut self, keep_from: Seq) {
        self.add(Event::CompactionStarted { keep_from });
        self.add(Event::Compacted);
    }
}

fn page(lines: std::ops::Range<usize>) -> String {
    lines.map(|line| format!("line {line}\n")).collect()
}

#[test]
fn a_warm_cache_is_broken_seldom_and_only_for_a_large_batch() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.steps(100);
    let gaps: Vec<_> = session.clearings.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(gaps.len() >= 3 && gaps.iter().all(|gap| (12..25).contains(gap)), "{gaps:?}");
}

#[test]
fn a_lapsed_cache_is_the_moment_to_clear_all_but_the_last_ten_steps() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.steps(14);
    session.now += 5 * MINUTE - 1;
    session.steps(1);
    assert_eq!(session.cleared(), 0);
    let before = window::used(&session.state);
    session.now += 5 * MINUTE;
    session.steps(1);
    assert_eq!(session.cleared(), 5);
    assert!(session.results()[5..].iter().all(|text| *text == page(0..1000)));
    assert!(window::used(&session.state) < before);
}

#[test]
fn without_a_price_output_is_cleared_only_to_put_off_a_compaction() {
    for prices in [None, Some(Prices::default())] {
        let mut session = Session::new(prices);
        session.steps(40);
        session.now += 2 * HOUR;
        session.steps(1);
        assert_eq!(session.cleared(), 0);
        session.threshold = window::used(&session.state) - 1;
        session.steps(1);
        assert_eq!(session.cleared(), 31);
    }
}

#[test]
fn instructions_and_short_outputs_stay() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.step("skill://deploy", &page(0..1000));
    session.step("short", "a word");
    session.steps(12);
    session.now += HOUR;
    session.steps(1);
    assert_eq!(session.results()[..2], [&page(0..1000), "a word"]);
    assert_eq!(session.cleared(), 2);
}

#[test]
fn a_rewind_brings_back_what_is_among_the_last_ten_steps_again() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.steps(5);
    let before = session.state.seq + 1;
    session.steps(10);
    session.now += HOUR;
    session.steps(1);
    assert_eq!(session.cleared(), 5);
    session.add(Event::TurnEnded { end: TurnEnd::Done });
    session.add(Event::Rewound { before });
    assert_eq!(session.results(), [&page(0..1000); 5]);
}

#[test]
fn only_the_lines_that_the_model_holds_are_left_out_of_a_read() {
    let mut session = Session::new(None);
    session.step("a", &page(0..100));
    let call = session.step("a", &page(20..140).replace("line 50\n", "changed\n"));
    let note = |lines| {
        format!(
            "[{lines} lines left out: they are unchanged from your earlier read above. artifact://{call} has them.]\n"
        )
    };
    let wanted = [page(20..23), note(24), page(47..50), "changed\n".into(), page(51..54), note(43)];
    assert_eq!(session.results()[1], wanted.concat() + &page(97..140));
}

#[test]
fn a_short_read_another_file_and_lines_that_are_all_alike_are_sent_whole() {
    let mut session = Session::new(None);
    let alike = "the same\n".repeat(100);
    let reads = [("a", page(0..100)), ("a", page(9..30)), ("b", page(0..100))];
    for (path, text) in reads.into_iter().chain([("c", alike.clone()), ("c", alike)]) {
        session.step(path, &text);
        assert_eq!(session.results().pop().unwrap(), text);
    }
}

#[test]
fn a_read_is_whole_once_its_source_is_cleared_compacted_or_rewound_away() {
    let text = page(0..100);
    for way in ["cleared", "compacted", "rewound"] {
        let mut session = Session::new(None);
        let first = session.step("a", &text);
        let between = session.state.seq + 1;
        session.step("a", &text);
        assert_ne!(session.results()[1], text);
        match way {
            "cleared" => drop(session.add(Event::OutputCleared { calls: vec![first] })),
            "compacted" => session.compact_before(between),
            _ => {
                session.add(Event::TurnEnded { end: TurnEnd::Done });
                session.add(Event::Rewound { before: first - 1 });
                session.add(Event::MessageAdded { message: Message::from_user("again") });
                session.step("a", &text);
            }
        }
        assert_eq!(session.results().pop().unwrap(), text, "{way}");
    }
}

#[test]
fn a_read_that_the_last_ten_steps_refer_to_is_not_cleared() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.step("a", &page(0..1000));
    session.steps(12);
    session.step("a", &page(0..1000));
    session.now += HOUR;
    session.steps(1);
    assert_eq!((session.results()[0], session.cleared()), (&*page(0..1000), 3));
}

#[test]
fn refreshes_stop_before_they_cost_more_than_the_miss() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.steps(2);
    let is_due = |session: &Session, policy| {
        refresh::is_due(&session.state, session.now, policy, Limits::default())
    };
    let (policy, mut refreshes) = (CachePolicy::default(), 0);
    session.now += refresh::interval(&session.state).unwrap();
    assert!(!is_due(&session, CachePolicy { keeps_warm: false, ..policy }));
    assert!(!refresh::is_due(&session.state, 5 * MINUTE, policy, Limits::default()));
    while is_due(&session, policy) {
        session.add(Event::CacheRefreshed { sent_at: session.now, hit: true });
        session.now += refresh::interval(&session.state).unwrap();
        refreshes += 1;
    }
    // A hit costs 0.5, and a miss 5.75 more.
    assert_eq!(refreshes, 11);

    session.steps(1);
    session.add(Event::TurnEnded { end: TurnEnd::Done });
    session.now += refresh::interval(&session.state).unwrap();
    assert!(!is_due(&session, policy));
    let idle = CachePolicy { keep_warm_idle_ms: 10 * MINUTE, ..policy };
    assert!(is_due(&session, idle));
    session.add(Event::CacheRefreshed { sent_at: session.now, hit: false });
    assert!(!is_due(&session, idle));
}

#[test]
fn a_miss_has_its_size_its_cost_and_its_causes() {
    let mut session = Session::new(Some(ANTHROPIC));
    session.add(Event::EpochStarted { system: Some("same\nold".into()), tools: None });
    session.steps(5);
    assert_eq!(session.state.cache.misses.count, 0);
    let tokens = session.state.cache.tokens;
    session.now += 7 * MINUTE;
    session.add(Event::EpochStarted { system: Some("same\nnew".into()), tools: None });
    session.add(Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 });
    let usage = Usage { cache_write: tokens + 3_000, ..Usage::default() };
    session.add(Event::UsageReported { usage });
    session.add(Event::ReplyEnded { stop: Stop::Done, usage });

    let [miss] = &Vec::from(session.state.cache.misses.recent.clone())[..] else { panic!() };
    let changed = CacheBreak::SystemPrompt { line: 2, text: "new".into() };
    assert_eq!(miss.causes, [changed, CacheBreak::Lapsed { millis: 7 * MINUTE }]);
    assert_eq!((miss.request, miss.tokens), (6, tokens));
    assert!((miss.dollars.unwrap() - tokens as f64 * 5.75e-6).abs() < 1e-9);
}

#[test]
fn a_huge_window_is_compacted_long_before_it_is_full() {
    let mut session = Session::new(None);
    let model = Model { context_window: 1_000_000, ..Model::new("p", "m", Api::Gemini) };
    session.add(Event::ModelSelected { model: model.into() });
    let policy = |threshold_percent| compaction::CompactionPolicy {
        automatic: true,
        threshold_tokens: None,
        threshold_percent,
        keep_recent_tokens: 0,
    };
    assert_eq!(policy(None).threshold(&session.state), 250_000);
    assert_eq!(policy(Some(85)).threshold(&session.state), 850_000);

    // A server that counts 100 tokens in 2 MB has cut the prompt, and charges only for what it counts.
    session.add(Event::MessageAdded { message: Message::from_user("word ".repeat(400_000)) });
    assert!(window::used(&session.state) > policy(None).threshold(&session.state));
    session.add(Event::RequestStarted { codec: 0, digest: String::new(), bytes: 0 });
    session.add(Event::PartStarted { part: 0, kind: PartKind::Text });
    session.add(Event::PartExtended { part: 0, text: "Yes.".into() });
    let usage = Usage { input: 100, ..Usage::default() };
    session.add(Event::ReplyEnded { stop: Stop::Done, usage });
    assert!(window::used(&session.state) < policy(None).threshold(&session.state));
}
