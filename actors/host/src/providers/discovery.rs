//! Asking a server which models it has, and how large a window it really gives them.

use std::time::Duration;

use futures_util::future::join_all;
use omp_engine::UserError;
use serde_json::{Value, json};

use super::Provider;
use super::fetch::{FetchError, Fetcher};
use super::spec::{DiscoveryKind, ModelSpec};

/// The wait for a server that the user has not mentioned, where anything or nothing may listen.
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(10);
const LOAD_TIMEOUT: Duration = Duration::from_secs(60);
/// Ollama's smallest default. It cuts a longer prompt without a word, so a guess must be low.
const OLLAMA_WINDOW: u64 = 4096;

/// A model, as its server describes it.
#[derive(Clone, Debug, Default)]
pub(super) struct ServedModel {
    pub id: String,
    window: Option<u64>,
    /// The window is settled only when the model is loaded.
    is_guess: bool,
    reasoning: bool,
    vision: bool,
}

impl ServedModel {
    pub fn traits(&self) -> Value {
        let facts = [
            ("contextWindow", self.window.map(Value::from)),
            ("reasoning", self.reasoning.then_some(json!(true))),
            ("input", self.vision.then_some(json!(["image"]))),
        ];
        facts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

impl Provider<'_> {
    pub(super) fn served(&self) -> Vec<ServedModel> {
        self.providers.cache.lock().discovered.get(&self.id).cloned().unwrap_or_default()
    }

    pub(super) fn served_as(&self, id: &str) -> Option<ServedModel> {
        let served = self.served();
        // llama.cpp answers to any name with the one model that it has.
        let takes_any = served.len() == 1 && self.discovery() == Some(DiscoveryKind::LlamaCpp);
        served.into_iter().find(|served| takes_any || served.id == id)
    }

    /// Whether the server is worth asking when the user has set nothing up. vLLM's port is the default of too many
    /// other programs.
    pub fn is_probed(&self) -> bool {
        self.discovery().is_some_and(|kind| {
            kind != DiscoveryKind::ModelsList || self.own_url().is_some() || self.is_set_up()
        })
    }

    /// Remembers what the server lists. It is an error if the server cannot be reached, but not if it has no list.
    pub async fn discover(&self) -> Result<(), UserError> {
        self.ask(if self.is_set_up() { TIMEOUT } else { PROBE_TIMEOUT }).await
    }

    /// Learns what the server gives one model, unless `models.yml` has said so.
    pub(super) async fn discover_model(&self, id: &str) -> Result<(), UserError> {
        if self.served_as(id).is_some() || self.has_declared_window(id) {
            return Ok(());
        }
        self.ask(TIMEOUT).await
    }

    fn has_declared_window(&self, id: &str) -> bool {
        self.declared(id).get("contextWindow").is_some()
    }

    /// Has the server load a model, since Ollama and LM Studio pick its window only then.
    pub(super) async fn settle_window(&self, id: &str) -> Result<(), UserError> {
        if self.served_as(id).is_some_and(|served| served.is_guess) && !self.has_declared_window(id)
        {
            let server = self.server(LOAD_TIMEOUT).await?;
            // The least request that loads the model, which the first real one would do anyway.
            let loaded = if self.discovery() == Some(DiscoveryKind::LmStudio) {
                let messages = json!([{"role": "user", "content": "."}]);
                let body = json!({"model": id, "messages": messages, "max_tokens": 1});
                server.post("/api/v0/chat/completions", body).await
            } else {
                server.post("/api/generate", json!({"model": id, "stream": false})).await
            };
            if loaded.is_ok() {
                self.ask(TIMEOUT).await?;
            }
        }
        Ok(())
    }

    async fn server(&self, timeout: Duration) -> Result<Server, UserError> {
        let endpoint = self.endpoint(&ModelSpec::default()).await?;
        let bearer = endpoint
            .credential
            .bearer()
            .map(|key| ("authorization".to_owned(), format!("Bearer {key}")));
        let headers = bearer.into_iter().chain(endpoint.headers).collect();
        let fetcher = Fetcher::new(&self.providers.http, &endpoint.base_url, headers)?;
        let base = endpoint.base_url.split('?').next().unwrap_or_default().to_owned();
        Ok(Server { fetcher, base, timeout })
    }

    async fn ask(&self, timeout: Duration) -> Result<(), UserError> {
        let Some(kind) = self.discovery() else { return Ok(()) };
        let server = self.server(timeout).await?;
        let served = match kind {
            DiscoveryKind::Ollama => server.ollama().await,
            DiscoveryKind::LlamaCpp => server.llama_cpp().await,
            DiscoveryKind::LmStudio => server.lm_studio().await,
            DiscoveryKind::ModelsList => server.models_list().await,
        };
        match served {
            Ok(served) => {
                self.providers.cache.lock().discovered.insert(self.id.clone(), served);
                Ok(())
            }
            Err(failure) if failure.is_absent => Ok(()),
            Err(FetchError { reason, .. }) => {
                Err(UserError::new(format!("cannot list the models of {}: {reason}", self.id))
                    .hint("check that its server is running, and its address and key"))
            }
        }
    }
}

struct Server {
    fetcher: Fetcher,
    base: String,
    timeout: Duration,
}

type Listing = Result<Vec<ServedModel>, FetchError>;

impl Server {
    /// The URL of a route of the server's own. A server's own routes are beside `/v1`, not under it.
    fn own(&self, path: &str) -> String {
        format!("{}{path}", self.base.trim_end_matches("/v1"))
    }

