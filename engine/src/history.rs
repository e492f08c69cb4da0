//! The conversation as a model may be sent it, in no provider's form yet.
//!
//! Invariants: whatever was cut off, the result is valid (each call has its result, straight after its reply; no reply
//! is empty; all arguments are JSON). Within an epoch it only grows at its end.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt::Write;

use crate::state::{Block, Call, CallStatus, PartBody, Reply, ReplyStatus};
use crate::{Api, CallId, Caller, Image, Message, Outcome, Seq, State, arguments};

/// What stands for a reply that never came, where two messages of the user's may not follow one another.
const NO_REPLY: &str = "[No reply was given.]";

/// One message of a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Item<'a> {
    User {
        text: Cow<'a, str>,
        images: Vec<&'a Image>,
    },
    Assistant(Vec<Part<'a>>),
    /// One for each call of the item before, in the same order.
    Results(Vec<ToolResult<'a>>),
}

/// One part of a reply. A signature is present only if the model in use made it, in this epoch.
#[derive(Clone, Debug, PartialEq)]
pub enum Part<'a> {
    Text { text: &'a str, signature: Option<&'a str> },
    Thinking { text: &'a str, signature: Option<&'a str> },
    RedactedThinking { signature: &'a str },
    Call { id: CallName<'a>, name: &'a str, arguments: Cow<'a, str>, signature: Option<&'a str> },
}

/// What the model is sent of a finished call.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult<'a> {
    pub id: CallName<'a>,
    pub name: &'a str,
    /// The call's output, which is never empty when the call failed.
    pub text: &'a str,
    pub images: Vec<&'a Image>,
    pub failed: bool,
}

/// What a codec can call a call: the provider's id if its protocol allows that one, else one made from ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallName<'a> {
    pub ours: CallId,
    /// The provider's id, unless it was empty or an earlier call had it.
    pub theirs: Option<&'a str>,
}

/// The whole history that the next request holds.
pub fn of(state: &State) -> Vec<Item<'_>> {
    as_sent(state, Seq::MAX)
}

/// What a request holds of the entries before `limit`.
pub fn as_sent(state: &State, limit: Seq) -> Vec<Item<'_>> {
    let joins_users = state.model.as_ref().is_some_and(|model| model.api == Api::OpenAiCompletions);
    build(state, limit, joins_users)
}

/// The part of the history that the entries before `limit` make. It has no stand-ins for replies, so that a change of
/// model leaves a compaction's transcript as it is.
pub fn before(state: &State, limit: Seq) -> Vec<Item<'_>> {
    build(state, limit, false)
}

fn build(state: &State, limit: Seq, joins_users: bool) -> Vec<Item<'_>> {
    let mut history = History {
        state,
        items: Vec::new(),
        provider_ids: HashSet::new(),
        user_calls: Vec::new(),
        lacks_reply: false,
    };
    history.items.extend(
        state.summary.as_deref().map(|text| Item::User { text: text.into(), images: Vec::new() }),
    );
    for entry in state.entries_before(limit) {
        match &entry.block {
            Block::Message(message) if message.is_empty() => {}
            Block::Message(message) => {
                history.add_user_calls_finished_before(entry.seq);
                history.add_user(user_item(message));
            }
            Block::Reply(reply) if reply.is_summary => {}
            Block::Reply(reply) => {
                history.add_user_calls_finished_before(entry.seq);
                history.add_reply(entry.seq, reply);
                history.lacks_reply = joins_users && history.ends_with_user();
            }
            Block::Call(call) if call.caller == (Caller::User { shared: true }) => {
                history.user_calls.push(call)
            }
            Block::Call(_)
            | Block::Notice { .. }
            | Block::CutShort(_)
            | Block::Receipt(_)
            | Block::Compacted { .. } => {}
        }
    }
    history.add_user_calls_finished_before(Seq::MAX);
    history.items
}

struct History<'a> {
    state: &'a State,
    items: Vec<Item<'a>>,
    provider_ids: HashSet<&'a str>,
    /// The user's shared calls, which join where they finished and not where they began: a request may have gone in
    /// between.
    user_calls: Vec<&'a Call>,
    /// A request ended with the last item, its reply left nothing, and the protocol needs a stand-in for that.
    lacks_reply: bool,
}

