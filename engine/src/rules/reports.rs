//! What a worker's report comes to. One that comes too late comes to nothing.

use super::refresh;
use super::{Policy, guards, questions, retry};
use crate::state::{Call, CallStatus, Phase};
use crate::undo::rules::{may_change_files, note_failure};
use crate::{CallId, Caller, Delta, Event, Message, Profiles, Report, Seq, Setup, State};

/// The events that a worker's report causes in this state. It changes nothing: [`advance`](super::advance) applies
/// them.
pub fn accept(state: &State, report: Report, policy: &dyn Policy) -> Vec<Event> {
    let turn = state.turn.as_ref().filter(|turn| turn.stopping.is_none());
    let is =
        |id: CallId, status: CallStatus| state.call(id).is_some_and(|call| call.status == status);
    let running = |call: CallId| is(call, CallStatus::Running);
    let reviewing = |call: CallId| is(call, CallStatus::Reviewing);
    let current = |seq: Seq| turn.filter(|turn| turn.seq == seq);
    let preparing = |seq: Seq| current(seq).is_some_and(|turn| turn.phase == Phase::Preparing);
    // Subagents in the background go on reporting in the name of their call.
    let at_work = |call: CallId| running(call) || state.subagent_job(call).is_some();
    let tracked = |call: CallId| match state.subagent_job(call) {
        Some(job) => !job.private,
        None => running(call) && may_change_files(state, call),
    };
    let only_if = |timely: bool, event: Event| if timely { vec![event] } else { Vec::new() };
    match report {
        Report::Prepared { turn, .. } if !preparing(turn) => Vec::new(),
        Report::Prepared { setup: Ok(setup), .. } => prepared(state, setup),
        Report::Prepared { setup: Err(error), .. } => vec![guards::stop(error)],
        Report::ContextAdded { text, topic } => only_if(
            turn.is_some_and(|turn| turn.phase == Phase::Preparing),
            Event::MessageAdded { message: Message::about(topic, text) },
        ),
        Report::Recalled { turn, text, complete } => {
            only_if(preparing(turn), Event::MemoryRecalled { text, complete })
        }
        Report::Noted { call, notes } => {
            let notes = notes.into_iter().filter(|_| at_work(call));
            notes.map(|note| Event::NoteRetained { note }).collect()
        }
        Report::Streamed { request, .. } | Report::RequestFailed { request, .. }
            if state.live_request() != Some(request) =>
        {
            Vec::new()
        }
        Report::Streamed { deltas, .. } => deltas.into_iter().map(event_of).collect(),
        Report::RequestFailed { failure, jitter, .. } => {
            let then = retry::after(state, &failure, jitter, policy);
            [Event::ReplyFailed { failure }].into_iter().chain(then).collect()
        }
        Report::RetryDue { retry: due } => {
            let waiting = turn.is_some_and(
                |turn| matches!(turn.phase, Phase::Retrying { retry, .. } if retry == due),
            );
            only_if(waiting, Event::RetryStarted)
        }
        Report::CacheLapsing { used_at, now } => only_if(
            used_at == state.cache.used_at
                && refresh::is_due(state, now, policy.cache(), policy.limits()),
            Event::CacheRefreshStarted,
        ),
        Report::CacheRefreshed { model, sent_at, usage } => {
            refresh::counted(&model, sent_at, usage).into()
        }
        Report::Spent(cost) => vec![Event::CostAdded { cost }],
        Report::Titled(title) => only_if(!state.named, Event::Renamed { title }),
        Report::TimeUp { turn } => only_if(current(turn).is_some(), guards::over_time()),
        Report::SnapshotTaken { call, scope, snapshot } => {
            only_if(tracked(call), Event::SnapshotTaken { snapshot, call: Some(call), scope })
        }
        Report::SnapshotFailed { reason } => note_failure(state, reason),
        Report::FilesChanged { call, comparison } => {
            only_if(tracked(call), Event::FilesChanged { call, comparison })
        }
        Report::Checked { call, check } => {
            // The fold puts the command of `--until` on the receipt as a whole.
            let is_until = state.call(call).is_some_and(|call| call.caller == Caller::Until);
            let is_news = at_work(call) && state.belongs_to_turn(call) && !is_until;
            only_if(is_news, Event::CheckRan { call, check })
        }
        Report::AnswerChecked { check, veto } => {
            super::finishing::checked(state, check, veto).into_iter().collect()
        }
        Report::PromptChecked { turn } => only_if(
            preparing(turn),
            Event::TurnPrepared { profiles: Profiles::default(), first_look: None },
        ),
        Report::PromptBlocked(error) if turn.is_some_and(|it| it.phase == Phase::Preparing) => {
            vec![Event::PromptBlocked, guards::stop(error)]
        }
        Report::PromptBlocked(_) => Vec::new(),
        Report::Halted(error) => only_if(turn.is_some(), guards::stop(error)),
        Report::InstructionsFound { call, path, text } => {
            super::advice::instructions(state, call, path, text).into_iter().collect()
        }
        Report::Rewritten { call, by, arguments } => {
            only_if(reviewing(call), Event::CallRewritten { call, by, arguments })
        }
        Report::HookContext { call, text } => {
            super::advice::on(state, call, text).into_iter().collect()
        }
        Report::Approved { call, grant } => {
            only_if(reviewing(call), Event::CallApproved { call, grant })
        }
        Report::Questioned { call, question } => {
            only_if(reviewing(call), Event::ApprovalRequested { call, question })
        }
        Report::Called { parent, name, arguments } => only_if(
            running(parent),
            Event::CallIssued { caller: Caller::Call { parent }, name, arguments },
        ),
        Report::AskedUser { parent, .. } if !at_work(parent) => Vec::new(),
        Report::AskedUser { parent, name, arguments, question } => {
            vec![Event::QuestionOpened { parent, name, arguments }, questions::ask(state, question)]
        }
        Report::Retracted { call } => only_if(
            state.call(call).is_some_and(|call| call.is_question && call.question().is_some()),
            super::next::skip(call),
        ),
        Report::Adopted(parent) => vec![Event::SessionAdopted { parent }],
        Report::JobStarted { call, command } => {
            only_if(running(call), Event::JobStarted { call, command })
        }
        Report::JobEnded { job, end, output } => only_if(
            state.job(job).is_some_and(|job| job.is_running()),
            Event::JobEnded { job, end, output },
        ),
        Report::Printed { call, text } => only_if(running(call), Event::CallPrinted { call, text }),
        Report::Progressed { call, text } => {
            only_if(running(call), Event::CallProgressed { call, text })
        }
        Report::SubagentsProgressed { call, activities } => {
            only_if(at_work(call), Event::SubagentsProgressed { call, activities })
        }
        Report::Displayed { call, display } => {
            only_if(at_work(call), Event::CallDisplayed { call, display })
        }
        Report::SawFile { call, path, view } => {
            let private = |call: &Call| call.caller == Caller::User { shared: false };
            let shown = running(call) && !state.call(call).is_some_and(private);
            only_if(shown, Event::FileSeen { call, path, view })
        }
        Report::Finished { call, outcome, text, facts } => only_if(
            running(call) || reviewing(call),
            Event::CallFinished { call, outcome, text, facts },
        ),
        Report::Noticed { severity, text } => vec![Event::Noticed { severity, text }],
    }
}

