//! The fold. Live use, resume, attach and replay all run this and nothing else.
//!
//! Invariant: it cannot fail. An event that names something absent, as one in an imported file might, changes nothing.

use std::sync::Arc;

use super::{Block, Call, CallStatus, Entry, Phase, PlacedDisplay, Queued, State, Turn};
use crate::approval::Answer;
use crate::finishing::Condition;
use crate::{CallId, Caller, Display, Event, Message, Outcome, Record, Seq, Topic, jobs, planning};

const TITLE_CHARACTERS: usize = 80;

impl State {
    /// Folds the next record into the state.
    pub fn apply(&mut self, record: &Record) {
        self.seq = record.seq;
        self.updated_at = record.at;
        self.track_files(record);
        self.track_cache(&record.event);
        match &record.event {
            Event::SessionStarted { id, cwd, project, added_folders, .. } => {
                self.enter_project(project);
                self.added_folders = added_folders.clone();
                self.id = id.clone();
                self.cwd = cwd.clone();
                self.started_at = record.at;
            }
            Event::SessionResumed { cwd, project, added_folders } => {
                self.enter_project(project);
                self.cwd = cwd.clone();
                self.has_foreign_folder = false;
                self.added_folders = added_folders.clone();
                self.window_found = None;
            }
            Event::Renamed { title } => {
                self.title = title.clone();
                self.named = true;
            }
            Event::SessionForked { id } => self.fork(id),
            Event::WorktreeEntered { from, to, cwd } => self.enter_worktree(from, to, cwd),
            Event::SessionImported { id, .. } => {
                self.id = id.clone();
                self.forked = None;
                self.imported_before = record.seq;
                self.has_foreign_folder = true;
                self.added_folders = Vec::new();
                self.standing_rules = Vec::new();
                self.until = None;
                self.epoch.seq = record.seq;
                self.has_foreign_model = true;
                self.adapted_model = None;
                self.parent = None;
            }
            Event::Rewound { before } => self.rewind(*before),
            Event::SessionAdopted { parent } => self.parent = Some(parent.clone()),
            Event::SafeguardsSet { safeguards } => self.safeguards = *safeguards,
            Event::PlanModeSet { mode } => self.set_plan_mode(*mode),
            Event::ModelSelected { model } => {
                self.model = Some(Arc::new((**model).clone()));
                self.has_foreign_model = false;
                self.adapted_model = None;
                self.epoch.seq = record.seq;
                self.epoch.reasoning_refused = false;
                self.counted_reply = None;
                self.window_found = None;
                if let Some(turn) = &mut self.turn {
                    turn.failures = 0;
                    turn.window_guessed = None;
                    turn.affordable_tokens = None;
                }
            }
            Event::ThinkingSelected { level } => self.thinking = *level,
            Event::Noticed { severity, text } => {
                self.push(Block::Notice { severity: *severity, text: text.clone() })
            }

            Event::MessageQueued { message, delivery } => {
                self.queue.push(Queued {
                    seq: record.seq,
                    message: message.clone(),
                    delivery: *delivery,
                    held: false,
                });
            }
            Event::MessageWithdrawn { message } => {
                self.queue.retain(|queued| queued.seq != *message)
            }
            Event::MessageDelivered { message, awaits_hooks } => {
                if let Some(position) = self.queue.iter().position(|queued| queued.seq == *message)
                {
                    let queued = self.queue.remove(position);
                    self.add_message(queued.message);
                    if *awaits_hooks {
                        self.enter(Phase::Preparing);
                    }
                }
            }
            Event::MessageAdded { message } => self.add_message(message.clone()),
            Event::NoticeDelivered { text } => {
                let jobs: Vec<_> = jobs::reports(self).collect();
                let topic = match planning::untold(self) {
                    Some(mode) => Some(Topic::PlanMode { mode, jobs }),
                    None => (!jobs.is_empty()).then_some(Topic::JobsEnded { jobs }),
                };
                self.planning.note_told(record.seq);
                self.note_jobs_told();
                self.add_message(Message::about(topic, text));
            }
            Event::TurnPrepared { profiles, first_look } => {
                if let Some(text) = first_look {
                    self.first_look = Some(text.as_str().into());
                }
                if !profiles.is_empty() {
                    Arc::make_mut(&mut self.profiles).extend(profiles.clone());
                }
                self.enter(Phase::Working);
            }
            Event::RetryStarted => self.enter(Phase::Working),
            Event::StopRequested { end } => {
                for queued in &mut self.queue {
                    queued.held = true;
                }
                if let Some(turn) = &mut self.turn {
                    turn.stopping = Some(end.clone());
                }
            }
            Event::TurnEnded { end } => {
                self.retire_until(end);
                self.end_turn(end);
            }

            Event::EpochStarted { system, tools } => {
                self.epoch.seq = record.seq;
                if let Some(system) = system {
                    self.epoch.system = system.as_str().into();
                }
                if let Some(tools) = tools {
                    self.epoch.tools = tools.as_slice().into();
                    self.epoch.tools_bytes =
                        serde_json::to_vec(tools).map_or(0, |json| json.len() as u64);
                }
            }
            Event::CostAdded { cost } => self.spend_on_the_side(cost),
            Event::RequestStarted { bytes, .. } => self.start_reply(*bytes),
            Event::PartStarted { kind, .. } => self.start_part(kind),
            Event::PartExtended { part, text } => self.extend_part(*part, text),
            Event::PartEnded { part, signature } => {
                if let Some(part) = self.live_part(*part) {
                    part.ended = true;
                    part.signature = signature.clone();
                }
            }
            Event::UsageReported { usage } => {
                if let Some(reply) = self.live_reply() {
                    reply.usage = *usage;
                }
            }
            Event::ReplyEnded { stop, usage } => self.end_reply(*stop, usage),
            Event::ReplyFailed { failure } => self.fail_reply(failure),
            Event::RequestAdapted { adaptation } => self.adapt(adaptation),
            Event::AnswerValidated { json } => self.note_valid_answer(json),
            Event::AnswerSubmitted => self.enter(Phase::Checking { check: record.seq }),
            Event::AnswerAccepted => self.meet(Condition::Hooks),
            Event::UntilSet { command } => self.set_until(command.clone()),
            Event::PromptBlocked => self.block_prompt(),
            Event::PromptCutSuspected => self.cut_reply = self.counted_reply,
            &Event::RetryScheduled { attempt, of, delay_ms } => {
                self.enter(Phase::Retrying {
                    retry: record.seq,
                    attempt,
                    of,
                    until: record.at.saturating_add(delay_ms),
                });
            }

            Event::CompactionRequested { focus } => self.ask_for_compaction(focus),
            Event::CompactionStarted { keep_from } => self.start_compaction(*keep_from),
            Event::PieceChosen { until } => {
                if let Some(compaction) = self.compaction_mut() {
                    compaction.piece_end = Some(*until);
                }
            }
            Event::Compacted => self.compact(),
            Event::WindowLowered { tokens } => {
                if let Some(turn) = &mut self.turn {
                    turn.window_guessed = Some(*tokens);
                }
                if let Some(compaction) = self.compaction_mut() {
                    compaction.piece_end = None;
                }
            }
            Event::ImagesDropped { before } => self.drop_images(*before),
            Event::OutputCleared { calls } => self.clear_output(calls),
            Event::DuplicatesFound { call, duplicates } => self.leave_out(*call, duplicates),
            Event::CacheRefreshStarted | Event::CacheRefreshed { .. } => {}

            Event::SnapshotStarted
            | Event::SnapshotTaken { .. }
            | Event::SnapshotFailed { .. }
            | Event::RestoreStarted { .. }
            | Event::RestoreAbandoned { .. }
            | Event::FilesRestored { .. } => {}
            Event::FilesChanged { comparison, .. } => self.note_tally(&comparison.tally),
            Event::CheckRan { check, .. } => self.note_check(check),

            Event::MemorySelected { choice } => self.memory.select(*choice),
            Event::MemoryRecalled { text, complete } => {
                if let Some(news) = self.memory.recall(text, *complete) {
                    self.push(news);
                }
            }
            Event::MemoryCleared => self.memory.clear(),
            Event::NoteRetained { .. } => self.memory.take_note(),

            Event::CallIssued { caller, name, arguments } => {
                if let (Caller::Until, Some(turn)) = (caller, &mut self.turn) {
                    turn.finishing.until_call = Some(record.seq);
                }
                self.open_call(Call {
                    arguments: arguments.clone(),
                    ..Call::new(*caller, name, CallStatus::Waiting)
                });
            }
            Event::QuestionOpened { parent, name, arguments } => self.open_call(Call {
                arguments: arguments.clone(),
                is_question: true,
                ..Call::new(Caller::Call { parent: *parent }, name, CallStatus::Reviewing)
            }),
            Event::CallSubmitted { call } => {
                self.change_call(*call, |call| call.status = CallStatus::Reviewing)
            }
            Event::CallRewritten { call, arguments, .. } => {
                self.change_call(*call, |call| call.rewrite(arguments))
            }
            Event::ApprovalRequested { call, question } => {
                self.change_call(*call, |call| call.status = CallStatus::Asking(question.clone()));
            }
            Event::ApprovalAnswered { call, answer } => self.answer_call(*call, answer),
            Event::CallApproved { call, grant } => self.change_call(*call, |call| {
                call.status = CallStatus::Approved;
                call.grant = Some(grant.clone());
            }),
            Event::CallStarted { call } => self.change_call(*call, |call| {
                call.status = CallStatus::Running;
                call.started_at = Some(record.at);
            }),
            Event::CallPrinted { call, text } => {
                self.change_call(*call, |call| call.output.push_str(text))
            }
            Event::CallProgressed { call, text } => {
                self.change_call(*call, |call| call.progress.clone_from(text))
            }
            Event::SubagentsProgressed { call, activities } => {
                self.note_activities(*call, activities)
            }
            Event::CallDisplayed { call, display } => self.display(*call, display),
            Event::DetachRequested { .. } => {}
            Event::JobStarted { call, command } => self.start_job(*call, command),
            Event::JobEnded { job, end, output } => self.end_job(*job, end, output),
            Event::FileSeen { call, path, view } => self.see_file(*call, path, view),
            Event::CallFinished { call, outcome, text, facts } => {
                self.change_call(*call, |call| {
                    call.facts = if facts.is_format_1 {
                        let output = format!("{}{text}", call.output);
                        crate::format_1::facts_of(&call.name, *outcome, call.summary(), &output)
                    } else {
                        facts.clone()
                    };
                });
                self.finish_call(*call, *outcome, text);
                self.note_unrecorded_edit(*call);
                self.note_until_run(*call);
                self.count_step(*call);
            }
        }
    }