impl<'a> History<'a> {
    /// Adds a message of the user's. Chat Completions joins it to one that comes straight before it, which must not
    /// happen to a message that has already been sent.
    fn add_user(&mut self, item: Item<'a>) {
        if std::mem::take(&mut self.lacks_reply) {
            self.items.push(Item::Assistant(vec![Part::Text { text: NO_REPLY, signature: None }]));
        }
        self.items.push(item);
    }

    /// Whether the last message is in the user's role, as the images of results may have to be.
    fn ends_with_user(&self) -> bool {
        match self.items.last() {
            Some(Item::User { .. }) => true,
            Some(Item::Results(results)) => results.iter().any(|result| !result.images.is_empty()),
            Some(Item::Assistant(_)) | None => false,
        }
    }

    fn add_user_calls_finished_before(&mut self, limit: Seq) {
        let finished = |call: &mut &Call| matches!(call.status, CallStatus::Finished { seq, .. } if seq < limit);
        for call in self.user_calls.extract_if(.., finished).collect::<Vec<_>>() {
            let Call { name, arguments, output, .. } = call;
            let text =
                format!("I ran the `{name}` tool myself with {arguments}. Its output:\n{output}");
            self.add_user(Item::User { text: text.into(), images: call.images().collect() });
        }
    }

    fn add_reply(&mut self, seq: Seq, reply: &'a Reply) {
        let ReplyStatus::Ended(stop) = reply.status else { return };
        let epoch = &self.state.epoch;
        let with_reasoning = seq > epoch.seq && !epoch.reasoning_refused;
        let (mut parts, mut results) = (Vec::new(), Vec::new());
        for part in &reply.parts {
            let signature = part.signature.as_deref().filter(|_| with_reasoning);
            parts.extend(match &part.body {
                PartBody::Text(text) => {
                    (!text.trim().is_empty()).then_some(Part::Text { text, signature })
                }
                PartBody::Thinking(text) => {
                    (with_reasoning && part.ended).then_some(Part::Thinking { text, signature })
                }
                PartBody::RedactedThinking => {
                    signature.map(|signature| Part::RedactedThinking { signature })
                }
                PartBody::Call(id) => {
                    self.state.call(*id).filter(|_| stop.runs_calls()).map(|call| {
                        let id = self.name_call(*id, call);
                        results.push(result(id, call, self.state.sent_output(id.ours, call)));
                        Part::Call {
                            id,
                            name: sendable_name(call),
                            arguments: arguments::sendable(call.callers_arguments()),
                            signature,
                        }
                    })
                }
            });
        }
        // Providers refuse reasoning that nothing followed.
        while parts
            .pop_if(|part| matches!(part, Part::Thinking { .. } | Part::RedactedThinking { .. }))
            .is_some()
        {}
        if !parts.is_empty() {
            self.items.push(Item::Assistant(parts));
        }
        if !results.is_empty() {
            self.items.push(Item::Results(results));
        }
    }

    fn name_call(&mut self, ours: CallId, call: &'a Call) -> CallName<'a> {
        let theirs = Some(call.provider_id.as_str())
            .filter(|id| !id.is_empty() && self.provider_ids.insert(id));
        CallName { ours, theirs }
    }
}

/// Whether every provider takes this as the name of a tool.
pub fn is_tool_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(allowed)
}

/// The call's name, or a stand-in: a model can make up a name that its own provider then refuses.
fn sendable_name(call: &Call) -> &str {
    let name = call.called_as.as_ref().unwrap_or(&call.name);
    if is_tool_name(name) { name } else { "unknown_tool" }
}

fn user_item(message: &Message) -> Item<'_> {
    let mut text = Cow::Borrowed(message.text.as_str());
    for attachment in &message.attachments {
        let _ = write!(
            text.to_mut(),
            "\n\n<file path={:?}>\n{}\n</file>",
            attachment.path,
            attachment.text
        );
    }
    Item::User { text, images: message.images.iter().collect() }
}

fn result<'a>(id: CallName<'a>, call: &'a Call, output: &'a str) -> ToolResult<'a> {
    let failed = call.outcome() != Some(Outcome::Succeeded);
    let text = if failed && output.trim().is_empty() {
        "The call failed, with no output."
    } else {
        output
    };
    ToolResult { id, name: sendable_name(call), text, images: call.images().collect(), failed }
}
