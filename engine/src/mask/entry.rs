//! Where text enters a session.

use serde_json::Value;

use super::context::is_secret_name;
use super::scan::Cursor;
use super::variables::could_be_secret;
use super::{BY_CONTEXT, Masker};
use crate::approval::{Answer, Detail, Question};
use crate::{Display, Event, TurnEnd};

/// The characters that give a command its structure.
const SHELL_PUNCTUATION: [char; 10] = [' ', '\t', ';', '|', '&', '<', '>', '`', '(', '$'];

impl Masker {
    /// Masks an event before it is logged. The model's own output stays as it came. A call's output and the system
    /// prompt are masked where they are made, as the one may be cut and the other is compared with the last.
    pub fn mask_event(&self, event: &mut Event) {
        match event {
            Event::MessageAdded { message } | Event::MessageQueued { message, .. } => {
                self.mask_in_place(&mut message.text);
                for file in &mut message.attachments {
                    self.mask_in_place(&mut file.text);
                }
            }
            Event::StopRequested { end: TurnEnd::Failed { error } } => {
                self.mask_in_place(&mut error.message);
                if let Some(hint) = &mut error.hint {
                    self.mask_in_place(hint);
                }
            }
            Event::CallIssued { arguments, .. }
            | Event::QuestionOpened { arguments, .. }
            | Event::CallRewritten { arguments, .. } => {
                match serde_json::from_str::<Value>(arguments) {
                    Ok(mut value) => {
                        if self.mask_json(&mut value) {
                            *arguments = value.to_string();
                        }
                    }
                    Err(_) => self.mask_in_place(arguments),
                }
            }
            Event::CheckRan { check, .. } => self.mask_in_place(&mut check.command),
            Event::ReplyFailed { failure } => self.mask_in_place(&mut failure.message),
            Event::CallApproved { grant, .. } => self.mask_in_place(&mut grant.reason),
            Event::NoteRetained { note } => {
                self.mask_in_place(&mut note.content);
                self.mask_in_place(&mut note.context);
            }
            Event::CallFinished { text, facts, .. } => {
                for text in [text, &mut facts.reason].into_iter().chain(&mut facts.remarks) {
                    self.mask_in_place(text);
                }
            }
            Event::Renamed { title: text }
            | Event::MemoryRecalled { text, .. }
            | Event::CompactionRequested { focus: text }
            | Event::Noticed { text, .. }
            | Event::ApprovalAnswered {
                answer:
                    Answer::Refuse { reason: text }
                    | Answer::Reply { text }
                    | Answer::Rule { rule: text, .. },
                ..
            }
            | Event::SnapshotFailed { reason: text }
            | Event::UntilSet { command: Some(text) }
            | Event::JobStarted { command: text, .. }
            | Event::CallProgressed { text, .. }
            | Event::CallDisplayed {
                display:
                    Display::Summary { text }
                    | Display::Status { text, .. }
                    | Display::Diff { hunks: text, .. },
                ..
            } => {
                self.mask_in_place(text);
            }
            // Masked where they are made, or made of what is masked.
            Event::EpochStarted { .. }
            | Event::ApprovalRequested { .. }
            | Event::CallPrinted { .. }
            | Event::SubagentsProgressed { .. }
            | Event::JobEnded { .. }
            | Event::NoticeDelivered { .. }
            | Event::UntilSet { command: None }
            | Event::TurnEnded { .. } => {}
            // The model's own.
            Event::PartStarted { .. }
            | Event::AnswerValidated { .. }
            | Event::PartExtended { .. }
            | Event::PartEnded { .. }
            | Event::CallDisplayed { .. } => {}
            // Numbers, names and paths.
            Event::SessionStarted { .. }
            | Event::SessionResumed { .. }
            | Event::SessionForked { .. }
            | Event::WorktreeEntered { .. }
            | Event::SessionAdopted { .. }
            | Event::SessionImported { .. }
            | Event::Rewound { .. }
            | Event::SafeguardsSet { .. }
            | Event::PlanModeSet { .. }
            | Event::ModelSelected { .. }
            | Event::ThinkingSelected { .. }
            | Event::MessageWithdrawn { .. }
            | Event::MessageDelivered { .. }
            | Event::TurnPrepared { .. }
            | Event::StopRequested { .. }
            | Event::RequestStarted { .. }
            | Event::UsageReported { .. }
            | Event::ReplyEnded { .. }
            | Event::RetryScheduled { .. }
            | Event::RetryStarted
            | Event::AnswerSubmitted
            | Event::AnswerAccepted
            | Event::PromptCutSuspected
            | Event::PromptBlocked
            | Event::RequestAdapted { .. }
            | Event::CostAdded { .. }
            | Event::CompactionStarted { .. }
            | Event::PieceChosen { .. }
            | Event::Compacted
            | Event::WindowLowered { .. }
            | Event::ImagesDropped { .. }
            | Event::OutputCleared { .. }
            | Event::DuplicatesFound { .. }
            | Event::CacheRefreshStarted
            | Event::CacheRefreshed { .. }
            | Event::SnapshotStarted
            | Event::SnapshotTaken { .. }
            | Event::FilesChanged { .. }
            | Event::RestoreStarted { .. }
            | Event::RestoreAbandoned { .. }
            | Event::FilesRestored { .. }
            | Event::MemorySelected { .. }
            | Event::MemoryCleared
            | Event::CallSubmitted { .. }
            | Event::ApprovalAnswered { .. }
            | Event::CallStarted { .. }
            | Event::FileSeen { .. }
            | Event::DetachRequested { .. } => {}
        }
    }

