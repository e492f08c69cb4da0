//! What people type for a model. No I/O.

use std::collections::BTreeMap;

use omp_engine::{ThinkingLevel, UserError};

use crate::settings::nearest;

const ROLES: [&str; 5] = ["default", "smol", "slow", "plan", "task"];

/// A name with its roles followed and its level taken off.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    /// `None` leaves the choice to omp.
    pub name: Option<String>,
    pub level: Option<ThinkingLevel>,
}

impl Wanted {
    /// A role that is not set stands for `default`. The outermost level wins.
    pub fn parse(typed: Option<&str>, roles: &BTreeMap<String, String>) -> Result<Self, UserError> {
        let (mut text, mut level) = (typed.unwrap_or("@default"), None);
        for _ in 0..roles.len() + 2 {
            let (name, own) = split_level(text.trim());
            level = level.or(own);
            let Some(role) = name.strip_prefix('@').or_else(|| name.strip_prefix("pi/")) else {
                return Ok(Self { name: Some(name.to_owned()), level });
            };
            let set = roles.iter().find(|(name, _)| name.eq_ignore_ascii_case(role));
            text = match (set, role.to_ascii_lowercase().as_str()) {
                (Some((_, target)), _) => target,
                (None, "default") => return Ok(Self { name: None, level }),
                (None, known) if ROLES.contains(&known) => "@default",
                (None, _) => {
                    return Err(UserError::usage(format!("unknown model role `@{role}`")).hint(
                        format!("use one of @{}, or set `modelRoles.{role}`", ROLES.join(", @")),
                    ));
                }
            };
        }
        Err(UserError::new("the roles in `modelRoles` name one another in a circle")
            .hint("give one of them a model, as `provider/id`"))
    }
}

/// Ids have colons too (`qwen3:8b`), so a suffix counts only if it is a level.
fn split_level(text: &str) -> (&str, Option<ThinkingLevel>) {
    let split = text.rsplit_once(':').and_then(|(name, level)| Some((name, level.parse().ok()?)));
    split.map_or((text, None), |(name, level)| (name, Some(level)))
}

/// Every word of the pattern is in the name, whatever the letter case and the punctuation: `opus 5.5` is in
/// `claude-opus-5-5`.
pub fn matches(pattern: &str, name: &str) -> bool {
    let name = normalized(name);
    pattern.split_whitespace().all(|word| name.contains(&normalized(word)))
}

/// As [`matches`], with slips of the hand forgiven.
pub fn resembles(pattern: &str, name: &str) -> bool {
    let name = normalized(name);
    let parts = || name.split('-').filter(|part| part.len() > 3);
    let is_near = |word: &str| word.len() > 3 && nearest(word, parts()).is_some();
    normalized(pattern).split(['-', ' ']).all(|word| name.contains(word) || is_near(word))
}

fn normalized(text: &str) -> String {
    text.to_lowercase().replace(['.', '_', '/', ':'], "-")
}

/// The listed id that `typed` means, when the provider is named. Anything with a version in it is meant as it stands,
/// as `gpt-4` is not `gpt-4.1`.
pub(super) fn listed_id<'a>(typed: &str, ids: &'a [String]) -> Option<&'a String> {
    let find = |is_it: &dyn Fn(&str) -> bool| ids.iter().find(|id| is_it(id));
    find(&|id| id == typed)
        .or_else(|| find(&|id| id.trim_end_matches(":latest").eq_ignore_ascii_case(typed)))
        .or_else(|| find(&|id| !typed.contains(char::is_numeric) && matches(typed, id)))
}

/// Of `provider/id` names in order of preference, the one that `typed` means.
pub(super) fn best<'a>(typed: &str, names: &'a [String]) -> Option<&'a String> {
    let ending = format!("-{}", normalized(typed));
    let is_id = |name: &&String| {
        name.split_once('/').is_some_and(|(_, id)| normalized(id) == normalized(typed))
    };
    let has_version = typed.contains(char::is_numeric);
    (names.iter().find(is_id))
        .or_else(|| names.iter().find(|name| has_version && normalized(name).ends_with(&ending)))
        .or_else(|| names.iter().find(|name| matches(typed, name)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roles_are_followed_and_only_a_level_is_taken_off() {
        let roles = [("default", "a/b:low"), ("slow", "@default:max"), ("x", "@y"), ("y", "@x")]
            .map(|(role, name)| (role.to_owned(), name.to_owned()));
        let parse = |typed| {
            Wanted::parse(typed, &BTreeMap::from(roles.clone()))
                .map(|wanted| format!("{} {:?}", wanted.name.unwrap(), wanted.level))
        };
        assert_eq!(parse(None).unwrap(), "a/b Some(Low)");
        assert_eq!(parse(Some("@smol:off")).unwrap(), "a/b Some(Off)");
        assert_eq!(parse(Some("pi/slow")).unwrap(), "a/b Some(Max)");
        assert_eq!(parse(Some("ollama/qwen3:8b")).unwrap(), "ollama/qwen3:8b None");
        assert!(parse(Some("@x")).unwrap_err().message.contains("circle"));
        assert!(parse(Some("@smoll")).unwrap_err().message.contains("unknown model role"));
        let unset = Wanted::parse(Some("@plan"), &BTreeMap::new());
        assert_eq!(unset, Ok(Wanted { name: None, level: None }));
    }

    #[test]
    fn a_short_name_finds_the_first_match_and_a_version_is_kept() {
        let names =
            ["a/claude-opus-5-5", "a/claude-opus-5", "o/gpt-5-mini", "o/gpt-5"].map(String::from);
        let best = |typed| best(typed, &names).map(String::as_str);
        assert_eq!(best("OPUS"), Some("a/claude-opus-5-5"));
        assert_eq!(best("opus-5"), Some("a/claude-opus-5"));
        assert_eq!(best("gpt-5"), Some("o/gpt-5"));
        assert_eq!(best("opsu"), None);
        assert!(resembles("opsu", &names[0]) && !resembles("opsu", &names[3]));

        let ids = ["gpt-4.1", "qwen3:latest"].map(String::from);
        assert_eq!(listed_id("gpt-4", &ids), None);
        assert_eq!(listed_id("gpt", &ids), Some(&ids[0]));
        assert_eq!(listed_id("Qwen3", &ids), Some(&ids[1]));
    }
}
