//! How each family of models is asked to think, whoever serves it.

use omp_engine::Api;
use serde_json::Value;

/// Parts of an id, with `.` written as `-`, and what a model with any of them is like, as in `models.yml`.
type Family = (&'static [&'static str], &'static str);

/// In each table the first match wins, so the last rows stand for models that are newer than the table.
const MESSAGES: &[Family] = &[
    (&["claude-3-5", "claude-3-opus", "claude-3-haiku"], r#"{"input": ["image"]}"#),
    (
        &["claude-opus-4-5"],
        r#"{"reasoning": true, "input": ["image"],
            "thinking": {"mode": "anthropic-budget-effort", "levels": ["off", "low", "medium", "high"]}}"#,
    ),
    (
        &["claude-opus-4-6"],
        r#"{"reasoning": true, "input": ["image"],
            "thinking": {"mode": "anthropic-adaptive", "levels": ["off", "low", "medium", "high", "max"]}}"#,
    ),
    (
        &["claude-sonnet-4-6"],
        r#"{"reasoning": true, "input": ["image"],
            "thinking": {"mode": "anthropic-adaptive", "levels": ["off", "low", "medium", "high"]}}"#,
    ),
    (
        &["claude-opus-4-7", "claude-opus-4-8"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsThinkingDisplay": true},
            "thinking": {"mode": "anthropic-adaptive", "levels": ["off", "low", "medium", "high", "xhigh", "max"]}}"#,
    ),
    (
        &["claude-3-7", "claude-haiku-4", "claude-sonnet-4", "claude-opus-4"],
        r#"{"reasoning": true, "input": ["image"],
            "thinking": {"mode": "budget", "levels": ["off", "minimal", "low", "medium", "high", "xhigh"]}}"#,
    ),
    // From generation 5 on, some refuse to stop thinking, so `off` becomes `low`.
    (
        &["claude-"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsThinkingDisplay": true},
            "thinking": {"mode": "anthropic-adaptive", "levels": ["low", "medium", "high", "xhigh", "max"]}}"#,
    ),
];

const GEMINI: &[Family] = &[
    (
        &["gemini-2-5-pro"],
        r#"{"reasoning": true, "input": ["image"],
            "compat": {"supportsFunctionPartId": false, "requiresSkipThoughtSignature": false},
            "thinking": {"mode": "budget", "levels": ["minimal", "low", "medium", "high", "xhigh"]}}"#,
    ),
    (
        &["gemini-2-5"],
        r#"{"reasoning": true, "input": ["image"],
            "compat": {"supportsFunctionPartId": false, "requiresSkipThoughtSignature": false},
            "thinking": {"mode": "budget", "levels": ["off", "minimal", "low", "medium", "high", "xhigh"],
                "budgets": {"xhigh": 24576}}}"#,
    ),
    (
        &["gemini-1", "gemini-2", "gemma"],
        r#"{"compat": {"supportsFunctionPartId": false, "requiresSkipThoughtSignature": false}}"#,
    ),
    (
        &["gemini-"],
        r#"{"reasoning": true, "input": ["image"], "thinking": {"levels": ["low", "high"]}}"#,
    ),
];

const OPENAI: &[Family] = &[
    (&["claude-"], r#"{"input": ["image"], "compat": {"cacheControlFormat": "anthropic"}}"#),
    (&["gpt-4o", "gpt-4-1"], r#"{"input": ["image"]}"#),
    (&["gpt-oss"], r#"{"reasoning": true}"#),
    (&["gpt-5-chat"], "{}"),
    (
        &["gpt-5-6", "gpt-6"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsGrammarTools": true},
            "thinking": {"levels": ["low", "medium", "high", "xhigh", "max"]}}"#,
    ),
    (
        &["gpt-5-2", "gpt-5-3", "gpt-5-4", "gpt-5-5"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsGrammarTools": true},
            "thinking": {"levels": ["low", "medium", "high", "xhigh"]}}"#,
    ),
    (
        &["gpt-5-1"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsGrammarTools": true}}"#,
    ),
    (
        &["gpt-5"],
        r#"{"reasoning": true, "input": ["image"], "compat": {"supportsGrammarTools": true},
            "thinking": {"levels": ["minimal", "low", "medium", "high"]}}"#,
    ),
];

/// What the family of this model is like, written as in `models.yml`.
pub(super) fn traits(api: Api, id: &str) -> Option<Value> {
    let table = match api {
        Api::AnthropicMessages => MESSAGES,
        Api::Gemini => GEMINI,
        Api::OpenAiCompletions | Api::OpenAiResponses => OPENAI,
    };
    let id = id.to_ascii_lowercase().replace('.', "-");
    let (_, traits) = table.iter().find(|(parts, _)| parts.iter().any(|part| id.contains(part)))?;
    serde_json::from_str(traits).ok()
}

#[cfg(test)]
mod tests {
    use super::super::builtin::BUILTIN;
    use super::super::models_file::checked_provider;
    use super::*;

    #[test]
    fn the_tables_are_valid_as_models_yml() {
        let models = [MESSAGES, GEMINI, OPENAI]
            .concat()
            .into_iter()
            .map(|(_, traits)| format!(r#"{{"modelOverrides": {{"any": {traits}}}}}"#));
        let servers = BUILTIN.iter().map(|builtin| format!(r#"{{"compat": {}}}"#, builtin.compat));
        for entry in models.chain(servers) {
            let mut warnings = Vec::new();
            let checked =
                checked_provider(serde_json::from_str(&entry).unwrap(), "", &mut warnings);
            assert_eq!((checked.err(), warnings), (None, Vec::new()), "{entry}");
        }
    }
}
