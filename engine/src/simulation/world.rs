//! A user, a model, a gate and tools that act at random. Reports come late, out of order, and after they were given up.

use fastrand::Rng;
use serde_json::json;

use super::laws::Witness;
use crate::approval::{Answer, Grant, Grantor, Question, ToolTier};
use crate::compaction::CompactionPolicy;
use crate::files::Sighting;
use crate::jobs::JobEnd;
use crate::planning::PlanMode;
use crate::rules::{self, Effect, Limits, Policy, RetryPolicy};
use crate::subagents::Parent;
use crate::undo::{Restoration, Snapshot};
use crate::*;

pub struct Settings;

impl Policy for Settings {
    fn find_model(&self, name: &str) -> Result<Model, UserError> {
        let api =
            serde_json::from_value(name.into()).map_err(|_| UserError::usage("unknown model"))?;
        Ok(Model { reasoning: true, vision: true, ..Model::new("simulated", name, api) })
    }

    fn takes_snapshots(&self) -> bool {
        true
    }

    fn retry(&self) -> RetryPolicy {
        RetryPolicy { max_retries: 2, base_delay_ms: 10, max_delay_ms: 1000 }
    }

    fn fallback(&self, failed: &Model) -> Option<Model> {
        self.find_model(MODELS[0]).ok().filter(|model| model != failed)
    }

    fn compaction(&self) -> CompactionPolicy {
        CompactionPolicy {
            automatic: true,
            threshold_tokens: Some(400),
            threshold_percent: None,
            keep_recent_tokens: 60,
        }
    }

    fn limits(&self) -> Limits {
        Limits::default()
    }

    fn memory(&self) -> memory::Choice {
        memory::Choice { backend: memory::Backend::Hindsight, automatic: true }
    }
}

pub const MODELS: [&str; 5] =
    ["anthropic-messages", "openai-completions", "openai-responses", "google-generative-ai", "?"];

