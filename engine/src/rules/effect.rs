//! The work that an event sets going.

use std::sync::Arc;

use super::refresh;
use crate::state::CallStatus;
use crate::{CallId, Caller, Event, Model, Seq, State, TurnEnd};

/// Work that the session actor starts or stops once the events before it are logged.
#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Gather the system prompt and the tools.
    Prepare {
        turn: Seq,
    },
    Stream {
        request: Seq,
        model: Arc<Model>,
        body: Vec<u8>,
    },
    Wait {
        retry: Seq,
        delay_ms: u64,
    },
    /// Let the hooks examine the message that has joined the turn.
    CheckPrompt {
        turn: Seq,
    },
    /// Let the hooks examine the model's answer.
    CheckAnswer {
        check: Seq,
    },
    /// Report when the cache is about to lapse. It replaces the watch before.
    WatchCache {
        used_at: crate::Millis,
        delay_ms: u64,
    },
    /// Send a request only to have its prompt counted.
    RefreshCache {
        model: Arc<Model>,
        body: Vec<u8>,
    },
    /// Give up the turn's preparation, stream or wait.
    Halt,
    Review(CallId),
    Run(CallId),
    Stop(CallId),
    /// Let the running command go on as a job.
    Detach(CallId),
    /// The call is over: hand its result to whoever waits for it.
    Release(CallId),
    /// The log has a note for long-term memory.
    Retain,
    /// The turn is over.
    Conclude,
}

impl Effect {
    /// Record, then act: whether all that came before must be on disk first.
    pub fn needs_sync(&self) -> bool {
        match self {
            Self::Stream { .. }
            | Self::RefreshCache { .. }
            | Self::Run(_)
            | Self::CheckAnswer { .. }
            | Self::Conclude => true,
            Self::Prepare { .. }
            | Self::CheckPrompt { .. }
            | Self::Wait { .. }
            | Self::WatchCache { .. }
            | Self::Halt
            | Self::Review(_)
            | Self::Stop(_)
            | Self::Detach(_)
            | Self::Release(_)
            | Self::Retain => false,
        }
    }
}

/// The effects of `event`, which `state` already holds.
pub(super) fn of(state: &State, event: &Event) -> Vec<Effect> {
    let stop_running = |chosen: &dyn Fn(CallId, Caller) -> bool| {
        let running =
            state.calls_under_way().filter(|(_, call)| call.status == CallStatus::Running);
        running
            .filter(|(id, call)| chosen(*id, call.caller))
            .map(|(id, _)| Effect::Stop(id))
            .collect::<Vec<_>>()
    };
    match event {
        Event::MessageDelivered { awaits_hooks: true, .. } => {
            state.turn.iter().map(|turn| Effect::CheckPrompt { turn: turn.seq }).collect()
        }
        Event::MessageAdded { .. }
        | Event::MessageDelivered { .. }
        | Event::NoticeDelivered { .. } => {
            let started = state.turn.as_ref().filter(|turn| turn.seq == state.seq);
            started.map(|turn| Effect::Prepare { turn: turn.seq }).into_iter().collect()
        }
        Event::StopRequested { end } => {
            let mut effects =
                stop_running(&|id, _| *end == TurnEnd::Cancelled || state.belongs_to_turn(id));
            effects.push(Effect::Halt);
            effects
        }
        Event::AnswerSubmitted => vec![Effect::CheckAnswer { check: state.seq }],
        Event::RequestStarted { .. } | Event::CacheRefreshed { .. } => {
            refresh::watch(state).into_iter().collect()
        }
        Event::CacheRefreshStarted => refresh::request(state).into_iter().collect(),
        Event::NoteRetained { .. } => vec![Effect::Retain],
        Event::TurnEnded { .. } => vec![Effect::Conclude],
        Event::RetryScheduled { delay_ms, .. } => {
            vec![Effect::Wait { retry: state.seq, delay_ms: *delay_ms }]
        }
        Event::ApprovalAnswered { call, .. }
            if state.call(*call).is_some_and(|call| call.is_question) =>
        {
            Vec::new()
        }
        Event::DetachRequested { call } => vec![Effect::Detach(*call)],
        Event::CallSubmitted { call } | Event::ApprovalAnswered { call, .. } => {
            vec![Effect::Review(*call)]
        }
        Event::CallStarted { call } => vec![Effect::Run(*call)],
        Event::CallFinished { call, .. } => {
            let mut effects = stop_running(&|_, caller| caller == Caller::Call { parent: *call });
            effects.push(Effect::Release(*call));
            effects
        }
        Event::SessionStarted { .. }
        | Event::SessionResumed { .. }
        | Event::SessionForked { .. }
        | Event::WorktreeEntered { .. }
        | Event::Rewound { .. }
        | Event::SessionAdopted { .. }
        | Event::SafeguardsSet { .. }
        | Event::PlanModeSet { .. }
        | Event::SessionImported { .. }
        | Event::Renamed { .. }
        | Event::ModelSelected { .. }
        | Event::ThinkingSelected { .. }
        | Event::Noticed { .. }
        | Event::MessageQueued { .. }
        | Event::MessageWithdrawn { .. }
        | Event::TurnPrepared { .. }
        | Event::EpochStarted { .. }
        | Event::PartStarted { .. }
        | Event::PartExtended { .. }
        | Event::PartEnded { .. }
        | Event::UsageReported { .. }
        | Event::ReplyEnded { .. }
        | Event::ReplyFailed { .. }
        | Event::RetryStarted
        | Event::PromptCutSuspected
        | Event::PromptBlocked
        | Event::RequestAdapted { .. }
        | Event::AnswerValidated { .. }
        | Event::AnswerAccepted
        | Event::UntilSet { .. }
        | Event::CostAdded { .. }
        | Event::CompactionRequested { .. }
        | Event::CompactionStarted { .. }
        | Event::PieceChosen { .. }
        | Event::Compacted
        | Event::WindowLowered { .. }
        | Event::ImagesDropped { .. }
        | Event::OutputCleared { .. }
        | Event::DuplicatesFound { .. }
        | Event::SnapshotStarted
        | Event::SnapshotTaken { .. }
        | Event::FilesChanged { .. }
        | Event::CheckRan { .. }
        | Event::SnapshotFailed { .. }
        | Event::RestoreStarted { .. }
        | Event::RestoreAbandoned { .. }
        | Event::FilesRestored { .. }
        | Event::MemorySelected { .. }
        | Event::MemoryRecalled { .. }
        | Event::MemoryCleared
        | Event::CallIssued { .. }
        | Event::QuestionOpened { .. }
        | Event::CallRewritten { .. }
        | Event::ApprovalRequested { .. }
        | Event::CallApproved { .. }
        | Event::CallPrinted { .. }
        | Event::CallProgressed { .. }
        | Event::SubagentsProgressed { .. }
        | Event::CallDisplayed { .. }
        | Event::FileSeen { .. }
        | Event::JobStarted { .. }
        | Event::JobEnded { .. } => Vec::new(),
    }
}
