//! What each family of models is like, whoever serves it, and where the catalogue is wrong about one.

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
            "contextWindow": 1000000, "maxTokens": 128000,
            "thinking": {"mode": "anthropic-adaptive", "levels": ["low", "medium", "high", "xhigh", "max"]}}"#,
    ),
    (&["minimax-m3-1"], r#"{"thinking": {"mode": "anthropic-adaptive"}}"#),
    (&["minimax-m2", "minimax-m3"], "{}"),
    (&["minimax-m"], r#"{"thinking": {"mode": "anthropic-adaptive"}}"#),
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
        &["gemini-3", "gemini-pro", "gemini-flash"],
        r#"{"reasoning": true, "input": ["image"], "thinking": {"levels": ["low", "high"]},
            "contextWindow": 1048576, "maxTokens": 65536}"#,
    ),
    (
        &["gemini-"],
        r#"{"reasoning": true, "input": ["image"], "thinking": {"levels": ["low", "medium", "high"]},
            "contextWindow": 1048576, "maxTokens": 65536, "compat": {"requiresUserTextInToolResult": true}}"#,
    ),
];

const OPENAI: &[Family] = &[
    (&["claude-"], r#"{"input": ["image"], "compat": {"cacheControlFormat": "anthropic"}}"#),
    (&["gemini-1", "gemini-2", "gemini-3", "gemini-pro", "gemini-flash"], "{}"),
    (&["gemini-"], r#"{"compat": {"requiresUserTextInToolResult": true}}"#),
    (&["gpt-4o", "gpt-4-1"], r#"{"input": ["image"]}"#),
    (&["gpt-oss"], r#"{"reasoning": true}"#),
    (&["gpt-5-chat"], "{}"),
    (
        &[
            "gpt-6-2", "gpt-6-3", "gpt-6-4", "gpt-6-5", "gpt-6-6", "gpt-6-7", "gpt-6-8", "gpt-6-9",
            "gpt-7", "gpt-8", "gpt-9",
        ],
        r#"{"reasoning": true, "input": ["image"], "contextWindow": 272000, "maxTokens": 128000,
            "compat": {"supportsGrammarTools": true, "supportsPromptCacheOptions": true,
                "requiresInstructionsAsMessage": true},
            "thinking": {"levels": ["low", "medium", "high", "xhigh", "max"]}}"#,
    ),
    (
        &["gpt-5-6", "gpt-6"],
        r#"{"reasoning": true, "input": ["image"], "contextWindow": 272000, "maxTokens": 128000,
            "compat": {"supportsGrammarTools": true, "supportsPromptCacheOptions": true},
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

/// Qwen 3.8's template takes an effort, and raises an error when it is told not to think.
const QWEN_3_8: Family = (
    &["qwen3-8-"],
    r#"{"reasoning": true, "thinking": {"mode": "effort", "levels": ["low", "medium", "xhigh"]}}"#,
);

/// By provider, what is known better than the catalogue has it. These outlast a refresh, and every match counts.
const CORRECTIONS: &[(&str, Family)] = &[
    // The listed limit is that of one segment, which long thinking can fill before the answer begins.
    ("google", (&["gemini-4", "gemini-helium"], r#"{"maxTokens": 262144}"#)),
    ("google", (&["gemma-4"], r#"{"thinking": {"levels": ["minimal", "high"]}}"#)),
    // Groq counts the limit against the tokens allowed in a minute, and without one it stops at about 2,048.
    ("groq", (&[""], r#"{"maxTokens": 16384}"#)),
    (
        "llama.cpp",
        (&["gpt-oss"], r#"{"thinking": {"mode": "effort", "levels": ["low", "medium", "high"]}}"#),
    ),
    ("llama.cpp", QWEN_3_8),
    ("minimax", (&["minimax-m3"], r#"{"maxTokens": 128000}"#)),
    ("mistral", (&["mistral-large-4"], r#"{"thinking": {"levels": ["low", "medium", "high"]}}"#)),
    ("moonshot", (&["kimi-k2-6"], r#"{"compat": {"thinkingFormat": "zai"}}"#)),
    ("openrouter", (&["gemini-"], r#"{"compat": {"requiresJsonToolResults": true}}"#)),
    (
        "vllm",
        (
            &["gpt-oss"],
            r#"{"compat": {"thinkingFormat": "openai"}, "thinking": {"levels": ["low", "medium", "high"]}}"#,
        ),
    ),
    ("vllm", QWEN_3_8),
];

/// The corrections for one provider's model, written as in `models.yml`.
pub(super) fn corrections(provider: &str, id: &str) -> impl Iterator<Item = Value> {
    let fitting =
        CORRECTIONS.iter().filter(move |(own, family)| *own == provider && includes(family, id));
    fitting.filter_map(|(_, (_, traits))| serde_json::from_str(traits).ok())
}

fn includes((parts, _): &Family, id: &str) -> bool {
    let id = id.to_ascii_lowercase().replace('.', "-");
    parts.iter().any(|part| id.contains(part))
}

/// What the family of this model is like, written as in `models.yml`.
pub(super) fn traits(api: Api, id: &str) -> Option<Value> {
    let table = match api {
        Api::AnthropicMessages => MESSAGES,
        Api::Gemini => GEMINI,
        Api::OpenAiCompletions | Api::OpenAiResponses => OPENAI,
    };
    let (_, traits) = table.iter().find(|family| includes(family, id))?;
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
            .chain(CORRECTIONS.iter().map(|(_, family)| *family))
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
