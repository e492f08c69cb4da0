//! What a frontend's command comes to.

use super::next::skip;
use super::{Policy, questions};
use crate::approval::Safeguards;
use crate::state::CallStatus;
use crate::{Caller, Command, Event, State, TurnEnd, UserError};

/// The most messages that may wait. It is generous for people and scripts, and bounds what a runaway client can pile
/// up.
const MAX_QUEUED: usize = 256;
const MAX_OPEN_CALLS: usize = 256;
const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// The events that a command causes in this state, or why it is refused. It changes nothing:
/// [`advance`](super::advance) applies them.
pub fn decide(
    state: &State,
    command: Command,
    policy: &dyn Policy,
) -> Result<Vec<Event>, UserError> {
    match command {
        Command::Prompt { message, .. } if message.is_empty() => {
            Err(UserError::usage("the message is empty").hint("say what omp should do"))
        }
        Command::Prompt { message, .. } if message.text_bytes() > MAX_MESSAGE_BYTES => {
            Err(UserError::usage(format!(
                "the message is over the limit of {} MiB",
                MAX_MESSAGE_BYTES >> 20
            ))
            .hint("put it in a file, and ask omp to read that"))
        }
        Command::Prompt { .. } if state.model.is_none() => {
            Err(UserError::new("no model is selected")
                .hint("choose one with `/model`, or add a key with `/login`"))
        }
        Command::Prompt { message, .. } if state.turn.is_none() => {
            Ok(vec![Event::MessageAdded { message }])
        }
        Command::Prompt { .. } if state.queue.len() >= MAX_QUEUED => {
            Err(UserError::new(format!("{MAX_QUEUED} messages are waiting already"))
                .hint("wait for the turn to end"))
        }
        Command::Prompt { message, delivery } => {
            Ok(vec![Event::MessageQueued { message, delivery }])
        }
        Command::Withdraw { message } if state.queue.iter().any(|queued| queued.seq == message) => {
            Ok(vec![Event::MessageWithdrawn { message }])
        }
        Command::Withdraw { .. } => Err(UserError::new("that message is no longer waiting")),
        Command::Rewind { before } => super::rewind::decide(state, before),
        Command::Cancel => Ok(cancel(state)),
        Command::Answer { call, answer } => Ok(vec![questions::answer(state, call, answer)?]),
        Command::SetApprovalMode { mode } if mode == state.safeguards.mode => Ok(Vec::new()),
        Command::SetApprovalMode { mode } => {
            Ok(vec![Event::SafeguardsSet { safeguards: Safeguards { mode, ..state.safeguards } }])
        }
        Command::SetPlanMode { mode } => super::plan_mode::decide(state, mode, policy),
        Command::SetUntil { command } => {
            let command = Some(command.trim().to_owned()).filter(|command| !command.is_empty());
            Ok(Vec::from_iter((command != state.until).then_some(Event::UntilSet { command })))
        }
        Command::Detach => crate::jobs::detach(state),
        Command::Run { .. } if state.open_calls.len() >= MAX_OPEN_CALLS => {
            Err(UserError::new(format!("{MAX_OPEN_CALLS} calls are waiting already"))
                .hint("wait for them to end, or stop them"))
        }
        Command::Run { name, arguments, shared } => Ok(vec![Event::CallIssued {
            caller: Caller::User { shared },
            name,
            arguments: arguments.to_string(),
        }]),
        Command::SetModel { name } => {
            let model = policy.find_model(&name)?;
            if state.model.as_deref() == Some(&model) {
                return Ok(Vec::new());
            }
            Ok(vec![Event::ModelSelected { model: Box::new(model) }])
        }
        Command::SetThinking { level } if level == state.thinking => Ok(Vec::new()),
        Command::SetThinking { level } => Ok(vec![Event::ThinkingSelected { level }]),
        Command::Compact { .. } if !has_reply(state) => {
            Err(UserError::new("there is nothing to compact yet"))
        }
        Command::Compact { focus } => {
            Ok(vec![Event::CompactionRequested { focus: focus.trim().to_owned() }])
        }
        Command::NoteRestored { restoration } => crate::undo::rules::note(state, restoration),
        Command::RefreshMemory { clear } => {
            let cleared = (clear && state.memory.prompt.is_some()).then_some(Event::MemoryCleared);
            Ok(cleared.into_iter().chain(state.memory.switch_to(policy.memory())).collect())
        }
        Command::Rename { title } if title.trim().is_empty() => {
            Err(UserError::usage("the title is empty"))
        }
        Command::Rename { title } => Ok(vec![Event::Renamed { title: title.trim().to_owned() }]),
    }
}

fn cancel(state: &State) -> Vec<Event> {
    if state.is_idle() {
        return Vec::new();
    }
    let unstarted = state.calls_under_way().filter(|(_, call)| match call.caller {
        Caller::User { .. } => call.status != CallStatus::Running,
        // Dropping a job's question stops the subagent that asks it.
        Caller::Call { parent } => state.subagent_job(parent).is_some(),
        Caller::Model | Caller::Until => false,
    });
    [Event::StopRequested { end: TurnEnd::Cancelled }]
        .into_iter()
        .chain(unstarted.map(|(id, _)| skip(id)))
        .collect()
}

fn has_reply(state: &State) -> bool {
    state.entries.iter().filter_map(|entry| entry.block.as_reply()).any(|reply| !reply.is_summary)
}