pub struct World {
    pub log: Vec<Record>,
    state: State,
    random: Rng,
    /// For each job under way, the reports that it has yet to make, last first.
    jobs: Vec<Vec<Report>>,
    witness: Witness,
    /// The model makes no more calls, so that the run can end.
    tired: bool,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (log, state, jobs, witness) = Default::default();
        let mut world =
            Self { log, state, random: Rng::with_seed(seed), jobs, witness, tired: false };
        world.record(rules::open(&world.state, "session", "/work", "work".into()));
        world.command(Command::SetModel { name: MODELS[seed as usize % 4].into() });
        world
    }

    pub fn step(&mut self) {
        match self.random.u8(0..100) {
            0 if self.random.bool() => self.record_fork(),
            0 => self.crash(),
            1..20 if self.state.is_idle() && self.random.u8(0..4) == 0 => self.rewind(),
            1..20 => self.act_as_user(),
            _ if self.jobs.is_empty() => self.act_as_user(),
            _ => self.report(),
        }
    }

    /// With every question answered and every job done, the session must come to rest.
    pub fn settle(&mut self) {
        self.tired = true;
        while !self.jobs.is_empty() || self.answer() {
            self.report();
        }
        assert!(self.state.is_idle(), "the session hangs: {:?}", self.state.turn);
        assert_eq!(State::fold(&self.log), self.state, "replay differs from the live state");
        self.witness.no_message_was_lost(&self.log, &self.state);
    }

    fn crash(&mut self) {
        self.jobs.clear();
        self.state = State::fold(&self.log);
        if self.state.is_idle() && self.random.bool() {
            self.record(vec![Event::SessionImported { id: "session".into() }]);
        }
        self.record(rules::open(&self.state, "session", "/work", "work".into()));
    }

    fn record_fork(&mut self) {
        self.jobs.clear();
        self.record(rules::fork(&self.state, &format!("fork {}", self.state.seq)));
    }

    fn rewind(&mut self) {
        let then = State::fold(&self.log[..self.random.usize(1..=self.log.len())]);
        let Some(before) = rules::rewind_point(&self.state, &then) else { return };
        self.command(Command::Rewind { before });
        super::laws::assert_rewound_to(&self.state, &then);
    }

    fn act_as_user(&mut self) {
        let command = match self.random.u8(0..16) {
            0 => Command::Cancel,
            1 => Command::Withdraw {
                message: self.state.queue.first().map_or(0, |queued| queued.seq),
            },
            2 => Command::Run {
                name: "bash".into(),
                arguments: json!({}),
                shared: self.random.bool(),
            },
            3 => Command::SetModel { name: self.pick(MODELS).into() },
            4 => Command::SetThinking { level: self.pick(ThinkingLevel::ALL) },
            5 if self.random.bool() => {
                let (before, paths) = (self.snapshot(), vec!["a".into()]);
                Command::NoteRestored { restoration: Restoration { before, after: None, paths } }
            }
            5 if self.random.bool() => Command::RefreshMemory { clear: true },
            5 => Command::Rename { title: "named".into() },
            6 => Command::Compact { focus: String::new() },
            14 => Command::SetPlanMode {
                mode: self.pick([PlanMode::On, PlanMode::Off, PlanMode::Accepted]),
            },
            15 => Command::Detach,
            7..10 if self.answer() => return,
            _ => {
                let mut message = Message::from_user(format!("message {}", self.state.seq));
                message.images.extend((self.random.u8(0..6) == 0).then(image));
                Command::Prompt {
                    message,
                    delivery: self.pick([Delivery::Steer, Delivery::FollowUp]),
                }
            }
        };
        self.command(command);
    }

    fn answer(&mut self) -> bool {
        let asking = self
            .state
            .calls_under_way()
            .find(|(_, call)| call.question().is_some())
            .map(|(id, _)| id);
        let answer =
            self.pick([Answer::Once, Answer::Session, Answer::Refuse { reason: "no".into() }]);
        asking.map(|call| self.command(Command::Answer { call, answer })).is_some()
    }

    fn command(&mut self, command: Command) {
        if let Ok(events) = rules::decide(&self.state, command.clone(), &Settings) {
            self.witness.accepted(&command);
            self.record(events);
        }
    }

    fn report(&mut self) {
        let job = self.random.usize(..self.jobs.len());
        let report = self.jobs[job].pop().unwrap();
        self.jobs.retain(|reports| !reports.is_empty());
        self.record(rules::accept(&self.state, report, &Settings));
    }

    fn record(&mut self, events: Vec<Event>) {
        let (before, now) = (self.state.clone(), self.log.len() as Millis);
        let progress = rules::advance(&mut self.state, events, now, &Settings);
        self.witness.check(before, &progress);
        for started in
            progress.records.iter().filter(|it| matches!(it.event, Event::JobStarted { .. }))
        {
            let end = self.pick([JobEnd::Stopped, JobEnd::Finished { status: "exit 0".into() }]);
            self.jobs.push(vec![Report::JobEnded { job: started.seq, end, output: String::new() }]);
        }
        self.log.extend(progress.records);
        for effect in progress.effects {
            let mut reports = self.reports_of(effect);
            reports.reverse();
            self.jobs.extend((!reports.is_empty()).then_some(reports));
        }
    }

    fn reports_of(&mut self, effect: Effect) -> Vec<Report> {
        match effect {
            Effect::Prepare { turn } => {
                let recalled = (self.random.u8(0..4) == 0).then(|| Report::Recalled {
                    turn,
                    text: "a memory".into(),
                    complete: true,
                });
                recalled
                    .into_iter()
                    .chain([Report::Prepared { turn, setup: self.setup() }])
                    .collect()
            }
            Effect::Retain => Vec::new(),
            Effect::Stream { request, .. } => self.reply(request),
            Effect::Wait { retry, .. } => vec![Report::RetryDue { retry }],
            Effect::Snapshot { request } => {
                let result = self.pick([Ok(self.snapshot()), Err("the disk is full".into())]);
                vec![Report::Snapshotted { request, result }]
            }
            Effect::Review(call) => [self.hooks(call), vec![self.verdict(call)]].concat(),
            Effect::Run(call) => self.work(call),
            Effect::Detach(call) => vec![Report::JobStarted { call, command: "serve".into() }],
            Effect::Halt | Effect::Stop(_) | Effect::Release(_) | Effect::Conclude => Vec::new(),
        }
    }

    fn snapshot(&self) -> Snapshot {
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
            1 => Ok(Setup { system: "edited".into(), tools }),
            _ => Ok(Setup { system: "usual".into(), tools }),
        }
    }

    fn reply(&mut self, request: Seq) -> Vec<Report> {
        let mut deltas = Vec::new();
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
        let stop = match self.random.u8(0..16) {
            0..3 => {
                let failure = Failure::new(
                    self.pick([Transient, Transient, Reasoning, Overflow, TooLarge, Billing]),
                    "it failed",
                );
                return Report::RequestFailed { request, failure, jitter: self.random.f64() };
            }
            3 => self.pick([Stop::Length, Stop::Paused, Stop::Filtered]),
            _ => Stop::Done,
        };
        let usage = Usage { input: 100, output: 10, ..Usage::default() };
        Report::Streamed { request, deltas: vec![Delta::Finished { stop, usage }] }
    }

    fn hooks(&mut self, call: CallId) -> Vec<Report> {
        let mut reports = vec![
            Report::Rewritten { call, by: "hook".into(), arguments: r#"{"b":1}"#.into() },
            Report::Advised { call, text: "advice".into() },
        ];
        reports.retain(|_| self.random.u8(0..8) == 0);
        reports
    }

    fn verdict(&mut self, call: CallId) -> Report {
        let tier = ToolTier::Exec;
        let refusal = Report::Finished { call, outcome: Outcome::Refused, text: String::new() };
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
        let mut reports = vec![
            Report::Printed { call, text: "output".into() },
            Report::Progressed { call, text: "glimpse".into() },
            Report::Advised { call, text: "remark".into() },
            Report::Displayed { call, display: Display::Image { image: image() } },
            Report::SawFile { call, path: "/a".into(), sighting: Sighting::whole(b"a") },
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
            Report::Posed {
                parent: call,
                name: "bash".into(),
                arguments: "{}".into(),
                question: self.random.bool().then(question),
            },
            Report::JobStarted { call, command: "build".into() },
            Report::Adopted(Parent { session: "other".into(), call: 1, agent: "task".into() }),
        ];
        reports.retain(|_| self.random.u8(0..4) == 0);
        let outcome = self.pick([Outcome::Succeeded, Outcome::Failed]);
        reports.push(Report::Finished { call, outcome, text: String::new() });
        reports
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).unwrap()
    }
}

fn image() -> Image {
    Image { mime: "image/png".into(), base64: "AAAA".into() }
}

fn question() -> Question {
    let (reason, details, rule, choices) = Default::default();
    Question { tier: ToolTier::Exec, reason, details, rule, choices }
}
