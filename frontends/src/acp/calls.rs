//! A call, and a question about one, in the protocol's terms.

use std::path::{Path, PathBuf};

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind};
use omp_engine::approval::{Answer, Detail, Question};
use omp_engine::output::{fenced, one_line};
use omp_engine::state::{Call, CallStatus};
use omp_engine::{CallId, Command, Display, Image, Outcome, State, ToolKind};
use serde_json::Value;

/// Starts the id of an option that answers the model's own question.
const REPLY: &str = "reply:";

/// How an editor is first told of a call.
pub fn announcement(state: &State, id: CallId, call: &Call) -> acp::ToolCall {
    let profile = call.profile();
    let input = call.parsed_arguments();
    let kind = match profile.kind {
        ToolKind::Read => acp::ToolKind::Read,
        ToolKind::Edit | ToolKind::Patch => acp::ToolKind::Edit,
        ToolKind::Search => acp::ToolKind::Search,
        ToolKind::Shell | ToolKind::Cells => acp::ToolKind::Execute,
        ToolKind::Fetch => acp::ToolKind::Fetch,
        ToolKind::Todos | ToolKind::Subagents => acp::ToolKind::Think,
        ToolKind::Jobs | ToolKind::Question | ToolKind::Diagram | ToolKind::Other => {
            acp::ToolKind::Other
        }
    };
    let subject = profile.subject(&input, &state.cwd).into_text();
    let title = format!("{} {}", call.name, one_line(&subject, 200));
    let line = input.get("offset").and_then(|line| u32::try_from(line.as_u64()?).ok());
    let files = profile.files(&input).into_iter().filter(|path| !path.contains("://"));
    let locations = files.map(|path| acp::ToolCallLocation::new(absolute(state, &path)).line(line));
    acp::ToolCall::new(id.to_string(), title.trim_end())
        .name(call.name.clone())
        .kind(kind)
        .status(status(call))
        .content(content(state, call))
        .locations(changed_places(state, call).unwrap_or_else(|| locations.collect()))
        .raw_input(Value::from(input))
}

/// The update that tells an editor how a call stands now.
pub fn progress(state: &State, id: CallId, call: &Call) -> acp::ToolCallUpdate {
    let fields = acp::ToolCallUpdateFields::new()
        .status(status(call))
        .content(content(state, call))
        .locations(changed_places(state, call));
    acp::ToolCallUpdate::new(id.to_string(), fields)
}

/// The request that puts a question about a call to the editor's user.
pub fn permission(
    session: &acp::SessionId,
    state: &State,
    id: CallId,
    call: &Call,
    question: &Question,
) -> acp::RequestPermissionRequest {
    if let Some(choices) = &question.choices {
        let choice = |choice: &String| {
            let id = format!("{REPLY}{choice}");
            acp::PermissionOption::new(id, choice, PermissionOptionKind::AllowOnce)
        };
        let pass =
            acp::PermissionOption::new("refuse", "You decide", PermissionOptionKind::RejectOnce);
        let about = announcement(state, id, call).content(vec![text(question.reason.clone())]);
        let options = choices.iter().map(choice).chain([pass]).collect();
        return acp::RequestPermissionRequest::new(session.clone(), about.into(), options);
    }
    let detail = |detail: &Detail| match detail {
        Detail::Text { label, text: value } => {
            vec![text(format!("{label}:\n{}", fenced("", value)))]
        }
        Detail::Code { label, language, code } => {
            vec![text(format!("{label}:\n{}", fenced(language, code)))]
        }
        Detail::Diff { path, hunks } => diffs(&absolute(state, path), hunks),
    };
    let why = text(format!("omp asks because {}.", question.reason));
    let content = [why].into_iter().chain(question.details.iter().flat_map(detail)).collect();
    let mut options =
        vec![acp::PermissionOption::new("once", "Allow", PermissionOptionKind::AllowOnce)];
    if let Some(rule) = &question.rule {
        let standing = [("session", "for this session"), ("always", "always in this project")];
        options.extend(standing.map(|(id, extent)| {
            let name = format!("Allow {rule} {extent}");
            acp::PermissionOption::new(id, name, PermissionOptionKind::AllowAlways)
        }));
    }
    options.push(acp::PermissionOption::new("refuse", "Refuse", PermissionOptionKind::RejectOnce));
    let about = announcement(state, id, call).content(content);
    acp::RequestPermissionRequest::new(session.clone(), about.into(), options)
}