    /// Masks a question before it is logged. A rule with a secret in it could not be kept, so it is not offered.
    pub fn mask_question(&self, question: &mut Question) {
        self.mask_command(&mut question.reason);
        for choice in question.choices.iter_mut().flatten() {
            self.mask_in_place(choice);
        }
        question.rule.take_if(|rule| self.mask(rule) != *rule);
        for detail in &mut question.details {
            let (Detail::Text { text, .. }
            | Detail::Code { code: text, .. }
            | Detail::Diff { hunks: text, .. }) = detail;
            self.mask_command(text);
        }
    }

    /// Masks what the user is asked to approve or to trust.
    ///
    /// A project's files decide what is masked, and could so hide part of a command from the user who is asked about
    /// it. Here the spaces and shell punctuation in a secret stay in sight, and so do the short words between them.
    pub fn mask_command(&self, text: &mut String) {
        let secrets = self.secrets(text.as_bytes(), &mut Cursor::default(), true);
        for (range, placeholder) in secrets.into_iter().rev() {
            let secret = &text[range.clone()];
            let mask_piece = |piece: &str| {
                let word = piece.trim_end_matches(SHELL_PUNCTUATION);
                if word == secret {
                    placeholder.clone()
                } else if could_be_secret(word) {
                    self.placeholder(BY_CONTEXT, word.as_bytes()) + &piece[word.len()..]
                } else {
                    piece.to_owned()
                }
            };
            let shown: String = secret.split_inclusive(SHELL_PUNCTUATION).map(mask_piece).collect();
            text.replace_range(range, &shown);
        }
    }

    /// Masks every string in `value`, and says whether that changed any.
    pub fn mask_json(&self, value: &mut Value) -> bool {
        let mask_one = |changed, item| self.mask_json(item) | changed;
        match value {
            Value::String(text) => match self.mask(text) {
                std::borrow::Cow::Owned(masked) => {
                    *text = masked;
                    true
                }
                std::borrow::Cow::Borrowed(_) => false,
            },
            Value::Array(items) => items.iter_mut().fold(false, mask_one),
            Value::Object(fields) => {
                // A field's name is its value's context, from which the value is learned.
                for (name, field) in fields.iter().filter(|(name, _)| is_secret_name(name)) {
                    if let Value::String(text) = field {
                        self.mask(&format!("{name}: \"{text}\""));
                    }
                }
                fields.values_mut().fold(false, mask_one)
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }
}
