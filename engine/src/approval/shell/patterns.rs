//! `bash.patterns`: the user's own rules, applied to every command in a line.
//!
//! A rule that restricts matches generously, whatever the program's folder, the variables before it or the options
//! before its subcommand. One that allows matches only a command as it was written, and not one that also writes a
//! file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::invocation::{Invocation, UNKNOWN};
use super::trace::Trace;
use crate::approval::Policy;

/// The most words of options that are passed over on the way to a subcommand.
const MAX_LEADING_WORDS: usize = 64;

/// One rule of `bash.patterns`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pattern {
    #[serde(rename = "match")]
    pub text: String,
    #[serde(rename = "approval")]
    pub policy: Policy,
    /// It counts wherever it stands in the list, and hides no rule after it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub always: bool,
}

/// The user's rules for shell commands. For each command, the first pattern that matches counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patterns(pub Vec<Pattern>);

impl Pattern {
    fn matches(&self, text: &str) -> bool {
        matches(&self.text, text)
    }

    fn covers(&self, run: &Invocation, trace: &Trace) -> bool {
        if self.policy != Policy::Allow {
            let as_written = Invocation { words: run.words.clone(), ..Invocation::default() };
            let mut texts = plain_spellings(run).chain([as_written.text(), run.text()]);
            return texts.any(|text| self.matches(&text));
        }
        // `sudo apt *` is about `apt`, so it covers the command inside. `find *` says nothing of what `-exec` runs.
        let names_it = self.text.split(' ').skip(1).any(|word| word == run.program());
        let through_wrapper =
            || run.wrapper.is_some_and(|at| self.covers(&trace.invocations[at], trace));
        self.text == "*"
            || (!run.writes_aside()
                && (self.matches(&run.text()) || (names_it && through_wrapper())))
    }

    /// Whether it is about how commands are joined, as `curl * | sh` is, which no single command would match.
    fn spans_commands(&self) -> bool {
        self.policy != Policy::Allow
            && self.text.contains(['|', '&', ';', '>', '<', '$', '\'', '"', '~'])
    }
}

impl Patterns {
    /// These rules with those of `other` that restrict, in such a way that none of them hides one of ours.
    #[must_use]
    pub fn tightened(mut self, other: Self) -> Self {
        let always = !self.0.is_empty();
        let strict = other.0.into_iter().filter(|pattern| pattern.policy != Policy::Allow);
        self.0.extend(strict.map(|pattern| Pattern { always, ..pattern }));
        self
    }

    /// Whether the rule that counts for this one command allows it.
    pub(super) fn allow(&self, run: &Invocation, trace: &Trace) -> bool {
        let first = self.0.iter().find(|pattern| pattern.covers(run, trace));
        first.is_some_and(|pattern| pattern.policy == Policy::Allow)
    }

    /// The policy for the whole line and the reason for it, or none if the rules leave it to the mode.
    /// `source` is what the reason calls the rules.
    pub(super) fn rule_on(
        &self,
        line: &str,
        trace: &Trace,
        source: &str,
    ) -> Option<(Policy, String)> {
        let all = || self.0.iter();
        all().next()?;
        let spanning = all().filter(|pattern| pattern.spans_commands() && pattern.matches(line));
        let mut matched: Vec<_> = spanning.map(|pattern| (pattern, line.to_owned())).collect();
        let mut all_covered = !trace.opaque && !trace.evaluates;
        for run in &trace.invocations {
            let covers = |pattern: &&Pattern| pattern.covers(run, trace);
            // A closing `*` is for the commands that no rule names, which does not take in a mere `cd`.
            let first = all()
                .filter(|pattern| !pattern.always)
                .find(covers)
                .filter(|pattern| !(run.needs_no_rule && pattern.text == "*"));
            all_covered &= first.is_some() || run.needs_no_rule;
            let patterns =
                first.into_iter().chain(all().filter(|pattern| pattern.always).filter(covers));
            matched.extend(patterns.map(|pattern| (pattern, run.text().replace(UNKNOWN, "…"))));
        }
        match matched.into_iter().max_by_key(|(pattern, _)| pattern.policy) {
            Some((pattern, command)) if pattern.policy != Policy::Allow => Some((
                pattern.policy,
                format!("`{command}` matches `{}` in {source}", pattern.text),
            )),
            _ if trace.opaque && all().any(|pattern| pattern.policy != Policy::Allow) => Some((
                Policy::Prompt,
                format!("omp cannot tell all that the line runs, so it cannot apply {source}"),
            )),
            Some(_) if all_covered => {
                Some((Policy::Allow, format!("{source} allows every command in the line")))
            }
            _ => None,
        }
    }
}

/// The command with its program's bare name, and again without each further word of the options that lead it, so that
/// `git -C . tag x` is also `git tag x`. Any option is taken to be one that may have a value.
fn plain_spellings(run: &Invocation) -> impl Iterator<Item = String> {
    let words = run.arguments();
    let is_option = |at: usize| words[at].text.starts_with(['-', '+']);
    let is_value =
        move |at: usize| at > 0 && is_option(at - 1) && !words[at - 1].text.contains('=');
    let starts = (1..words.len()).take_while(move |at| is_option(at - 1) || is_value(at - 1));
    [0].into_iter().chain(starts.take(MAX_LEADING_WORDS)).map(move |start| {
        let rest = words[start..].iter().map(|word| word.text.as_str());
        [run.program()].into_iter().chain(rest).collect::<Vec<_>>().join(" ")
    })
}

/// Whether the pattern covers all of `text`. `git *` also matches `git` alone.
pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (collapsed(pattern), collapsed(text));
    wildcard(&pattern, &text)
        || pattern.strip_suffix(" *").is_some_and(|head| wildcard(head, &text))
}

fn collapsed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether the pattern, in which `*` is the only wildcard, covers the whole text.
fn wildcard(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    parts
        .try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))
        .is_some_and(|rest| rest.ends_with(last))
}