/// The command for the editor's response. Anything but a choice that allows is a refusal, an error from the editor too.
pub fn answer(call: CallId, response: Option<acp::RequestPermissionResponse>) -> Command {
    let chosen = match response.map(|response| response.outcome) {
        Some(acp::RequestPermissionOutcome::Cancelled) => return Command::Cancel,
        Some(acp::RequestPermissionOutcome::Selected(chosen)) => chosen.option_id.to_string(),
        _ => String::new(),
    };
    let answer = match chosen.as_str() {
        "once" => Answer::Once,
        "session" => Answer::Session,
        "always" => Answer::Always,
        other => match other.strip_prefix(REPLY) {
            Some(text) => Answer::Reply { text: text.into() },
            None => Answer::Refuse { reason: String::new() },
        },
    };
    Command::Answer { call, answer }
}

pub fn image(image: &Image) -> acp::ContentBlock {
    acp::ContentBlock::Image(acp::ImageContent::new(&image.base64, &image.mime))
}

fn status(call: &Call) -> acp::ToolCallStatus {
    match call.status {
        CallStatus::Running => acp::ToolCallStatus::InProgress,
        CallStatus::Finished { outcome: Outcome::Succeeded, .. } => acp::ToolCallStatus::Completed,
        CallStatus::Finished { .. } => acp::ToolCallStatus::Failed,
        _ => acp::ToolCallStatus::Pending,
    }
}

fn content(state: &State, call: &Call) -> Vec<acp::ToolCallContent> {
    let displays = call.displays.iter().flat_map(|placed| match &placed.display {
        Display::Diff { path, hunks } => diffs(&absolute(state, path), hunks),
        Display::Image { image: shown } => vec![image(shown).into()],
        _ => Vec::new(),
    });
    let texts = [&call.output, &call.progress].into_iter().filter(|text| !text.trim().is_empty());
    displays.chain(texts.map(|output| text(fenced("", output)))).collect()
}

/// The first changed line of each file, once the call has changed some.
fn changed_places(state: &State, call: &Call) -> Option<Vec<acp::ToolCallLocation>> {
    let places = call.displays.iter().filter_map(|placed| {
        let Display::Diff { path, hunks } = &placed.display else { return None };
        let (header, lines) = hunks.split_once('\n')?;
        let start: u32 = header.split_once('+')?.1.split([',', ' ']).next()?.parse().ok()?;
        let context = lines.lines().take_while(|line| line.starts_with(' ')).count() as u32;
        Some(acp::ToolCallLocation::new(absolute(state, path)).line(start + context))
    });
    Some(Vec::from_iter(places)).filter(|places| !places.is_empty())
}

/// One a hunk: the log holds what changed and the lines around it, not the whole file.
fn diffs(path: &Path, hunks: &str) -> Vec<acp::ToolCallContent> {
    let mut sides: Vec<(Option<String>, String)> = Vec::new();
    for line in hunks.split_inclusive('\n') {
        match (line.split_at_checked(1), sides.last_mut()) {
            (Some(("@", _)), _) => {
                sides.push(((!line.starts_with("@@ -0,0 ")).then(String::new), String::new()))
            }
            (Some((sign @ (" " | "-" | "+"), line)), Some((old, new))) => {
                if let Some(old) = old
                    && sign != "+"
                {
                    old.push_str(line);
                }
                new.push_str(if sign == "-" { "" } else { line });
            }
            _ => {}
        }
    }
    sides.into_iter().map(|(old, new)| acp::Diff::new(path, new).old_text(old).into()).collect()
}

fn absolute(state: &State, path: &str) -> PathBuf {
    Path::new(&state.cwd).join(path)
}

pub fn text(text: String) -> acp::ToolCallContent {
    acp::ContentBlock::Text(acp::TextContent::new(text)).into()
}