    pub(crate) fn push(&mut self, block: Block) {
        self.entries.push(Arc::new(Entry { seq: self.seq, at: self.updated_at, block }));
    }

    pub(super) fn block_mut(&mut self, seq: Seq) -> Option<&mut Block> {
        let position = self.position(seq)?;
        Some(&mut Arc::make_mut(&mut self.entries[position]).block)
    }

    fn enter_project(&mut self, project: &String) {
        if !self.projects.contains(project) {
            self.projects.push(project.clone());
            self.memory.recalled = false;
        }
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        if let Some(turn) = &mut self.turn {
            turn.phase = phase;
        }
    }

    fn add_message(&mut self, message: Message) {
        if self.title.is_empty() {
            self.title = title_of(&message);
        }
        if let Some(turn) = &mut self.turn {
            turn.repeats.note_message(&message);
            turn.non_answers += u32::from(matches!(message.topic, Some(Topic::NonAnswer { .. })));
            turn.finishing.note_message(&message);
        }
        self.push(Block::Message(message));
        match &mut self.turn {
            Some(turn) if matches!(turn.phase, Phase::Answered | Phase::Checking { .. }) => {
                turn.phase = Phase::Working;
            }
            Some(_) => {}
            None => self.start_turn(true),
        }
    }

    /// Puts a note in the place of the newest prompt, and takes back the title that the prompt gave the session.
    fn block_prompt(&mut self) {
        // The turn no longer waits for hooks, and the prompt before this one has passed them.
        self.enter(Phase::Working);
        let prompt = self.prompt().map(|(seq, _)| seq);
        let Some(Block::Message(message)) = prompt.and_then(|seq| self.block_mut(seq)) else {
            return;
        };
        let blocked =
            std::mem::replace(message, Message::from_omp("[A hook blocked this message.]"));
        if !self.named && self.title == title_of(&blocked) {
            self.title.clear();
        }
    }

