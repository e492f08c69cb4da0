//! A session's hooks, and those that run as a turn starts.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use omp_engine::programs::hook::{Answer, Manifest, Moment};
use omp_engine::state::Block;
use omp_engine::{Report, Severity};
use serde_json::{Value, json};

use super::manifests::{self, Origin};
use super::program;
use crate::{Environment, Reporter};

pub(super) struct Hook {
    pub origin: Origin,
    pub manifest: Manifest,
}

pub struct Hooks {
    pub(super) environment: Arc<Environment>,
    /// Read as each turn starts, and before that only if a call needs them.
    loaded: Mutex<Option<Vec<Arc<Hook>>>>,
    has_started: AtomicBool,
}

impl Hooks {
    pub fn new(environment: &Arc<Environment>) -> Self {
        let (loaded, has_started) = Default::default();
        Self { environment: environment.clone(), loaded, has_started }
    }

    /// What these hooks add follows the prompt, so the requests' prefix holds.
    pub async fn start_turn(&self, reporter: &Reporter) {
        let mut warnings = Vec::new();
        *self.loaded() = Some(self.load(&mut warnings));
        reporter.warn_once(&self.environment, warnings).await;
        let is_first = !self.has_started.load(Ordering::Relaxed);
        for moment in
            is_first.then_some(Moment::SessionStart).into_iter().chain([Moment::TurnStart])
        {
            for hook in self.at(moment) {
                let state = reporter.state().await;
                let began = state.turn.as_ref().and_then(|turn| state.entry(turn.seq));
                let input = match began.map(|entry| &entry.block) {
                    _ if moment == Moment::SessionStart => json!({"resumed": state.turns > 1}),
                    Some(Block::Message(message)) => json!({"prompt": message.text}),
                    _ => json!({"prompt": ""}),
                };
                let answer = self.ask(&hook, moment, input, &state.id, reporter).await;
                if let Ok(Answer { context: Some(text), .. }) = answer {
                    reporter.report(Report::Briefed { text }).await;
                }
            }
            self.has_started.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.loaded().is_some()
    }

    /// The project's come first, so the user's have the last word.
    pub(super) fn at(&self, moment: Moment) -> Vec<Arc<Hook>> {
        let mut loaded = self.loaded();
        let all = loaded.get_or_insert_with(|| self.load(&mut Vec::new()));
        all.iter().filter(|hook| hook.manifest.on.contains(&moment)).cloned().collect()
    }

    /// Runs a hook, and tells the user its notice or its fault. The context comes back under the hook's name.
    pub(super) async fn ask(
        &self,
        Hook { origin, manifest }: &Hook,
        moment: Moment,
        mut input: Value,
        session: &str,
        reporter: &Reporter,
    ) -> Result<Answer, String> {
        let name = &origin.name;
        input["event"] = moment.name().into();
        let stdout =
            program::run(origin, &manifest.launch, input, session, &self.environment).await;
        let answer = stdout.and_then(|stdout| {
            Answer::parse(&stdout, moment).map_err(|reason| format!("gave a bad answer: {reason}"))
        });
        match &answer {
            Ok(Answer { notice: None, .. }) => {}
            Ok(Answer { notice: Some(text), .. }) => {
                reporter.notice(Severity::Info, format!("{name}: {text}")).await
            }
            Err(fault) => {
                let blocks = if moment == Moment::ToolCall { "blocked a call, as it " } else { "" };
                let warning = format!("the hook {} {blocks}{fault}", origin.path.display());
                reporter.warn_once(&self.environment, [warning]).await;
            }
        }
        let signed = |text| format!("From the hook `{name}`: {text}");
        answer.map(|answer| Answer { context: answer.context.map(signed), ..answer })
    }

    fn load(&self, warnings: &mut Vec<String>) -> Vec<Arc<Hook>> {
        let parse = |_: &Origin, keys| Manifest::parse(keys);
        let hooks = manifests::load(&self.environment, "hooks", warnings, parse);
        hooks.into_iter().map(|(origin, manifest)| Arc::new(Hook { origin, manifest })).collect()
    }

    fn loaded(&self) -> MutexGuard<'_, Option<Vec<Arc<Hook>>>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
