//! Which events can follow which, for a log that the rules may not have written.

use super::State;
use crate::Event;

impl State {
    /// Whether the event can come next. One cannot if it would leave a reply or a call open where no resume could close
    /// it.
    pub fn admits(&self, event: &Event) -> bool {
        if self.seq == 0 {
            return matches!(event, Event::SessionStarted { .. });
        }
        let is_between_requests = self.live_request().is_none();
        match event {
            Event::SessionStarted { .. } => false,

            Event::RequestStarted { .. } => self.turn.is_some() && is_between_requests,
            Event::Compacted => {
                let keep_from = self.compaction().map_or(0, |compaction| compaction.keep_from);
                is_between_requests && self.open_calls.iter().all(|call| *call >= keep_from)
            }
            Event::TurnPrepared { .. }
            | Event::MessageDelivered { awaits_hooks: true, .. }
            | Event::TurnEnded { .. }
            | Event::RetryScheduled { .. }
            | Event::RetryStarted
            | Event::PromptCutSuspected
            | Event::PromptBlocked
            | Event::RequestAdapted { .. }
            | Event::AnswerValidated { .. }
            | Event::AnswerSubmitted
            | Event::AnswerAccepted
            | Event::CompactionStarted { .. } => is_between_requests,
            Event::SessionResumed { .. }
            | Event::SessionForked { .. }
            | Event::WorktreeEntered { .. }
            | Event::Rewound { .. }
            | Event::SessionAdopted { .. }
            | Event::SafeguardsSet { .. }
            | Event::PlanModeSet { .. }
            | Event::UntilSet { .. }
            | Event::SessionImported { .. }
            | Event::Renamed { .. }
            | Event::ModelSelected { .. }
            | Event::ThinkingSelected { .. }
            | Event::Noticed { .. }
            | Event::MessageQueued { .. }
            | Event::MessageWithdrawn { .. }
            | Event::MessageDelivered { awaits_hooks: false, .. }
            | Event::MessageAdded { .. }
            | Event::NoticeDelivered { .. }
            | Event::StopRequested { .. }
            | Event::EpochStarted { .. }
            | Event::PartStarted { .. }
            | Event::PartExtended { .. }
            | Event::PartEnded { .. }
            | Event::UsageReported { .. }
            | Event::ReplyEnded { .. }
            | Event::ReplyFailed { .. }
            | Event::CostAdded { .. }
            | Event::CompactionRequested { .. }
            | Event::PieceChosen { .. }
            | Event::WindowLowered { .. }
            | Event::ImagesDropped { .. }
            | Event::OutputCleared { .. }
            | Event::DuplicatesFound { .. }
            | Event::CacheRefreshStarted
            | Event::CacheRefreshed { .. }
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
            | Event::NoteRetained { .. }
            | Event::CallIssued { .. }
            | Event::QuestionOpened { .. }
            | Event::CallSubmitted { .. }
            | Event::CallRewritten { .. }
            | Event::ApprovalRequested { .. }
            | Event::ApprovalAnswered { .. }
            | Event::CallApproved { .. }
            | Event::CallStarted { .. }
            | Event::CallPrinted { .. }
            | Event::CallProgressed { .. }
            | Event::SubagentsProgressed { .. }
            | Event::CallDisplayed { .. }
            | Event::FileSeen { .. }
            | Event::DetachRequested { .. }
            | Event::JobStarted { .. }
            | Event::JobEnded { .. }
            | Event::CallFinished { .. } => true,
        }
    }
}
