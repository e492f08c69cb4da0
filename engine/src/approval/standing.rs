//! What the answers `session` and `always` allow from then on.
//!
//! A rule is kept as the very text that the user was shown, such as `bash "cargo test *", "git status *"`. Scopes are
//! compared whole: a `*` in one is the tool's way of saying what it left out, so no rule reaches further than its tool
//! meant it to. Only for the single commands of a shell line is a scope also a pattern, which the user may have written.

use std::fmt;

use super::shell::{self, SimpleCommand};
use super::{Mode, Source, ToolApprovalDecision};
use crate::UserError;

/// A rule that allows some calls of one tool from now on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub tool: String,
    pub scopes: Vec<String>,
}

impl Standing {
    /// The rule that would answer a question about this call from now on. A warning and a `prompt` policy have none, as
    /// they mean "ask each time".
    ///
    /// A loss has a scope of its own, so `git push *` does not take in a forced push. Where the mode would have asked
    /// too, the rule needs both.
    pub fn offered(
        tool: &str,
        decision: &ToolApprovalDecision,
        source: Source,
        mode: Mode,
    ) -> Option<Self> {
        let mut scopes = match source {
            Source::Tool | Source::User => return None,
            Source::Loss if decision.tier <= mode.limit() => Vec::new(),
            // The loss's scope alone would let in any call that has the same loss.
            Source::Loss if decision.scopes.is_empty() => return None,
            Source::Loss | Source::Mode => decision.scopes.clone(),
        };
        scopes.extend(decision.losses.iter().map(|loss| loss.scope.clone()));
        Some(Self { tool: tool.into(), scopes })
    }

    fn parse(text: &str) -> Option<Self> {
        let (tool, scopes) = text.split_once(' ').unwrap_or((text, ""));
        Some(Self { tool: tool.into(), scopes: serde_json::from_str(&format!("[{scopes}]")).ok()? })
    }

    /// Reads what the user has made of the `offered` rule. It must be a rule for the same tool.
    pub fn edited(offered: &str, text: &str) -> Result<Self, UserError> {
        let tool = Self::parse(offered).map(|rule| rule.tool);
        let is_valid = |rule: &Self| Some(&rule.tool) == tool.as_ref() && !rule.scopes.is_empty();
        Self::parse(text.trim()).filter(is_valid).ok_or_else(|| {
            UserError::usage("that is not a rule for this tool").hint(
                r#"write the tool and its quoted patterns, as in: bash "cargo test *", "make *""#,
            )
        })
    }

    /// Whether `rules` allow a shell line: each of its `commands` by a pattern, and each of its losses by name. A
    /// command that only reads needs no pattern.
    pub fn covers_commands(
        rules: &[String],
        tool: &str,
        decision: &ToolApprovalDecision,
        commands: &[SimpleCommand],
    ) -> bool {
        let own = rules.iter().filter_map(|text| Self::parse(text)).filter(|it| it.tool == tool);
        let scopes: Vec<_> = own.flat_map(|rule| rule.scopes).collect();
        let is_matched =
            |it: &SimpleCommand| scopes.iter().any(|scope| shell::matches(scope, &it.text));
        commands.iter().any(is_matched)
            && commands.iter().all(|command| command.only_reads || is_matched(command))
            && decision.losses.iter().all(|loss| scopes.contains(&loss.scope))
    }

    /// Whether `rules`, taken together, allow all that this one would.
    pub fn follows_from<'a>(&self, rules: impl IntoIterator<Item = &'a String>) -> bool {
        let rules: Vec<_> = rules
            .into_iter()
            .filter_map(|text| Self::parse(text))
            .filter(|rule| rule.tool == self.tool)
            .collect();
        if self.scopes.is_empty() {
            return rules.iter().any(|rule| rule.scopes.is_empty());
        }
        self.scopes.iter().all(|scope| rules.iter().any(|rule| rule.scopes.contains(scope)))
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.tool)?;
        for (index, scope) in self.scopes.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(out, "{comma} {}", serde_json::Value::from(scope.as_str()))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(tool: &str, scopes: &[&str]) -> Standing {
        Standing { tool: tool.into(), scopes: scopes.iter().map(|&scope| scope.into()).collect() }
    }

    #[test]
    fn rules_add_up_and_reach_no_further_than_they_say() {
        let given = [rule("bash", &["ls *", "echo \"a\", \"b\"\n"]), rule("bash", &["wc *"])];
        let given = [given[0].to_string(), given[1].to_string(), "eval".into()];
        assert_eq!(given[1], r#"bash "wc *""#);
        assert!(rule("bash", &["wc *", "ls *"]).follows_from(&given));
        assert!(rule("bash", &["echo \"a\", \"b\"\n"]).follows_from(&given));
        assert!(rule("eval", &[]).follows_from(&given));
        for further in [rule("bash", &["ls *", "b"]), rule("bash", &[]), rule("eval", &["ls *"])] {
            assert!(!further.follows_from(&given), "{further}");
        }
    }
}