fn prepared(state: &State, setup: Setup) -> Vec<Event> {
    let Setup { mut system, tools, mut profiles, first_look } = setup;
    // The first look is never renewed, since that would break the cache.
    let first_look = first_look.filter(|_| state.requests == 0);
    if let Some(look) = first_look.as_deref().or(state.first_look.as_deref()) {
        system = format!("{system}\n\n<at_start>\n{look}\n</at_start>");
    }
    let system = (*system != *state.epoch.system).then_some(system);
    let tools = (*tools != *state.epoch.tools).then_some(tools);
    let epoch =
        (system.is_some() || tools.is_some()).then_some(Event::EpochStarted { system, tools });
    profiles.retain(|name, profile| state.profiles.get(name) != Some(&*profile));
    epoch.into_iter().chain([Event::TurnPrepared { profiles, first_look }]).collect()
}

fn event_of(delta: Delta) -> Event {
    match delta {
        Delta::Started { part, kind } => Event::PartStarted { part, kind },
        Delta::Extended { part, text } => Event::PartExtended { part, text },
        Delta::Ended { part, signature } => Event::PartEnded { part, signature },
        Delta::Counted { usage } => Event::UsageReported { usage },
        Delta::Finished { stop, usage } => Event::ReplyEnded { stop, usage },
    }
}
