//! The part of the fold that keeps the list of changes.

use std::sync::Arc;

use super::rules::may_change_files;
use super::{ChangeAuthor, Changes, Comparison, Restoration, Scope, Snapshot, Span, Step};
use crate::jobs::{Job, JobEnd};
use crate::state::Block;
use crate::{CallId, Event, Message, Millis, Outcome, Record, Seq, State};

const PROMPT_CHARACTERS: usize = 60;
const MAX_NAMED: usize = 20;

impl State {
    /// Updates the list of changes. Sees each event before the rest of the fold does.
    pub(crate) fn track_files(&mut self, record: &Record) {
        let (seq, at) = (record.seq, record.at);
        match &record.event {
            Event::SnapshotTaken { snapshot, call: Some(call), scope }
                if self.subagent_job(*call).is_some() =>
            {
                let author = ChangeAuthor::Call(*call);
                let steps = &mut self.undo.background;
                steps.retain(|step| step.author != author || step.scope != Scope::Workspace);
                steps.push(Step::starting(author, *scope, snapshot, at));
            }
            Event::FilesChanged { call, comparison }
                if let Some(job) = self.subagent_job(*call).cloned() =>
            {
                let author = ChangeAuthor::Call(*call);
                let steps = &mut self.undo.background;
                steps.retain(|step| step.author != author || step.before != comparison.before);
                self.span_for_job(&job).note_changes(*call, comparison, at);
            }
            Event::JobStarted { call, .. } if self.starts_subagents(*call) => {
                if let Some(span) = &mut self.undo.open {
                    let own =
                        span.running.extract_if(.., |it| it.author == ChangeAuthor::Call(*call));
                    self.undo.background.extend(own);
                }
            }
            Event::JobEnded { job, end, .. }
                if let Some(job) = self.job(*job).filter(|job| job.has_subagents).cloned() =>
            {
                self.end_subagent_job(&job, end);
            }
            Event::SnapshotTaken { snapshot, call: Some(call), scope } => {
                self.open_span().note_snapshot(*call, *scope, snapshot, at);
            }
            Event::SnapshotTaken { snapshot, call: None, .. } => {
                self.open_span().note_turn_snapshot(snapshot, at);
            }
            Event::SnapshotFailed { reason } => {
                let span = self.open_span();
                span.failure = Some(reason.clone());
                span.cut_off();
            }
            Event::FilesChanged { call, comparison } => {
                self.open_span().note_changes(*call, comparison, at);
            }
            Event::CallStarted { call } if may_change_files(self, *call) => {
                self.open_span().start_call(*call, seq, at);
            }
            Event::JobStarted { call, .. } if may_change_files(self, *call) => {
                self.open_span().start_job(*call, at);
            }
            Event::JobEnded { job, .. } => {
                if let Some(call) = self.job(*job).map(|job| job.call) {
                    self.undo.end_job(call, at);
                }
            }
            Event::CallFinished { call, outcome, .. } if may_change_files(self, *call) => {
                if let Some(span) = &mut self.undo.open {
                    span.finish_call(*call, *outcome, seq);
                }
            }
            Event::TurnEnded { .. }
            | Event::SessionResumed { .. }
            | Event::SessionForked { .. } => self.close_span(),
            Event::RestoreStarted { before } => self.start_restore(before, at),
            Event::RestoreAbandoned { before } => _ = self.end_restore(before),
            Event::FilesRestored { restoration } => {
                let started = self.end_restore(&restoration.before).unwrap_or(at);
                self.note_restoration(restoration, started, at);
            }
            _ => {}
        }
        for step in self.undo.open.iter_mut().flat_map(|span| &mut span.running) {
            step.ended = at;
        }
        // A resume may come long after the crash that ended the job.
        if !matches!(record.event, Event::SessionResumed { .. } | Event::SessionForked { .. }) {
            for step in &mut self.undo.background {
                step.ended = at;
            }
        }
    }

