//! A model, a gate and tools that act at random. Reports come late, out of order, and after they were given up.

use serde_json::json;

use super::world::World;
use crate::approval::{Answer, Grant, Grantor, Question, ToolTier};
use crate::files::FileView;
use crate::jobs::JobEnd;
use crate::rules::Effect;
use crate::subagents::Parent;
use crate::undo::{Comparison, Scope, Snapshot};
use crate::*;

impl World {
    /// The work that follows an event, and is no effect of it.
    pub fn job_of(&mut self, Record { seq, event, .. }: &Record) -> Vec<Report> {
        match event {
            Event::JobStarted { .. } => {
                let end =
                    self.pick([JobEnd::Stopped, JobEnd::Finished { status: "exit 0".into() }]);
                vec![Report::JobEnded { job: *seq, end, output: String::new() }]
            }
            Event::QuestionOpened { .. } => self.some(3, vec![Report::Retracted { call: *seq }]),
            Event::TurnPrepared { .. } => {
                let turn =
                    self.state.turn.as_ref().filter(|_| self.settings.limits.millis.is_some());
                let time_up = turn.map(|turn| Report::TimeUp { turn: turn.seq });
                self.some(3, [Report::Titled("titled".into())].into_iter().chain(time_up).collect())
            }
            _ => Vec::new(),
        }
    }

    /// Each with a chance of one in `odds`.
    fn some(&mut self, odds: u8, mut reports: Vec<Report>) -> Vec<Report> {
        reports.retain(|_| self.random.u8(..odds) == 0);
        reports
    }

