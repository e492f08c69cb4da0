//! The providers that work from a key alone. The order is the order of preference.

use omp_engine::Api;

use super::platforms::Platform;
use super::spec::DiscoveryKind;

/// A provider that omp knows without `models.yml`.
pub struct Builtin {
    pub id: &'static str,
    pub api: Api,
    /// The provider's address, which is empty where each customer has their own.
    pub base_url: &'static str,
    /// Empty where the provider takes no key.
    pub key_variable: &'static str,
    pub url_variables: &'static [&'static str],
    pub kind: Kind,
    /// How the server differs from its protocol, as `compat` in `models.yml`.
    pub compat: &'static str,
}

/// Where a built-in provider runs, and so how its models are known.
pub enum Kind {
    Hosted {
        /// The provider's name on models.dev.
        listed_as: &'static str,
        default_model: &'static str,
    },
    /// Serves other makers' models, which the catalogue lists under those.
    Platform(Platform),
    /// Needs no key.
    Local(DiscoveryKind),
}

pub const BUILTIN: &[Builtin] = &[
    Builtin {
        id: "chatgpt",
        api: Api::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        key_variable: "",
        url_variables: &["CHATGPT_BASE_URL"],
        kind: Kind::Platform(Platform::ChatGpt),
        compat: r#"{"supportsPromptCacheKey": true, "toolNamespace": "omp",
            "extraBody": {"max_output_tokens": null, "prompt_cache_retention": null, "prompt_cache_options": null}}"#,
    },
    Builtin {
        id: "anthropic",
        api: Api::AnthropicMessages,
        base_url: "https://api.anthropic.com",
        key_variable: "ANTHROPIC_API_KEY",
        url_variables: &["ANTHROPIC_BASE_URL"],
        kind: hosted("anthropic", "claude-opus-5-6"),
        compat: r#"{"supportsEagerInputStreaming": true}"#,
    },
    Builtin {
        id: "openai",
        api: Api::OpenAiResponses,
        base_url: "https://api.openai.com/v1",
        key_variable: "OPENAI_API_KEY",
        url_variables: &["OPENAI_BASE_URL"],
        kind: hosted("openai", "gpt-6.1-sol"),
        compat: r#"{"supportsPromptCacheKey": true, "supportsStore": true, "supportsDeveloperRole": true,
            "maxTokensField": "max_completion_tokens"}"#,
    },
    Builtin {
        id: "google",
        api: Api::Gemini,
        base_url: "https://generativelanguage.googleapis.com/v1beta",
        key_variable: "GEMINI_API_KEY",
        url_variables: &["GEMINI_BASE_URL", "GOOGLE_BASE_URL", "GOOGLE_GEMINI_BASE_URL"],
        kind: hosted("google", "gemini-4-neon"),
        compat: "{}",
    },
    Builtin {
        id: "azure",
        api: Api::OpenAiResponses,
        base_url: "",
        key_variable: "AZURE_OPENAI_API_KEY",
        url_variables: &["AZURE_OPENAI_BASE_URL", "AZURE_OPENAI_ENDPOINT"],
        kind: hosted("azure", "gpt-6.1-sol"),
        compat: r#"{"keyHeader": "api-key", "supportsPromptCacheKey": true, "supportsDeveloperRole": true,
            "maxTokensField": "max_completion_tokens"}"#,
    },
    Builtin {
        id: "openrouter",
        api: Api::OpenAiCompletions,
        base_url: "https://openrouter.ai/api/v1",
        key_variable: "OPENROUTER_API_KEY",
        url_variables: &["OPENROUTER_BASE_URL"],
        kind: hosted("openrouter", "anthropic/claude-opus-5.6"),
        compat: r#"{"thinkingFormat": "openrouter", "maxTokensField": "when_lowered"}"#,
    },
    Builtin {
        id: "deepseek",
        api: Api::OpenAiCompletions,
        base_url: "https://api.deepseek.com",
        key_variable: "DEEPSEEK_API_KEY",
        url_variables: &["DEEPSEEK_BASE_URL"],
        kind: hosted("deepseek", "deepseek-v4-pro"),
        compat: r#"{"thinkingFormat": "deepseek", "thinking": {"levels": ["off", "low", "high", "max"]},
            "reasoningContentField": "reasoning_content", "requiresReasoningContentForToolCalls": true,
            "requiresAssistantContentForToolCalls": true}"#,
    },
    Builtin {
        id: "xai",
        api: Api::OpenAiResponses,
        base_url: "https://api.x.ai/v1",
        key_variable: "XAI_API_KEY",
        url_variables: &["XAI_BASE_URL"],
        kind: hosted("xai", "grok-4.7"),
        compat: r#"{"supportsReasoningSummary": false, "supportsPromptCacheKey": true}"#,
    },
    Builtin {
        id: "moonshot",
        api: Api::OpenAiCompletions,
        base_url: "https://api.moonshot.ai/v1",
        key_variable: "MOONSHOT_API_KEY",
        url_variables: &["MOONSHOT_BASE_URL"],
        kind: hosted("moonshotai", "kimi-k3.1-pro"),
        compat: r#"{"reasoningContentField": "reasoning_content", "requiresReasoningContentForToolCalls": true}"#,
    },
    Builtin {
        id: "zai",
        api: Api::AnthropicMessages,
        base_url: "https://api.z.ai/api/anthropic",
        key_variable: "ZAI_API_KEY",
        url_variables: &["ZAI_BASE_URL"],
        kind: hosted("zai", "glm-5.3"),
        compat: "{}",
    },
    Builtin {
        id: "minimax",
        api: Api::AnthropicMessages,
        base_url: "https://api.minimax.io/anthropic",
        key_variable: "MINIMAX_API_KEY",
        url_variables: &["MINIMAX_BASE_URL"],
        kind: hosted("minimax", "MiniMax-M4"),
        compat: "{}",
    },
    Builtin {
        id: "mistral",
        api: Api::OpenAiCompletions,
        base_url: "https://api.mistral.ai/v1",
        key_variable: "MISTRAL_API_KEY",
        url_variables: &["MISTRAL_BASE_URL"],
        kind: hosted("mistral", "mistral-large-4"),
        compat: r#"{"requiresMistralToolIds": true, "requiresToolResultName": true,
            "requiresAssistantAfterToolResult": true, "requiresThinkingAsParts": true,
            "supportsUsageInStreaming": false, "supportsPromptCacheKey": true}"#,
    },
    Builtin {
        id: "groq",
        api: Api::OpenAiCompletions,
        base_url: "https://api.groq.com/openai/v1",
        key_variable: "GROQ_API_KEY",
        url_variables: &["GROQ_BASE_URL"],
        kind: hosted("groq", "openai/gpt-oss-120b"),
        compat: r#"{"reasoningContentField": "reasoning", "maxTokensField": "max_completion_tokens"}"#,
    },
    Builtin {
        id: "cerebras",
        api: Api::OpenAiCompletions,
        base_url: "https://api.cerebras.ai/v1",
        key_variable: "CEREBRAS_API_KEY",
        url_variables: &["CEREBRAS_BASE_URL"],
        kind: hosted("cerebras", "gpt-oss-120b"),
        compat: r#"{"supportsUsageInStreaming": false, "maxTokensField": "max_completion_tokens"}"#,
    },
    Builtin {
        id: "together",
        api: Api::OpenAiCompletions,
        base_url: "https://api.together.xyz/v1",
        key_variable: "TOGETHER_API_KEY",
        url_variables: &["TOGETHER_BASE_URL"],
        kind: hosted("togetherai", "zai-org/GLM-5.3"),
        compat: "{}",
    },
    Builtin {
        id: "fireworks",
        api: Api::OpenAiCompletions,
        base_url: "https://api.fireworks.ai/inference/v1",
        key_variable: "FIREWORKS_API_KEY",
        url_variables: &["FIREWORKS_BASE_URL"],
        kind: hosted("fireworks-ai", "accounts/fireworks/models/glm-5p3"),
        compat: r#"{"supportsPromptCacheKey": true}"#,
    },
    Builtin {
        id: "bedrock",
        api: Api::OpenAiCompletions,
        base_url: "",
        key_variable: "AWS_BEARER_TOKEN_BEDROCK",
        url_variables: &["BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"],
        kind: Kind::Platform(Platform::Bedrock),
        compat: r#"{"keyHeader": "bearer", "maxTokensField": "max_completion_tokens"}"#,
    },
    Builtin {
        id: "vertex",
        api: Api::Gemini,
        base_url: "",
        key_variable: "",
        url_variables: &["VERTEX_BASE_URL"],
        kind: Kind::Platform(Platform::Vertex),
        compat: r#"{"keyHeader": "bearer"}"#,
    },
    Builtin {
        id: "llama.cpp",
        api: Api::OpenAiCompletions,
        base_url: "http://127.0.0.1:8080",
        key_variable: "LLAMA_CPP_API_KEY",
        url_variables: &["LLAMA_CPP_BASE_URL"],
        kind: Kind::Local(DiscoveryKind::LlamaCpp),
        compat: r#"{"thinkingFormat": "qwen-chat-template"}"#,
    },
    Builtin {
        id: "ollama",
        api: Api::OpenAiCompletions,
        base_url: "http://127.0.0.1:11434",
        key_variable: "OLLAMA_API_KEY",
        url_variables: &["OLLAMA_BASE_URL", "OLLAMA_HOST"],
        kind: Kind::Local(DiscoveryKind::Ollama),
        compat: r#"{"thinking": {"levels": ["off", "low", "medium", "high"]}}"#,
    },
    Builtin {
        id: "lm-studio",
        api: Api::OpenAiCompletions,
        base_url: "http://127.0.0.1:1234",
        key_variable: "LM_STUDIO_API_KEY",
        url_variables: &["LM_STUDIO_BASE_URL"],
        kind: Kind::Local(DiscoveryKind::LmStudio),
        compat: "{}",
    },
    Builtin {
        id: "vllm",
        api: Api::OpenAiCompletions,
        base_url: "http://127.0.0.1:8000",
        key_variable: "VLLM_API_KEY",
        url_variables: &["VLLM_BASE_URL"],
        kind: Kind::Local(DiscoveryKind::ModelsList),
        compat: r#"{"thinkingFormat": "qwen-chat-template"}"#,
    },
];

