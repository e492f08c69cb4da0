//! Commands and subagents that go on in the background, as far as the log knows them.
//!
//! Invariant: no job outlives its process, so whoever opens a session next ends those that still run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::CallStatus;
use crate::{CallId, Event, Millis, Seq, State, ToolKind, UserError};

/// How many jobs stay in the state once they have ended and the model has heard so.
const MAX_REMEMBERED: usize = 20;
const MAX_TITLE_BYTES: usize = 200;

/// The `seq` of the event that started the job. Its output is that artifact.
pub type JobId = Seq;

/// A command, or the subagents of one call, that run or ran in the background.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    pub id: JobId,
    /// The call that started it.
    pub call: CallId,
    /// The start of its command, or of its subagents' titles.
    pub title: String,
    /// It is the work of subagents, which go on asking and changing files in the name of its call.
    pub has_subagents: bool,
    pub started_at: Millis,
    pub end: Option<JobEnd>,
    /// The model does not know of it.
    pub private: bool,
    /// What the model has yet to hear of its end, and the event that ended it.
    news: Option<(String, Seq)>,
    /// The output that goes with that news.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    last_output: String,
}

/// How a job ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "how", rename_all = "snake_case")]
pub enum JobEnd {
    /// By itself or by its time limit. `status` is such as `exit 1`.
    Finished { status: String },
    /// By the model or the user.
    Stopped,
    /// With the process that held the session.
    Lost,
}

impl JobEnd {
    /// A few words on the ending, such as `exit 1`.
    pub fn words(&self) -> &str {
        match self {
            Self::Finished { status } => status,
            Self::Stopped => "stopped",
            Self::Lost => "gone, as omp exited while it ran",
        }
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.end.is_none()
    }

    /// `running`, or a few words on how it ended.
    pub fn status(&self) -> &str {
        self.end.as_ref().map_or("running", JobEnd::words)
    }
}

impl State {
    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.iter().find(|job| job.id == id)
    }

    pub fn running_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.is_running())
    }

    /// The running job that the subagents of this call have become.
    pub fn subagent_job(&self, call: CallId) -> Option<&Job> {
        self.running_jobs().find(|job| job.has_subagents && job.call == call)
    }

    pub(crate) fn starts_subagents(&self, call: CallId) -> bool {
        self.call(call).is_some_and(|call| call.profile().kind == ToolKind::Subagents)
    }

    /// The running commands and `task` calls that could go on as jobs.
    pub fn foreground_commands(&self) -> impl Iterator<Item = CallId> {
        let running = self.calls_under_way().filter(|(_, call)| call.status == CallStatus::Running);
        let may_detach = |kind| matches!(kind, ToolKind::Shell | ToolKind::Subagents);
        running
            .filter(move |(_, call)| {
                may_detach(call.profile().kind) && call.caller != crate::Caller::Until
            })
            .map(|(id, _)| id)
    }

    pub(crate) fn start_job(&mut self, call: CallId, command: &str) {
        let is_shared = self.call(call).is_some_and(|call| call.is_sent());
        let line = command.trim().lines().next().unwrap_or_default();
        let line = &line[..line.floor_char_boundary(MAX_TITLE_BYTES)];
        self.jobs.push(Job {
            id: self.seq,
            call,
            title: if line == command.trim() { line.into() } else { format!("{line} …") },
            has_subagents: self.starts_subagents(call),
            started_at: self.updated_at,
            end: None,
            private: !is_shared && !self.belongs_to_turn(call),
            news: None,
            last_output: String::new(),
        });
        self.change_subagents(call, |child| child.is_in_background = true);
        let is_over = |job: &Job| !job.is_running() && job.news.is_none();
        if self.jobs.iter().filter(|job| is_over(job)).count() > MAX_REMEMBERED {
            self.jobs.extract_if(.., |job| is_over(job)).next();
        }
    }

    pub(crate) fn end_job(&mut self, id: JobId, end: &JobEnd, output: &str) {
        let Some(job) = self.jobs.iter_mut().find(|job| job.id == id) else { return };
        let news = format!("Job {id} (`{}`) has ended: {}.\n{output}", job.title, end.words());
        job.news = (!job.private).then(|| (news.trim_end().to_owned(), self.seq));
        if job.news.is_some() {
            job.last_output = output.to_owned();
        }
        job.end = Some(end.clone());
        let call = job.call;
        self.cut_off_subagents(call);
    }

    pub(crate) fn note_jobs_told(&mut self) {
        for job in &mut self.jobs {
            job.news = None;
            job.last_output.clear();
        }
    }
}

pub(crate) fn news(state: &State) -> impl Iterator<Item = &str> {
    state.jobs.iter().filter_map(|job| Some(job.news.as_ref()?.0.as_str()))
}

/// The same news for people, who know a job by its command and not by its number.
pub(crate) fn reports(state: &State) -> impl Iterator<Item = String> {
    state.jobs.iter().filter(|job| job.news.is_some()).map(|job| {
        let Job { title, last_output, .. } = job;
        format!("`{title}` has ended in the background: {}.\n{last_output}", job.status())
            .trim_end()
            .to_owned()
    })
}

/// Whether a job has finished that the model may be waiting for.
pub(crate) fn has_result(state: &State) -> bool {
    results(state).next().is_some()
}

/// Whether the very last event finished such a job. An older result may be from a process that has gone.
pub(crate) fn has_fresh_result(state: &State) -> bool {
    results(state).any(|seq| seq == state.seq)
}

fn results(state: &State) -> impl Iterator<Item = Seq> {
    let finished = state.jobs.iter().filter(|job| matches!(job.end, Some(JobEnd::Finished { .. })));
    finished.filter_map(|job| Some(job.news.as_ref()?.1))
}

/// The events that end the jobs which a process left running.
pub(crate) fn lost(state: &State) -> impl Iterator<Item = Event> {
    let lose =
        |job: &Job| Event::JobEnded { job: job.id, end: JobEnd::Lost, output: String::new() };
    state.running_jobs().map(lose)
}

/// The events that turn the running shell commands and subagents into jobs.
pub(crate) fn detach(state: &State) -> Result<Vec<Event>, UserError> {
    let events: Vec<_> =
        state.foreground_commands().map(|call| Event::DetachRequested { call }).collect();
    if events.is_empty() { Err(UserError::new("no shell command is running")) } else { Ok(events) }
}