    pub(super) fn start_turn(&mut self, prompted: bool) {
        self.turns += u64::from(prompted);
        self.turn = Some(Turn {
            seq: self.seq,
            started_at: self.updated_at,
            phase: if prompted { Phase::Preparing } else { Phase::Answered },
            prompted,
            ..Turn::default()
        });
    }

    pub(super) fn open_call(&mut self, mut call: Call) {
        self.identify_tool(&mut call);
        self.open_calls.push(self.seq);
        self.push(Block::Call(Box::new(call)));
    }

    pub(crate) fn change_call(&mut self, id: CallId, change: impl FnOnce(&mut Call)) {
        if self.open_calls.contains(&id)
            && let Some(Block::Call(call)) = self.block_mut(id)
        {
            change(call);
        }
    }

    fn display(&mut self, id: CallId, display: &Display) {
        let seq = self.seq;
        self.track_subagent(id, display);
        if matches!(display, Display::Todos { .. }) {
            self.todo_calls.push(id);
            self.turn.iter_mut().for_each(|turn| turn.has_written_todos = true);
        }
        self.change_call(id, |call| {
            let (offset, display) = (call.output.len(), display.clone());
            call.displays.push(PlacedDisplay { seq, offset, display });
        });
    }

    fn answer_call(&mut self, id: CallId, answer: &Answer) {
        let asked = self.call(id).and_then(Call::question).cloned();
        if let Some((rule, false)) = asked.as_ref().and_then(|asked| answer.standing_rule(asked)) {
            self.standing_rules.push(rule.to_owned());
        }
        self.change_call(id, |call| {
            call.status = CallStatus::Reviewing;
            call.asked = asked;
            call.answer = Some(answer.clone());
        });
    }

    pub(super) fn finish_call(&mut self, id: CallId, outcome: Outcome, text: &str) {
        let status = CallStatus::Finished { outcome, seq: self.seq, at: self.updated_at };
        self.change_call(id, |call| {
            call.output.push_str(text);
            call.status = status;
            call.progress = String::new();
        });
        self.open_calls.retain(|open| *open != id);
        self.cut_off_subagents(id);
    }
}

fn title_of(message: &Message) -> String {
    let first_line = message.text.trim().lines().next().unwrap_or_default();
    first_line.chars().take(TITLE_CHARACTERS).collect()
}
