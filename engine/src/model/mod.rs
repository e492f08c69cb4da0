//! A model, as far as the bytes of a request and their price depend on it.
//!
//! Invariant: no address, key or header. A [`Model`] goes into the log.

pub(crate) mod adaptation;
pub(crate) mod compat;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use compat::Compat;

/// A provider's model: its protocol, its limits, what it can do and what it costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub api: Api,
    pub context_window: u64,
    /// The most tokens that one reply may hold.
    pub max_tokens: u64,
    pub reasoning: bool,
    pub vision: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    #[serde(default)]
    pub compat: Compat,
}

impl Model {
    /// A text model of which nothing is known but how to speak to it.
    pub fn new(provider: impl Into<String>, id: impl Into<String>, api: Api) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
            api,
            context_window: 128_000,
            max_tokens: 16_384,
            reasoning: false,
            vision: false,
            prices: None,
            compat: Compat::default(),
        }
    }

    /// `provider/id`, as users write it.
    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

/// A streaming protocol, named as in `models.yml`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Api {
    #[serde(rename = "anthropic-messages")]
    AnthropicMessages,
    #[serde(rename = "openai-completions")]
    OpenAiCompletions,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    #[serde(rename = "google-generative-ai")]
    Gemini,
}

/// What a model costs, in dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub long_context: Option<PriceTier>,
}

/// The higher prices at which a whole request is charged once its prompt is long.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PriceTier {
    /// The most tokens of a prompt that still has the usual prices.
    pub input_threshold: u64,
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
}

impl Prices {
    /// The prices of a request whose prompt has this many tokens.
    pub fn for_prompt(self, tokens: u64) -> Self {
        match self.long_context {
            Some(PriceTier { input_threshold, input, output, cache_read, cache_write })
                if tokens > input_threshold =>
            {
                Self { input, output, cache_read, cache_write, ..self }
            }
            _ => self,
        }
    }
}

/// How hard a reasoning model is asked to think.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum ThinkingLevel {
    Off,
    Minimal,
    Low,
    Medium,
    #[default]
    High,
    XHigh,
    Max,
}

impl ThinkingLevel {
    pub const ALL: [Self; 7] =
        [Self::Off, Self::Minimal, Self::Low, Self::Medium, Self::High, Self::XHigh, Self::Max];

    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

impl std::str::FromStr for ThinkingLevel {
    type Err = crate::UserError;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(name.trim()))
            .ok_or_else(|| {
                let known = Self::ALL.map(Self::name).join(", ");
                crate::UserError::usage(format!("unknown thinking level `{name}`"))
                    .hint(format!("use one of {known}"))
            })
    }
}

/// The tokens of a request and its reply. The four counts do not overlap, whatever the provider's own convention.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// Dollars, where the provider says what it charged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub charged: Option<f64>,
}

impl Usage {
    /// All that the model read.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// The cost in dollars. `None` when the price is unknown, which is not the same as free.
    pub fn cost(&self, prices: Option<Prices>) -> Option<f64> {
        let listed = prices.map(|prices| {
            let prices = prices.for_prompt(self.prompt());
            let per_million = self.input as f64 * prices.input
                + self.output as f64 * prices.output
                + self.cache_read as f64 * prices.cache_read
                + self.cache_write as f64 * prices.cache_write;
            per_million / 1e6
        });
        self.charged.or(listed)
    }
}
