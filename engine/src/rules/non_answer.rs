//! A reply that would end the turn without answering. The model is asked again, and then the turn fails.

use serde_json::Value;

use super::guards;
use super::remarks::warning;
use crate::state::{PartBody, Reply};
use crate::{Event, Message, NonAnswer, State, Stop, Topic, UserError};

const MAX_TIMES_ASKED_AGAIN: u32 = 2;
/// How the chat templates of open models, and Claude's, begin a call.
const CALL_MARKERS: [&str; 8] = [
    "<function=",
    "<tool_call>",
    "invoke name=",
    "[TOOL_CALLS]",
    "<|tool_call",
    "<｜tool▁call",
    "<|python_tag|>",
    "to=functions.",
];
/// How far behind its marker a call's name may stand.
const MAX_BYTES_TO_NAME: usize = 100;

/// The events that follow `reply`, which has just ended, if it is no answer.
pub(super) fn after(state: &State, reply: &Reply, stop: Stop) -> Vec<Event> {
    let (Some(turn), Some(cause)) = (&state.turn, cause(state, reply, stop)) else {
        return Vec::new();
    };
    let (what, hint, request) = wording(cause);
    if turn.non_answers >= MAX_TIMES_ASKED_AGAIN {
        let message =
            format!("the model gave no answer in {} tries: its reply {what}", turn.non_answers + 1);
        return vec![guards::stop(UserError::new(message).hint(hint))];
    }
    let text = format!("Your last reply {what}. {request}");
    let message = Message::about(Some(Topic::NonAnswer { cause }), text);
    vec![warning(format!("The model's reply {what}.")), Event::MessageAdded { message }]
}

/// What the reply was, the hint for the user, and the request to the model.
fn wording(cause: NonAnswer) -> (&'static str, &'static str, &'static str) {
    const GO_ON: &str = "Go on with the task, or give your answer if it is done.";
    match cause {
        NonAnswer::Empty => ("was empty", "send another message, or try another model", GO_ON),
        NonAnswer::OnlyThinking => {
            ("held only thinking", "try a lower thinking level, or another model", GO_ON)
        }
        NonAnswer::Cut => (
            "was cut by the output limit",
            "ask for less at a time, lower the thinking level, or raise the model's `maxTokens` in models.yml",
            "Think less, and give the whole answer again in fewer words. Anything long belongs in files, written in pieces.",
        ),
        NonAnswer::CallAsText => (
            "held a tool call written as text",
            "turn on the server's tool calling (`--jinja` for llama.cpp, `--tool-call-parser` for vLLM), or try another model",
            "Nothing was run. Make it as a real tool call. If you meant only to show it, say so and put it in a code block.",
        ),
    }
}

fn cause(state: &State, reply: &Reply, stop: Stop) -> Option<NonAnswer> {
    if reply.is_summary || reply.calls().next().is_some() {
        return None;
    }
    let text = reply.text();
    let has_thought = reply.parts.iter().any(|part| !matches!(part.body, PartBody::Text(_)));
    let is_tool = |name: &str| state.epoch.tools.iter().any(|tool| tool.name == name);
    match stop {
        Stop::Length => Some(NonAnswer::Cut),
        Stop::Done if text.trim().is_empty() && has_thought => Some(NonAnswer::OnlyThinking),
        // A pause with nothing in it would bring the same request again, without end.
        Stop::Done | Stop::Paused if text.trim().is_empty() && !has_thought => {
            Some(NonAnswer::Empty)
        }
        Stop::Done => spells_call(&text, is_tool).then_some(NonAnswer::CallAsText),
        Stop::Paused | Stop::Filtered | Stop::Interrupted => None,
    }
}

/// Whether the text calls a tool in a template's markup, or is nothing but a call in JSON. Markup between backticks is
/// only being talked about.
fn spells_call(text: &str, is_tool: impl Fn(&str) -> bool) -> bool {
    let is_marked_call = |marker: &&str| {
        text.match_indices(marker).any(|(at, _)| {
            let after = &text[at + marker.len()..];
            let start = &after[..after.floor_char_boundary(MAX_BYTES_TO_NAME)];
            let mut words =
                start.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-'));
            words.any(&is_tool) && !ends_in_code(&text[..at])
        })
    };
    let unfenced = text.trim().trim_matches('`').trim_start_matches("json");
    let is_json_call = serde_json::from_str::<Value>(unfenced).is_ok_and(|json| {
        let call = json.get(0).unwrap_or(&json);
        call["name"].as_str().is_some_and(&is_tool)
            && (call.get("arguments").or(call.get("parameters"))).is_some()
    });
    is_json_call || CALL_MARKERS.iter().any(is_marked_call)
}

/// Whether Markdown that stops here is inside a fenced block or a span of code.
fn ends_in_code(text: &str) -> bool {
    let fences = text.lines().filter(|line| line.trim_start().starts_with("```")).count();
    let last_line = text.rsplit('\n').next().unwrap_or_default();
    fences % 2 == 1 || last_line.matches('`').count() % 2 == 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_in_any_templates_markup_is_found_and_one_that_is_quoted_is_not() {
        let spells = |text| spells_call(text, |name| name == "bash");
        for call in [
            "I will.\n\n<function=bash>\n<parameter=command>\nls\n</parameter>\n</function>",
            "<tool_call>\n{\"name\": \"bash\", \"arguments\": {}}\n</tool_call>",
            "<tool_call>bash<arg_key>command</arg_key>",
            "[TOOL_CALLS]bash[ARGS]{}",
            "<|tool_call_begin|>functions.bash:0",
            "<｜DSML｜invoke name=\"bash\">",
            "```sh\nls\n```\n<invoke name=\"bash\">",
            "```json\n{\"name\": \"bash\", \"arguments\": {\"command\": \"ls\"}}\n```",
            "{\"name\": \"bash\", \"parameters\": {}}",
        ] {
            assert!(spells(call), "{call}");
        }
        for answer in [
            "Qwen writes `<function=bash>` there.",
            "Like this:\n```\n<function=bash>\n```",
            "<function=other>",
            "{\"name\": \"bash\", \"version\": 5}",
            "Send {\"name\": \"bash\", \"arguments\": {}} to it.",
        ] {
            assert!(!spells(answer), "{answer}");
        }
    }
}
