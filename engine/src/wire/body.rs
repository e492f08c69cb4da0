//! What the bodies of all protocols have in common.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use super::{CacheRetention, Request};
use crate::Image;
use crate::history::{CallName, Item, Part};

pub(super) const PROMPT_FIELDS: [&str; 7] =
    ["system", "instructions", "systemInstruction", "tools", "messages", "input", "contents"];
const UNSEEN_IMAGE: &str = "[An image is left out: this model cannot see images.]";
/// What stands between a tool's result and the user's words that go inside it.
pub(super) const BEFORE_USER_TEXT: &str = "\n\n[The result ends here. The user then says:]\n";
const OUR_ID_PREFIX: &str = "omp_";
/// About what the options and the usual tools take.
const FIXED_BYTES: usize = 16 << 10;

/// A text and its images, as far as the model can take them in.
pub(super) struct Content<'a> {
    pub text: Cow<'a, str>,
    pub images: &'a [&'a Image],
}

/// Anthropic's mark for the end of a prefix that is worth caching.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct CacheMarker {
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<&'static str>,
}

impl Request<'_> {
    /// One object: the few `options`, less those that are `null`, and then the fields of `prompt`.
    pub(super) fn body(&self, options: Value, prompt: impl Serialize) -> Vec<u8> {
        #[derive(Serialize)]
        struct Body<P> {
            #[serde(flatten)]
            options: Map<String, Value>,
            #[serde(flatten)]
            prompt: P,
        }
        let mut merged = Map::new();
        merge(&mut merged, options.as_object().into_iter().flatten());
        let extra = self.model.compat.extra_body.iter();
        merge(&mut merged, extra.filter(|(name, _)| !PROMPT_FIELDS.contains(&name.as_str())));
        let mut body = Vec::with_capacity(self.room());
        serde_json::to_writer(&mut body, &Body { options: merged, prompt })
            .expect("every key is a string");
        body
    }

    /// Mostly enough for the body, which would otherwise be copied each time that it doubles.
    fn room(&self) -> usize {
        let texts = self.history.iter().map(|item| match item {
            Item::User { text, .. } => text.len(),
            Item::Assistant(parts) => parts.iter().map(Part::bytes).sum(),
            Item::Results(results) => results.iter().map(|result| result.text.len()).sum(),
        });
        self.system.len() + texts.sum::<usize>() * 5 / 4 + FIXED_BYTES
    }

    pub(super) fn content<'a>(&self, text: &'a str, images: &'a [&'a Image]) -> Content<'a> {
        if self.model.vision || images.is_empty() {
            return Content { text: text.into(), images };
        }
        Content { text: format!("{text}\n{UNSEEN_IMAGE}").into(), images: &[] }
    }

    /// Joins neighbouring turns of one role, for a server that needs the roles to alternate. `open` gives a turn's role
    /// and its parts.
    pub(super) fn alternate_roles<T, P>(
        &self,
        turns: &mut Vec<T>,
        open: fn(&mut T) -> (&str, &mut Vec<P>),
    ) {
        if self.model.compat.requires_alternating_roles {
            turns.dedup_by(|next, turn| {
                let ((next_role, more), (role, parts)) = (open(next), open(turn));
                if next_role == role {
                    parts.append(more);
                }
                next_role == role
            });
        }
    }

    pub(super) fn cache_marker(&self) -> Option<CacheMarker> {
        match self.model.compat.cache_retention {
            CacheRetention::None => None,
            CacheRetention::Short => Some(CacheMarker { ttl: None }),
            CacheRetention::Long => Some(CacheMarker { ttl: Some("1h") }),
        }
    }

    /// The items that end this request and the one before it. A marker finds a cached prefix only a few blocks back,
    /// so one at the end alone would miss after a wide batch of calls.
    pub(super) fn cache_points(&self) -> [Option<usize>; 2] {
        let last_reply = self.history.iter().rposition(|item| matches!(item, Item::Assistant(_)));
        [last_reply.and_then(|at| at.checked_sub(1)), self.history.len().checked_sub(1)]
    }

    pub(super) fn prompt_cache_key(&self) -> Option<&str> {
        let compat = &self.model.compat;
        (compat.supports_prompt_cache_key && compat.cache_retention != CacheRetention::None)
            .then(|| &self.cache_key[..self.cache_key.floor_char_boundary(64)])
    }

    pub(super) fn routing(&self) -> Option<&Map<String, Value>> {
        Some(&self.model.compat.open_router_routing).filter(|routing| !routing.is_empty())
    }
}

impl Part<'_> {
    fn bytes(&self) -> usize {
        match self {
            Self::Text { text, .. } | Self::Thinking { text, .. } => text.len(),
            Self::RedactedThinking { signature } => signature.len(),
            Self::Call { arguments, .. } => arguments.len(),
        }
    }
}

impl<'a> CallName<'a> {
    /// The provider's id if it is `allowed` and cannot be mistaken for one of ours.
    pub(super) fn or_ours(self, allowed: impl Fn(&str) -> bool) -> Cow<'a, str> {
        match self.theirs.filter(|id| allowed(id) && !id.starts_with(OUR_ID_PREFIX)) {
            Some(id) => id.into(),
            None => format!("{OUR_ID_PREFIX}{}", self.ours).into(),
        }
    }

    /// At most 64 letters, digits, `_` and `-`.
    pub(super) fn plain(self) -> Cow<'a, str> {
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
        self.or_ours(|id| id.len() <= 64 && id.bytes().all(allowed))
    }
}

/// A JSON merge patch (RFC 7396).
fn merge<'a>(into: &mut Map<String, Value>, patch: impl Iterator<Item = (&'a String, &'a Value)>) {
    for (name, value) in patch {
        match value {
            Value::Null => drop(into.shift_remove(name)),
            Value::Object(fields) => {
                let slot = into.entry(name).or_insert(Value::Null);
                let mut merged = slot.as_object().cloned().unwrap_or_default();
                merge(&mut merged, fields.iter());
                *slot = merged.into();
            }
            _ => drop(into.insert(name.clone(), value.clone())),
        }
    }
}