    async fn get(&self, path: &str) -> Result<Value, FetchError> {
        self.fetcher.json(&self.own(path), None, self.timeout).await
    }

    async fn post(&self, path: &str, body: Value) -> Result<Value, FetchError> {
        self.fetcher.json(&self.own(path), Some(body), self.timeout).await
    }

    async fn models_list(&self) -> Listing {
        let list = self.fetcher.json(&format!("{}/models", self.base), None, self.timeout).await?;
        Ok(items(&list["data"]).filter_map(listed).collect())
    }

    async fn llama_cpp(&self) -> Listing {
        let mut served = self.models_list().await?;
        if let [only] = served.as_mut_slice()
            && let Ok(props) = self.get("/props").await
        {
            only.window = only.window.or(tokens(&props["default_generation_settings"]["n_ctx"]));
            only.vision = props["modalities"]["vision"] == true;
        }
        Ok(served)
    }

    async fn lm_studio(&self) -> Listing {
        let list = self.get("/api/v0/models").await?;
        let mut models: Vec<_> = items(&list["data"]).collect();
        models.sort_by_key(|model| model["state"] != "loaded");
        let served = |model: &Value| {
            Some(ServedModel { is_guess: model["state"] == "not-loaded", ..listed(model)? })
        };
        Ok(models.into_iter().filter_map(served).collect())
    }

    async fn ollama(&self) -> Listing {
        let tags = self.get("/api/tags").await?;
        let running = self.get("/api/ps").await.unwrap_or_default();
        let names = items(&tags["models"]).filter_map(|model| model["name"].as_str());
        let mut models = join_all(names.map(async |name| {
            let shown = self.post("/api/show", json!({"model": name})).await.unwrap_or_default();
            (name, shown, items(&running["models"]).find(|model| model["name"] == name))
        }))
        .await;
        let can = |shown: &Value, what: &str| items(&shown["capabilities"]).any(|has| has == what);
        models.retain(|(_, shown, _)| !can(shown, "embedding"));
        models.sort_by_key(|(_, shown, loaded)| (!can(shown, "tools"), loaded.is_none()));
        let served = models.into_iter().map(|(name, shown, loaded)| {
            let window = loaded.and_then(|model| tokens(&model["context_length"]));
            let window = window.or_else(|| ollama_window(&shown));
            ServedModel {
                id: name.to_owned(),
                window: window.or(Some(OLLAMA_WINDOW)),
                is_guess: window.is_none() && loaded.is_none(),
                reasoning: can(&shown, "thinking"),
                vision: can(&shown, "vision"),
            }
        });
        Ok(served.collect())
    }
}

/// The model's own `num_ctx` or, for one in Ollama's cloud, all that it was trained for.
fn ollama_window(shown: &Value) -> Option<u64> {
    let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let own = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
    own.filter(|tokens| *tokens > 0).or_else(|| {
        let mut facts = shown.get("remote_host").and(shown["model_info"].as_object())?.iter();
        tokens(facts.find(|(key, _)| key.ends_with(".context_length"))?.1)
    })
}

/// An entry of an OpenAI-style list. Each server has its own word for the window.
fn listed(model: &Value) -> Option<ServedModel> {
    const WINDOW: [&str; 6] = [
        "/meta/n_ctx",
        "/loaded_context_length",
        "/max_model_len",
        "/context_length",
        "/context_window",
        "/max_context_length",
    ];
    let id =
        model["id"].as_str().filter(|id| !id.contains("embed") && model["type"] != "embeddings")?;
    Some(ServedModel {
        id: id.to_owned(),
        window: WINDOW.iter().find_map(|path| tokens(model.pointer(path)?)),
        vision: model["type"] == "vlm",
        ..ServedModel::default()
    })
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn tokens(count: &Value) -> Option<u64> {
    count.as_u64().filter(|count| *count > 0)
}