/// By provider, a model that names a session for a small part of a cent.
pub const SMALL_MODELS: &[(&str, &str)] = &[
    ("anthropic", "claude-haiku-5-5"),
    ("openai", "gpt-6-luna"),
    ("google", "gemini-flash-lite-latest"),
    ("deepseek", "deepseek-flash"),
    ("zai", "glm-5.3-flash"),
    ("mistral", "mistral-small-latest"),
];

/// By provider, the models that a key without billing may still have a quota for, the best first.
pub const FREE_MODELS: &[(&str, &[&str])] =
    &[("google", &["gemini-flash-latest", "gemini-flash-lite-latest"])];

/// By provider, another variable that its own SDK takes a key from.
pub const SECOND_KEY_VARIABLES: &[(&str, &str)] =
    &[("anthropic", BEARER_TOKEN_VARIABLE), ("google", "GOOGLE_API_KEY")];
/// The variable whose key goes in `Authorization: Bearer`, and not in the protocol's own header.
pub const BEARER_TOKEN_VARIABLE: &str = "ANTHROPIC_AUTH_TOKEN";

/// The base URL that a variable's value stands for. The variables of the vendors' own tools leave parts of it out.
pub fn base_url_in(variable: &str, value: &str) -> String {
    let trimmed = value.trim_end_matches('/');
    match variable {
        "GOOGLE_GEMINI_BASE_URL" if !trimmed.ends_with("/v1beta") => format!("{trimmed}/v1beta"),
        "OLLAMA_HOST" if !value.contains("://") => {
            let with_port =
                trimmed.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
            let (host, port) = with_port.unwrap_or((trimmed, "11434"));
            // The same variable tells the server where to listen.
            let host = if matches!(host, "" | "0.0.0.0" | "[::]") { "127.0.0.1" } else { host };
            format!("http://{host}:{port}")
        }
        _ => value.to_owned(),
    }
}

const fn hosted(listed_as: &'static str, default_model: &'static str) -> Kind {
    Kind::Hosted { listed_as, default_model }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ollama_host_is_read_as_ollamas_own_client_reads_it() {
        for (value, url) in [
            ("shed", "http://shed:11434"),
            ("shed:80", "http://shed:80"),
            (":5000", "http://127.0.0.1:5000"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("[::1]", "http://[::1]:11434"),
            ("https://shed", "https://shed"),
        ] {
            assert_eq!(base_url_in("OLLAMA_HOST", value), url);
        }
    }
}
