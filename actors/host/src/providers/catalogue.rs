//! Windows, limits and prices of the built-in providers' models: a trimmed copy of models.dev.
//!
//! The file is JSON lines: its [`Origin`], then a model a line, each provider's newest first. A look-up picks lines by
//! how they start, and parses no others.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use omp_engine::{Api, ThinkingLevel};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::settings::{file, merge};

const BUNDLED: &str = include_str!("catalogue.jsonl");

/// The catalogue's text, of which a line is parsed only when it is needed.
pub struct Catalogue(Cow<'static, str>);

/// The catalogue's first line: where it came from, and when.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    pub source: String,
    /// The day of the download, as `2026-10-28`.
    pub date: String,
}

/// One model's line in the catalogue.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Entry {
    pub provider: String,
    pub id: String,
    /// The levels of effort that the model takes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<ThinkingLevel>,
    /// Thinking has a switch, apart from any levels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub switch: bool,
    /// The provider no longer lists it, so it is not offered. Clouds serve it for longer, and imported sessions used it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
    /// The model's limits and prices, written as in `models.yml`.
    #[serde(flatten)]
    pub traits: Value,
}

impl Catalogue {
    /// The refreshed copy, unless it is older than this program's or damaged: it is only a cache.
    pub fn open(home: &Path) -> Self {
        let bundled = Self(BUNDLED.into());
        let refreshed = file::read(&path(home)).ok().flatten().map(|text| Self(text.into()));
        refreshed.filter(|copy| copy.origin().date >= bundled.origin().date).unwrap_or(bundled)
    }

    pub fn origin(&self) -> Origin {
        serde_json::from_str(self.0.lines().next().unwrap_or_default()).unwrap_or_default()
    }

    /// The ids of the models that a provider still lists.
    pub(super) fn ids(&self, provider: &str) -> Vec<String> {
        self.entries(provider).filter(|entry| !entry.retired).map(|entry| entry.id).collect()
    }

    pub(super) fn entries(&self, provider: &str) -> impl Iterator<Item = Entry> {
        self.starting(format!(r#"{{"provider":{},"#, json!(provider)))
    }

    /// For a model that is newer than the catalogue, the entry of its nearest relative. That is without the prices,
    /// which cannot be guessed.
    pub(super) fn relative(&self, provider: &str, id: &str) -> Option<Entry> {
        let wanted = Lineage::of(id)?;
        let relatives = self.entries(provider).filter(|entry| !entry.retired).filter_map(|entry| {
            let own = Lineage::of(&entry.id).filter(|own| own.family == wanted.family)?;
            Some(((own.major, own.variant == wanted.variant, own.minor), entry))
        });
        let ((major, ..), mut entry) = relatives.max_by_key(|(nearness, _)| *nearness)?;
        entry.traits.as_object_mut()?.remove("cost");
        (wanted.major >= major).then_some(entry)
    }

    pub(super) fn get(&self, provider: &str, id: &str) -> Option<Entry> {
        self.starting(format!(r#"{{"provider":{},"id":{},"#, json!(provider), json!(id))).next()
    }

    fn starting(&self, start: String) -> impl Iterator<Item = Entry> {
        let lines = self.0.lines().filter(move |line| line.starts_with(&start));
        lines.filter_map(|line| serde_json::from_str(line).ok())
    }
}

impl Entry {
    /// Lays the entry over what is known of its model so far, which is written as in `models.yml`.
    pub fn add_to(mut self, traits: &mut Value, api: Api) {
        merge(traits, self.traits);
        if traits["reasoning"] == false {
            return;
        }
        // OpenAI's own format has no switch.
        let mut has_switch = self.switch && traits["compat"]["thinkingFormat"].is_string();
        if api == Api::AnthropicMessages {
            // Claude's levels are its family's, since an effort is only part of how its thinking is set.
            if let Ok(levels) = Vec::deserialize(&traits["thinking"]["levels"]) {
                self.levels = levels;
            } else if self.levels.is_empty() {
                return;
            } else if traits["thinking"]["mode"].is_null() {
                traits["thinking"]["mode"] = "anthropic-budget-effort".into();
            }
            has_switch = self.switch;
        } else if self.levels.is_empty() {
            traits["compat"]["supportsReasoningEffort"] = false.into();
            return;
        }
        if has_switch {
            self.levels.insert(0, ThinkingLevel::Off);
            self.levels.dedup();
        }
        traits["thinking"]["levels"] = json!(self.levels);
    }
}

/// An id in its parts: `gpt-6.1-sol` is version 6.1 of the family `gpt-`, in the variant `sol`.
struct Lineage {
    family: String,
    major: u8,
    minor: u8,
    variant: String,
}

impl Lineage {
    fn of(id: &str) -> Option<Self> {
        let id = id.to_ascii_lowercase();
        let (family, rest) = id.split_at(id.find(|c: char| c.is_ascii_digit())?);
        // A size or a date is no version.
        let mut numbers = rest.split(['.', '-', 'p', ':']).map_while(|part| part.parse().ok());
        let variant = rest.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        Some(Self {
            family: family.to_owned(),
            major: numbers.next()?,
            minor: numbers.next().unwrap_or(0),
            variant: variant.to_owned(),
        })
    }
}

pub(super) fn path(home: &Path) -> PathBuf {
    home.join("catalogue.jsonl")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::builtin::{BUILTIN, FREE_MODELS, Kind};

    #[test]
    fn the_bundled_catalogue_is_whole_and_has_each_default_model() {
        let catalogue = Catalogue(BUNDLED.into());
        assert!(catalogue.origin().source.contains("models.dev"));
        assert_eq!(catalogue.starting(String::new()).count(), BUNDLED.lines().count() - 1);
        for builtin in BUILTIN {
            if let Kind::Hosted { default_model, .. } = builtin.kind {
                assert!(
                    catalogue.ids(builtin.id).contains(&default_model.into()),
                    "{default_model}"
                );
            }
        }
        for (provider, ids) in FREE_MODELS {
            assert!(ids.iter().all(|id| catalogue.get(provider, id).is_some()), "{ids:?}");
        }
        for (provider, id) in crate::providers::builtin::SMALL_MODELS {
            assert!(catalogue.get(provider, id).is_some(), "{id}");
        }
    }
}
