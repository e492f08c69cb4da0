//! Calls, from fragments whose index and id servers fill in as they please.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Signature;
use crate::Failure;
use crate::wire::json::{Text, text};
use crate::wire::reply_builder::ReplyBuilder;

/// What one event says of one call.
#[derive(Deserialize)]
pub(super) struct Fragment<'a> {
    index: Option<i64>,
    #[serde(borrow)]
    id: Option<Text<'a>>,
    function: Option<Function<'a>>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    /// A piece of JSON text, or the whole object.
    arguments: Option<&'a RawValue>,
}

/// The calls of a reply, as far as they have come.
#[derive(Default)]
pub(super) struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    index: Option<i64>,
    id: String,
    /// A part cannot start before its name has come.
    part: Option<u32>,
    arguments: String,
    extra_content: Option<Value>,
}

impl Calls {
    pub fn add(&mut self, fragment: Fragment, reply: &mut ReplyBuilder) -> Result<(), Failure> {
        let function = fragment.function.unwrap_or_default();
        let (id, name) = (text(&fragment.id), text(&function.name));
        let arguments = function.arguments.map_or(Cow::Borrowed(""), |raw| {
            Text::from_raw(raw).map_or(raw.get().into(), |text| text.0)
        });
        let position = self.continued(fragment.index, id, name, &arguments).unwrap_or_else(|| {
            reply.size += 1;
            self.0.push(Call { index: fragment.index, ..Call::default() });
            self.0.len() - 1
        });
        let call = &mut self.0[position];
        if call.id.is_empty() {
            reply.size += id.len();
            call.id.push_str(id);
        }
        if let Some(extra) = fragment.extra_content {
            reply.size += extra.to_string().len();
            call.extra_content = Some(extra);
        }
        // Some servers end a call with all of its arguments once more.
        if name.is_empty() && arguments == call.arguments && is_whole(&arguments) {
            return reply.check_limits_with(self.0.len());
        }
        call.arguments.push_str(&arguments);
        match call.part {
            Some(part) => reply.extend(part, &arguments),
            None if name.is_empty() => reply.size += arguments.len(),
            None => _ = call.start(name, reply),
        }
        reply.check_limits_with(self.0.len())
    }

    /// The call that a fragment belongs to, unless it opens a new one.
    fn continued(
        &self,
        index: Option<i64>,
        id: &str,
        name: &str,
        arguments: &str,
    ) -> Option<usize> {
        let at_index = |call: &Call| index.is_none() || call.index == index;
        let by_id =
            self.0.iter().rposition(|call| at_index(call) && !id.is_empty() && call.id == id);
        let position = by_id.or_else(|| self.0.iter().rposition(at_index))?;
        let call = &self.0[position];
        let other_id = !id.is_empty() && !call.id.is_empty() && call.id != id;
        let starts_again = || arguments.starts_with('{') && is_whole(&call.arguments);
        let opens = !name.is_empty() && call.part.is_some() && (other_id || starts_again());
        (!opens).then_some(position)
    }

    /// Ends every call. The first call takes `reasoning_details` with it.
    pub fn end(&mut self, reasoning_details: &mut Vec<Value>, reply: &mut ReplyBuilder) {
        for mut call in
            self.0.drain(..).filter(|call| call.part.is_some() || !call.arguments.is_empty())
        {
            let part = call.part.unwrap_or_else(|| call.start("", reply));
            let reasoning_details = std::mem::take(reasoning_details);
            let signature = Signature {
                reasoning_details,
                extra_content: call.extra_content,
                ..Signature::default()
            };
            reply.end(part, signature.stored());
        }
    }
}

fn is_whole(arguments: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

impl Call {
    fn start(&mut self, name: &str, reply: &mut ReplyBuilder) -> u32 {
        let part = *self.part.insert(reply.start_call(&self.id, name));
        reply.extend(part, &self.arguments);
        part
    }
}