    pub fn reports_of(&mut self, effect: Effect) -> Vec<Report> {
        match effect {
            Effect::Prepare { turn } => {
                let news = vec![
                    Report::Recalled {
                        turn,
                        text: "a memory".into(),
                        complete: self.random.bool(),
                    },
                    Report::ContextAdded { text: "news".into(), topic: None },
                    Report::Noticed { severity: Severity::Warning, text: "a warning".into() },
                ];
                let blocked = self.some(30, vec![Report::PromptBlocked(UserError::new("blocked"))]);
                [self.some(5, news), blocked, vec![Report::Prepared { turn, setup: self.setup() }]]
                    .concat()
            }
            Effect::Stream { request, .. } => self.reply(request),
            Effect::Wait { retry, .. } => vec![Report::RetryDue { retry }],
            Effect::CheckPrompt { turn } => {
                let blocked = self.some(5, vec![Report::PromptBlocked(UserError::new("blocked"))]);
                [blocked, vec![Report::PromptChecked { turn }]].concat()
            }
            Effect::CheckAnswer { check } => {
                let otherwise = self.random.bool().then(|| UserError::new("a hook objects"));
                let veto = finishing::Veto { text: "go on".into(), max_times: 2, otherwise };
                vec![Report::AnswerChecked { check, veto: self.random.bool().then_some(veto) }]
            }
            Effect::WatchCache { used_at, .. } => {
                self.some(3, vec![Report::CacheLapsing { used_at, now: used_at }])
            }
            Effect::RefreshCache { model, .. } => {
                let usage = Usage { input: 1, cache_read: self.pick([0, 99]), ..Usage::default() };
                vec![Report::CacheRefreshed { model, sent_at: self.state.updated_at, usage }]
            }
            Effect::Review(call) => [self.hooks(call), vec![self.verdict(call)]].concat(),
            Effect::Run(call) => self.work(call),
            Effect::Detach(call) => vec![Report::JobStarted { call, command: "serve".into() }],
            Effect::Stop(call) => {
                let woken = self.sleepers.extract_if(.., |sleeper| *sleeper == call);
                woken
                    .map(|call| Report::Finished {
                        call,
                        outcome: Outcome::Cancelled,
                        text: String::new(),
                        facts: Default::default(),
                    })
                    .collect()
            }
            Effect::Halt | Effect::Release(_) | Effect::Retain | Effect::Conclude => Vec::new(),
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot { root: "/work".into(), tree: self.state.seq.to_string() }
    }

    fn setup(&mut self) -> Result<Setup, UserError> {
        let tool = |name: &str, parallel| ToolSpec {
            name: name.into(),
            description: String::new(),
            parameters: json!({"type": "object", "properties": {}}),
            grammar: None,
            parallel,
        };
        let tools = vec![tool("read", true), tool("bash", false)];
        match self.random.u8(0..12) {
            0 => Err(UserError::new("unreadable instructions")),
            1 => Ok(Setup { system: "edited".into(), tools, ..Setup::default() }),
            _ => Ok(Setup {
                system: "usual".into(),
                tools,
                first_look: Some("clean".into()),
                ..Setup::default()
            }),
        }
    }

    fn reply(&mut self, request: Seq) -> Vec<Report> {
        let usage = Usage { input: 100, ..Usage::default() };
        let mut deltas = Vec::from_iter(self.random.bool().then_some(Delta::Counted { usage }));
        for part in 0..self.random.u32(0..5) {
            let (kind, text) = match self.random.u8(0..if self.tired { 3 } else { 6 }) {
                0 => (PartKind::Text, self.pick(["", " ", "an answer"])),
                1 => (PartKind::Thinking, "a thought"),
                2 => (PartKind::RedactedThinking, ""),
                _ => {
                    let (id, name) = (
                        self.pick(["", "same", "call|1"]).into(),
                        self.pick(["read", "bash", ""]).into(),
                    );
                    (
                        PartKind::Call { id, name },
                        self.pick(["{}", "", r#"{"a":"\ud83d"}"#, r#"{"cut"#]),
                    )
                }
            };
            let signature = self.random.bool().then(|| "signed".into());
            deltas.extend([
                Delta::Started { part, kind },
                Delta::Extended { part, text: text.into() },
            ]);
            deltas.push(Delta::Ended { part, signature });
        }
        let mut reports: Vec<_> = deltas
            .chunks(4)
            .map(|some| Report::Streamed { request, deltas: some.into() })
            .collect();
        reports.push(self.reply_end(request));
        reports
    }

    fn reply_end(&mut self, request: Seq) -> Report {
        use FailureKind::*;
        if self.random.u8(..16) < self.failures {
            let kind = self.pick([
                Transient,
                Transient,
                Transient,
                Reasoning,
                Overflow,
                Overflow,
                TooLarge,
                Billing,
                Unauthorized,
                Rejected,
            ]);
            let failure = Failure {
                objection: self
                    .pick([None, Some(Objection::ReplyLimit { numbers: vec![300] })])
                    .filter(|_| kind == Rejected),
                retry_after_ms: self.pick([None, None, Some(5), Some(5_000)]),
                window: self.pick([None, Some(500)]).filter(|_| kind == Overflow),
                ..Failure::new(kind, self.pick(["it failed", "a bad image"]))
            };
            return Report::RequestFailed { request, failure, jitter: self.random.f64() };
        }
        let stop = match self.random.u8(..12) {
            0 => self.pick([Stop::Length, Stop::Paused, Stop::Filtered]),
            _ => Stop::Done,
        };
        let usage = Usage { input: 100, output: 10, cache_read: 1, ..Usage::default() };
        Report::Streamed { request, deltas: vec![Delta::Finished { stop, usage }] }
    }

    fn hooks(&mut self, call: CallId) -> Vec<Report> {
        let reports = vec![
            Report::Rewritten { call, by: "hook".into(), arguments: r#"{"b":1}"#.into() },
            Report::HookContext { call, text: "advice".into() },
        ];
        self.some(8, reports)
    }

    fn verdict(&mut self, call: CallId) -> Report {
        let tier = ToolTier::Exec;
        let refusal = Report::Finished {
            call,
            outcome: Outcome::Refused,
            text: String::new(),
            facts: Default::default(),
        };
        match (self.state.call(call).and_then(|call| call.answer.as_ref()), self.random.u8(0..6)) {
            (Some(Answer::Refuse { .. }), _) | (None, 0) => refusal,
            (None, 1) => Report::Questioned { call, question: question() },
            _ => Report::Approved {
                call,
                grant: Grant { tier, by: Grantor::Mode, reason: String::new() },
            },
        }
    }

    fn work(&mut self, call: CallId) -> Vec<Report> {
        let (scope, before) = (Scope::Workspace, self.snapshot());
        let after = Snapshot { tree: "changed".into(), ..before.clone() };
        let reports = vec![
            Report::SnapshotTaken { call, scope, snapshot: before.clone() },
            Report::SnapshotFailed { reason: "the disk is full".into() },
            Report::FilesChanged {
                call,
                comparison: Comparison {
                    scope,
                    started: 0,
                    named: Vec::new(),
                    only_checks: false,
                    before,
                    after,
                    tally: Default::default(),
                },
            },
            Report::Checked {
                call,
                check: state::receipt::Check {
                    command: "make test".into(),
                    folder: String::new(),
                    verdict: self
                        .pick([state::receipt::Verdict::Passed, state::receipt::Verdict::Failed]),
                },
            },
            Report::Printed { call, text: "output".into() },
            Report::Progressed { call, text: "glimpse".into() },
            Report::SubagentsProgressed { call, activities: Vec::new() },
            Report::HookContext { call, text: "remark".into() },
            Report::Displayed { call, display: Display::Image { image: image() } },
            Report::SawFile { call, path: "/a".into(), view: FileView::whole(b"a") },
            Report::Spent(state::SideCost {
                purpose: "subagent".into(),
                model: "simulated/other".into(),
                spent: state::Spent::on(&Usage { input: 5, ..Usage::default() }, None),
                session: Some("child".into()),
            }),
            Report::Noted {
                call,
                notes: vec![memory::Note { content: "a note".into(), context: String::new() }],
            },
            Report::Called { parent: call, name: "read".into(), arguments: "{}".into() },
            Report::AskedUser {
                parent: call,
                name: "bash".into(),
                arguments: "{}".into(),
                question: self.pick([
                    None,
                    Some(question()),
                    Some(Question { choices: Some(Vec::new()), ..question() }),
                ]),
            },
            Report::JobStarted { call, command: "build".into() },
            Report::Adopted(Parent { session: "other".into(), call: 1, agent: "task".into() }),
        ];
        let mut reports = self.some(4, reports);
        if self.state.call(call).is_some_and(|call| call.name == "read") {
            let text = (0..30).map(|line| format!("line {line} of it\n")).collect();
            let view = FileView::whole(b"page");
            reports.push(Report::SawFile { call, path: "/page".into(), view });
            let (outcome, facts) = (Outcome::Succeeded, Default::default());
            return [reports, vec![Report::Finished { call, outcome, text, facts }]].concat();
        }
        match self.pick([
            Outcome::Succeeded,
            Outcome::Succeeded,
            Outcome::Failed,
            Outcome::Failed,
            Outcome::Cancelled,
        ]) {
            Outcome::Cancelled => self.sleepers.push(call),
            outcome => reports.push(Report::Finished {
                call,
                outcome,
                text: String::new(),
                facts: CallFacts {
                    is_clean_exit: outcome == Outcome::Succeeded,
                    ..Default::default()
                },
            }),
        }
        reports
    }
}

pub fn image() -> Image {
    Image { mime: "image/png".into(), base64: "AAAA".into() }
}

fn question() -> Question {
    let (reason, details, rule, choices) = Default::default();
    Question { tier: ToolTier::Exec, reason, details, rule, choices }
}