    /// The span that takes a change which subagents in the background have just made: that of the turn under way or,
    /// between turns, one of the job's own.
    fn span_for_job(&mut self, job: &Job) -> &mut Span {
        let seq = self.seq;
        let span = if self.turn.is_some() {
            self.open_span()
        } else {
            let past = Arc::make_mut(&mut self.undo.past);
            if past.last().is_none_or(|span| span.seq != job.id) {
                past.push(Span { seq: job.id, prompt: Some(job.title.clone()), ..Span::default() });
            }
            let last = past.len() - 1;
            &mut past[last]
        };
        let (first, last) = span.changing.unwrap_or((seq, seq));
        span.changing = Some((first, last.max(seq)));
        span.is_recorded = true;
        span
    }

    /// Ends a job's steps. Unless a crash has cut them off, those that had no word of changes made none.
    fn end_subagent_job(&mut self, job: &Job, end: &JobEnd) {
        let is_own = |step: &mut Step| step.author == ChangeAuthor::Call(job.call);
        let steps: Vec<_> = self.undo.background.extract_if(.., is_own).collect();
        if *end == JobEnd::Lost && !steps.is_empty() {
            Arc::make_mut(&mut self.span_for_job(job).finished).extend(steps);
        }
    }

    fn open_span(&mut self) -> &mut Span {
        let (entries, seq) = (&self.entries, self.turn.as_ref().map_or(self.seq, |turn| turn.seq));
        let turn = Some(self.turns);
        self.undo.open.get_or_insert_with(|| {
            let mut this_turn = entries.iter().skip_while(|entry| entry.seq < seq);
            let prompt = this_turn.find_map(|entry| match &entry.block {
                Block::Message(message) => message.text.trim().lines().next(),
                _ => None,
            });
            let prompt = prompt.unwrap_or_default().chars().take(PROMPT_CHARACTERS).collect();
            Span { seq, turn, prompt: Some(prompt), ..Span::default() }
        })
    }

    /// If a crash cuts the undo off, this span stays, and so the undo can be reversed.
    fn start_restore(&mut self, before: &Snapshot, at: Millis) {
        let running = vec![Step::starting(ChangeAuthor::Undo, Scope::Named, before, at)];
        Arc::make_mut(&mut self.undo.past).push(Span { running, ..Span::of_undo(self.seq) });
    }

    /// Takes that span away again, and gives the time at which the undo began.
    fn end_restore(&mut self, before: &Snapshot) -> Option<Millis> {
        let span = Arc::make_mut(&mut self.undo.past)
            .pop_if(|span| span.running.iter().any(|step| step.before == *before))?;
        span.running.first().map(|step| step.started)
    }

    fn close_span(&mut self) {
        if let Some(mut span) = self.undo.open.take()
            && let Some((_, last)) = &mut span.changing
        {
            *last = self.seq.min(*last);
            span.cut_off();
            Arc::make_mut(&mut self.undo.past).push(span);
        }
    }

    /// The model hears of it too, as it would otherwise build on work that is gone.
    fn note_restoration(
        &mut self,
        Restoration { before, after, paths, git, line }: &Restoration,
        started: Millis,
        at: Millis,
    ) {
        let step = Step::starting(ChangeAuthor::Undo, Scope::Named, before, at);
        let finished = Arc::new(vec![Step { started, after: after.clone(), ..step }]);
        Arc::make_mut(&mut self.undo.past).push(Span { finished, ..Span::of_undo(self.seq) });
        let named = |names: &[String]| match names.len().saturating_sub(MAX_NAMED) {
            0 => names.join(", "),
            more => format!("{} and {more} more", names[..MAX_NAMED].join(", ")),
        };
        let files = match line {
            Some(line) => format!("{} (only the hunk at line {line})", named(paths)),
            None => named(paths),
        };
        let topic = crate::Topic::Undone { files: files.clone(), git: named(git) };
        let mut lines = Vec::new();
        if !paths.is_empty() || git.is_empty() {
            lines.push(format!("The user undid the changes to these files: {files}"));
        }
        if !git.is_empty() {
            lines.push(format!("The user undid the changes to these in git: {}", named(git)));
        }
        let news = lines.join("\n");
        self.push(Block::Message(Message::about(Some(topic), news)));
    }
}

