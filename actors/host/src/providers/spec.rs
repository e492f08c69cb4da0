//! The shape of `models.yml`, which is oh-my-pi's.

use std::collections::BTreeMap;

use omp_engine::wire::{CacheRetention, Compat, ThinkingMode};
use omp_engine::{Api, Model, PriceTier, Prices, ThinkingLevel};
use serde::Deserialize;
use serde_json::{Map, Value};

/// A provider's entry.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProviderSpec {
    pub base_url: Option<String>,
    pub api: Option<ApiName>,
    pub api_key: Option<String>,
    pub auth: Auth,
    /// The key goes in `Authorization: Bearer`, whatever the protocol.
    pub auth_header: bool,
    pub headers: BTreeMap<String, String>,
    pub compat: Map<String, Value>,
    pub discovery: Option<Discovery>,
    /// Each is a [`ModelSpec`], kept as written so that it can be laid over others.
    pub models: Vec<Value>,
    pub model_overrides: Map<String, Value>,
}

/// A protocol, as `api` names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ApiName {
    AnthropicMessages,
    OpenaiCompletions,
    OpenaiResponses,
    AzureOpenaiResponses,
    GoogleGenerativeAi,
}

impl From<ApiName> for Api {
    fn from(name: ApiName) -> Self {
        match name {
            ApiName::AnthropicMessages => Self::AnthropicMessages,
            ApiName::OpenaiCompletions => Self::OpenAiCompletions,
            ApiName::OpenaiResponses | ApiName::AzureOpenaiResponses => Self::OpenAiResponses,
            ApiName::GoogleGenerativeAi => Self::Gemini,
        }
    }
}

/// Whether requests carry a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Auth {
    #[default]
    ApiKey,
    None,
}

/// A provider's `discovery` section.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Discovery {
    #[serde(rename = "type")]
    pub kind: DiscoveryKind,
}

/// The kind of server that is asked for its models.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DiscoveryKind {
    Ollama,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    LmStudio,
    #[serde(rename = "openai-models-list")]
    ModelsList,
}

/// A model's entry.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ModelSpec {
    pub id: String,
    /// The maker's id of the model, where the server has a name of its own for it.
    pub based_on: Option<String>,
    pub api: Option<ApiName>,
    pub base_url: Option<String>,
    pub reasoning: bool,
    pub thinking: ThinkingSpec,
    pub input: Vec<String>,
    pub cost: Option<Cost>,
    pub context_window: Option<std::num::NonZeroU64>,
    pub max_tokens: Option<std::num::NonZeroU64>,
    pub headers: BTreeMap<String, String>,
    pub compat: Compat,
}

/// A model's `thinking` section.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ThinkingSpec {
    mode: Option<ThinkingMode>,
    levels: Vec<ThinkingLevel>,
    min_level: Option<ThinkingLevel>,
    max_level: Option<ThinkingLevel>,
    pub default_level: Option<ThinkingLevel>,
    budgets: BTreeMap<ThinkingLevel, u64>,
}

/// A model's prices, in dollars for a million tokens.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    long_context: Option<LongContextCost>,
}

/// The prices of a request whose prompt has more than `input_threshold` tokens.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LongContextCost {
    input_threshold: u64,
    input: f64,
    output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
}

impl Cost {
    /// With no price of their own, cached tokens cost what others do. Anthropic's listed price for writing them is that
    /// for five minutes, and for an hour it is twice the price of input.
    fn prices(&self, is_cached_for_an_hour: bool) -> Option<Prices> {
        let (input, output) = self.input.zip(self.output)?;
        let write = |listed: Option<f64>, input: f64| match listed {
            Some(listed) if is_cached_for_an_hour && listed > input => listed.max(2.0 * input),
            _ => listed.unwrap_or(input),
        };
        let long_context = self.long_context.as_ref().map(|tier| PriceTier {
            input_threshold: tier.input_threshold,
            input: tier.input,
            output: tier.output,
            cache_read: tier.cache_read.unwrap_or(tier.input),
            cache_write: write(tier.cache_write, tier.input),
        });
        Some(Prices {
            input,
            output,
            cache_read: self.cache_read.unwrap_or(input),
            cache_write: write(self.cache_write, input),
            long_context,
        })
    }
}

impl ModelSpec {
    /// The model that this entry describes. `model` has the defaults for what it leaves out.
    pub fn fill(self, model: Model) -> Model {
        let context_window = self.context_window.map_or(model.context_window, u64::from);
        let fitting = model.max_tokens.min(context_window.div_ceil(4));
        let Self { thinking, mut compat, .. } = self;
        let own = &mut compat.thinking;
        own.mode = thinking.mode.or(own.mode);
        own.budgets.extend(thinking.budgets);
        if thinking.min_level.or(thinking.max_level).is_some() {
            let range = thinking.min_level.unwrap_or(ThinkingLevel::Minimal)
                ..=thinking.max_level.unwrap_or(ThinkingLevel::High);
            let can_stop = thinking.levels.contains(&ThinkingLevel::Off);
            own.levels = (ThinkingLevel::ALL.into_iter())
                .filter(|level| range.contains(level) || (can_stop && *level == ThinkingLevel::Off))
                .collect();
        } else if !thinking.levels.is_empty() {
            own.levels = thinking.levels;
        }
        let is_cached_for_an_hour = compat.cache_retention == CacheRetention::Long
            && (model.api == Api::AnthropicMessages || compat.cache_control_format.is_some());
        Model {
            context_window,
            max_tokens: self.max_tokens.map_or(fitting, u64::from),
            reasoning: self.reasoning,
            vision: self.input.iter().any(|kind| kind.eq_ignore_ascii_case("image")),
            prices: self.cost.as_ref().and_then(|cost| cost.prices(is_cached_for_an_hour)),
            compat,
            ..model
        }
    }
}
