//! Reading and writing JSON without copying its strings.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Image, Usage};

/// A string that is borrowed unless it has escapes. In an `Option`, a bare `Cow` would always be copied.
///
/// A struct of these needs `#[serde(borrow)]` on one field only, which ties its lifetime to the input.
#[derive(Deserialize)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl<'a> Text<'a> {
    /// The string in `raw`, or `None` if it is of another type.
    pub fn from_raw(raw: &'a RawValue) -> Option<Self> {
        serde_json::from_str(raw.get()).ok()
    }
}

/// A field's text, or an empty one. Servers say "nothing" with an absent field, `null` or `""` alike.
pub(super) fn text<'a>(field: &'a Option<Text>) -> &'a str {
    field.as_ref().map_or("", |text| &text.0)
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// JSON text, written as it is.
pub(super) struct Verbatim<'a>(pub &'a str);

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serde_json::from_str::<&RawValue>(self.0) {
            Ok(raw) => raw.serialize(serializer),
            Err(_) => serde_json::Map::new().serialize(serializer),
        }
    }
}

/// An image, written as a `data:` URL.
pub(super) struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("data:{};base64,{}", self.0.mime, self.0.base64))
    }
}

/// The usage in OpenAI's form, where the count of the `prompt` includes what was cached.
pub(super) fn openai_usage(counts: &Value, prompt: &str, output: &str) -> Usage {
    let details = &counts[format!("{prompt}_details")];
    let cached =
        [&details["cached_tokens"], &counts["prompt_cache_hit_tokens"], &counts["cached_tokens"]];
    let cache_read = cached.into_iter().map(count).max().unwrap_or_default();
    let cache_write = count(&details["cache_write_tokens"]);
    let input = count(&counts[prompt]).saturating_sub(cache_read).saturating_sub(cache_write);
    // With the user's own key for the provider behind it, OpenRouter's `cost` is only its fee.
    let upstream = counts["cost_details"]["upstream_inference_cost"].as_f64();
    let upstream = if counts["is_byok"] == true { upstream } else { Some(0.0) };
    let charged = counts["cost"].as_f64().zip(upstream).map(|(own, upstream)| own + upstream);
    Usage { input, output: count(&counts[output]), cache_read, cache_write, charged }
}