impl Changes {
    /// Ends a job's step. It stays in the span of the turn that started the job, which may be long over.
    fn end_job(&mut self, call: CallId, at: Millis) {
        let is_its = |step: &Step| step.author == ChangeAuthor::Job(call);
        let mut spans = Arc::make_mut(&mut self.past).iter_mut().chain(&mut self.open);
        let Some(span) = spans.rfind(|span| span.steps().any(is_its)) else { return };
        let finished = Arc::make_mut(&mut span.finished);
        finished.extend(span.running.extract_if(.., |step| is_its(step)));
        for step in finished.iter_mut().filter(|step| is_its(step)) {
            step.ended = at;
        }
    }
}

impl Step {
    fn starting(author: ChangeAuthor, scope: Scope, before: &Snapshot, at: Millis) -> Self {
        Self {
            author,
            scope,
            started: at,
            ended: at,
            named: Vec::new(),
            only_checks: false,
            before: before.clone(),
            after: None,
        }
    }
}

impl Span {
    fn of_undo(seq: Seq) -> Self {
        Self { seq, changing: Some((seq, seq)), is_recorded: true, ..Self::default() }
    }

    fn start_call(&mut self, call: CallId, seq: Seq, at: Millis) {
        let first = self.changing.map_or(seq, |(first, _)| first);
        self.changing = Some((first, Seq::MAX));
        // In log format 1, a turn could go on after the snapshot that was meant to be its last.
        for step in &mut self.running {
            step.after = None;
        }
        if let Some(before) = &self.workspace {
            let author = ChangeAuthor::Call(call);
            self.running.push(Step::starting(author, Scope::Workspace, before, at));
        }
    }

    fn note_snapshot(&mut self, call: CallId, scope: Scope, snapshot: &Snapshot, at: Millis) {
        let author = ChangeAuthor::Call(call);
        self.running.retain(|step| step.author != author || step.scope != Scope::Workspace);
        self.running.push(Step::starting(author, scope, snapshot, at));
        self.is_recorded = true;
        if scope != Scope::Named {
            self.workspace = Some(snapshot.clone()).filter(|_| scope == Scope::Workspace);
            self.ran_commands = true;
        }
    }

    /// Log format 1 has one snapshot before a turn's first changing call, and one at its end.
    fn note_turn_snapshot(&mut self, snapshot: &Snapshot, at: Millis) {
        if self.changing.is_none() {
            self.running = vec![Step::starting(ChangeAuthor::Turn, Scope::Workspace, snapshot, at)];
            self.is_recorded = true;
        } else if let Some(step) = self.running.first_mut() {
            step.after = Some(snapshot.clone());
        }
    }

    fn note_changes(&mut self, call: CallId, comparison: &Comparison, at: Millis) {
        let Comparison { scope, started, named, only_checks, before, after, .. } =
            comparison.clone();
        let author = ChangeAuthor::Call(call);
        self.running.retain(|step| step.author != author || step.before != before);
        if scope == Scope::Workspace {
            self.workspace = Some(after.clone());
        }
        let after = Some(after);
        let step = Step { author, scope, started, ended: at, named, only_checks, before, after };
        Arc::make_mut(&mut self.finished).push(step);
    }

    fn start_job(&mut self, call: CallId, at: Millis) {
        let of_call = self.running.iter().find(|step| step.author == ChangeAuthor::Call(call));
        let job =
            of_call.map(|it| Step::starting(ChangeAuthor::Job(call), it.scope, &it.before, at));
        self.running.extend(job);
    }

    /// Ends a call's step. A call that came to its end without a word of changes made none.
    fn finish_call(&mut self, call: CallId, outcome: Outcome, seq: Seq) {
        if let Some((_, last)) = &mut self.changing {
            *last = seq;
        }
        if outcome != Outcome::Unknown {
            self.has_finished_call = true;
            self.running.retain(|step| step.author != ChangeAuthor::Call(call));
        }
    }

    /// Ends the steps that are under way, for which no second snapshot will come.
    fn cut_off(&mut self) {
        Arc::make_mut(&mut self.finished).append(&mut self.running);
    }
}
