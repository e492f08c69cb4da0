//! A user who acts at random, a disk that keeps only what was synced, and a process that may die at any moment.

use fastrand::Rng;
use serde_json::json;

use super::laws::{PROMPT, Witness};
use super::recovery;
use super::settings::{MODELS, Settings};
use super::workers::image;
use crate::approval::Answer;
use crate::approval::Mode;
use crate::planning::PlanMode;
use crate::rules::{self, Effect};
use crate::undo::Restoration;
use crate::undo::rules::begin_restore;
use crate::*;

const MAX_STEPS_TO_SETTLE: usize = 5_000;

pub struct World {
    pub log: Vec<Record>,
    pub state: State,
    pub settings: Settings,
    pub random: Rng,
    /// For each job under way, the reports that it has yet to make, last first.
    pub jobs: Vec<Vec<Report>>,
    /// The calls that run until they are stopped.
    pub sleepers: Vec<CallId>,
    /// The model makes no more calls, so that the run can end.
    pub tired: bool,
    /// How many requests in 16 fail.
    pub failures: u8,
    witness: Witness,
    /// What a crash may leave: the log's length and its witness, after the last sync and after each step since.
    survivable: Vec<(usize, Witness)>,
    prompts: u64,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (settings, failures) =
            (Settings::random(&mut random), random.choice([0, 3, 3, 3, 8, 16]).unwrap());
        let (log, state, jobs, sleepers, tired, witness, survivable, prompts) = Default::default();
        let mut world = Self {
            log,
            state,
            settings,
            random,
            jobs,
            sleepers,
            tired,
            failures,
            witness,
            survivable,
            prompts,
        };
        world.record(recovery::opening(&world.state));
        world.command(Command::SetModel { name: MODELS[seed as usize % 4].into() });
        world
    }

    pub fn step(&mut self) {
        match self.random.u8(0..100) {
            0 if self.random.bool() => self.fork(),
            0 | 1 => self.crash(),
            2..20 if self.state.is_idle() && self.random.u8(0..4) == 0 => self.rewind(),
            2..20 if self.state.is_idle() && self.random.u8(0..4) == 0 => self.undo(),
            2..20 => self.act_as_user(),
            _ if self.jobs.is_empty() => self.act_as_user(),
            _ => self.report(),
        }
    }

    /// Lets the model work undisturbed, so that the conversation grows long enough to be abridged.
    pub fn work_calmly(&mut self, steps: usize) {
        self.failures = 0;
        self.settings = Settings { cache: self.settings.cache, ..Settings::default() };
        self.command(Command::SetModel { name: MODELS[1].into() });
        for _ in 0..steps {
            if !self.jobs.is_empty() {
                self.report();
            } else if self.sleepers.is_empty() {
                self.act_as_user();
            } else {
                self.command(Command::Cancel);
            }
        }
    }

    /// With every question answered and every job done, the session must come to rest.
    pub fn settle(&mut self) {
        self.tired = true;
        for _ in 0..MAX_STEPS_TO_SETTLE {
            if !self.jobs.is_empty() {
                self.report();
            } else if let Some(call) = self.sleepers.pop() {
                self.deliver(Report::Finished {
                    call,
                    outcome: Outcome::Failed,
                    text: "timed out".into(),
                    facts: Default::default(),
                });
            } else if !self.answer() {
                break;
            }
        }
        assert!(
            self.state.is_idle(),
            "law 8: the session never comes to rest: {:?}",
            self.state.turn
        );
        assert_eq!(State::fold(&self.log), self.state, "law 1: replay differs from the live state");
    }

    fn crash(&mut self) {
        let length;
        (length, self.witness) = self
            .survivable
            .drain(..)
            .nth(self.random.usize(..4))
            .unwrap_or((self.log.len(), self.witness.clone()));
        let is_acted_on = |record: &Record| {
            matches!(
                record.event,
                Event::RequestStarted { .. } | Event::CallStarted { .. } | Event::TurnEnded { .. }
            )
        };
        assert!(
            !self.log[length..].iter().any(is_acted_on),
            "law 2: a crash lost what was acted on"
        );
        self.log.truncate(length);
        self.state = State::fold(&self.log);
        self.jobs = Vec::new();
        self.sleepers = Vec::new();
        if self.state.is_idle() && self.random.bool() {
            self.record(vec![Event::SessionImported { id: "session".into(), progress: None }]);
        }
        self.record(recovery::opening(&self.state));
    }

    fn fork(&mut self) {
        (self.jobs, self.sleepers) = Default::default();
        self.record(rules::fork(&self.state, &format!("fork {}", self.state.seq)));
        if self.random.bool() {
            let [from, to, cwd] = ["/work", "/tree", "/tree"].map(String::from);
            self.record(vec![Event::WorktreeEntered { from, to, cwd }]);
        }
    }

    fn rewind(&mut self) {
        let then = State::fold(&self.log[..self.random.usize(1..=self.log.len())]);
        let Some(before) = rules::rewind_point(&self.state, &then) else { return };
        self.command(Command::Rewind { before });
        recovery::assert_rewound_to(&self.state, &then);
    }

    /// An undo that goes through, is abandoned, or is cut short by a crash.
    fn undo(&mut self) {
        let before = self.snapshot();
        if let Ok(start) = begin_restore(&self.state, &self.state.undo, before.clone()) {
            self.record(vec![start]);
            match self.random.u8(0..4) {
                0 => return self.crash(),
                1 => return self.record(vec![Event::RestoreAbandoned { before }]),
                _ => {}
            }
        }
        let paths = vec!["a".into()];
        let restoration = Restoration { before, after: None, paths, git: Vec::new(), line: None };
        self.command(Command::NoteRestored { restoration });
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
            4 if self.random.bool() => Command::SetApprovalMode { mode: self.pick(Mode::ALL) },
            4 => Command::SetThinking { level: self.pick(ThinkingLevel::ALL) },
            5 if self.random.bool() => return self.undo(),
            5 if self.random.bool() => Command::RefreshMemory { clear: true },
            5 => Command::Rename { title: "named".into() },
            6 if self.random.bool() => {
                Command::SetUntil { command: self.pick(["", "make"]).into() }
            }
            6 => Command::Compact { focus: String::new() },
            14 => Command::SetPlanMode {
                mode: self.pick([PlanMode::On, PlanMode::Off, PlanMode::Accepted]),
            },
            15 => Command::Detach,
            7..10 if self.answer() => return,
            _ => {
                self.prompts += 1;
                let mut message = Message::from_user(format!("{PROMPT}{}.", self.prompts));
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
        let (refusal, reply) =
            (Answer::Refuse { reason: "no".into() }, Answer::Reply { text: "so".into() });
        let answer = self.pick([Answer::Once, Answer::Session, Answer::Always, refusal, reply]);
        asking.map(|call| self.command(Command::Answer { call, answer })).is_some()
    }

    fn command(&mut self, command: Command) {
        if let Ok(events) = rules::decide(&self.state, command.clone(), &self.settings) {
            self.witness.accepted(&command);
            self.record(events);
        }
    }

    fn report(&mut self) {
        let job = self.random.usize(..self.jobs.len());
        let report = self.jobs[job].pop().unwrap();
        self.jobs.retain(|reports| !reports.is_empty());
        self.deliver(report);
    }

    fn deliver(&mut self, report: Report) {
        self.witness.reported(&report);
        self.record(rules::accept(&self.state, report, &self.settings));
    }

    fn record(&mut self, events: Vec<Event>) {
        // The clock may be set back.
        let now = self.log.len() as Millis + self.random.u64(..20);
        let progress = rules::advance(&mut self.state, events, now, &self.settings);
        self.witness.check(&progress, &self.state, &self.settings);
        if self.random.u8(..20) == 0 {
            self.witness.attach_anew();
        }
        let mut jobs: Vec<_> = progress.records.iter().map(|record| self.job_of(record)).collect();
        self.log.extend(progress.records);
        if progress.effects.iter().any(Effect::needs_sync) {
            self.survivable.clear();
        }
        self.survivable.push((self.log.len(), self.witness.clone()));
        jobs.extend(progress.effects.into_iter().map(|effect| self.reports_of(effect)));
        for reports in jobs.iter_mut() {
            reports.reverse();
        }
        self.jobs.extend(jobs.into_iter().filter(|reports| !reports.is_empty()));
    }

    pub fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.random.choice(choices).unwrap()
    }
}
