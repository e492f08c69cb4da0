//! A session's hooks, and those that run as a turn starts.
//!
//! Invariant: a manifest that cannot be used may be a guard's, so while there is one the model does nothing. So it is
//! with a guard whose trust a change to the project has ended, until the user has answered anew.

pub mod manifest;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use manifest::{HookReply, Manifest, Moment};
use omp_engine::state::Block;
use omp_engine::{Report, Severity, UserError};
use omp_host::settings::nearest;
use parking_lot::Mutex;
use serde_json::{Value, json};
pub use watch::Watchers;

use crate::Reporter;
use crate::programs::Programs;
use crate::programs::manifests::{self, Origin};
use crate::triggers::Trigger;

type Loaded = Result<Vec<Arc<Hook>>, UserError>;

/// One hook: where its manifest is, and what that says.
pub struct Hook {
    pub origin: Origin,
    pub manifest: Manifest,
}

/// A session's hooks, and its rules that wait for a condition.
pub struct Hooks {
    pub programs: Programs,
    /// The rules with a `condition`, as the present turn found them.
    triggers: Mutex<Arc<[Trigger]>>,
    /// Read as each turn starts, and before that only if a call needs them.
    loaded: Mutex<Option<Loaded>>,
    has_started: AtomicBool,
}

impl Hooks {
    pub fn new(programs: Programs) -> Self {
        Self {
            programs,
            triggers: Mutex::default(),
            loaded: Mutex::default(),
            has_started: AtomicBool::default(),
        }
    }

    pub fn triggers(&self) -> Arc<[Trigger]> {
        self.triggers.lock().clone()
    }

    pub fn set_triggers(&self, triggers: Vec<Trigger>) {
        *self.triggers.lock() = triggers.into();
    }

    /// Reads the manifests anew, and runs the hooks of a turn's start. What these hooks add follows the prompt, so the
    /// requests' prefix holds.
    pub async fn start_turn(
        &self,
        tools: impl FnOnce() -> Vec<String>,
        reporter: &Reporter,
    ) -> Result<(), UserError> {
        let hooks = self.loaded.lock().insert(self.load()).clone()?;
        if !hooks.is_empty() {
            reporter.warn_once(misspelled(&hooks, &tools())).await;
        }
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
                if let Ok(HookReply { context: Some(text), .. }) = answer {
                    reporter.report(Report::ContextAdded { text, topic: None }).await;
                }
            }
            self.has_started.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.lock().is_some()
    }

    /// The hooks that run at a moment. The project's come first, so the user's have the last word.
    pub fn at(&self, moment: Moment) -> Vec<Arc<Hook>> {
        let mut loaded = self.loaded.lock();
        let all = loaded.get_or_insert_with(|| self.load()).iter().flatten();
        all.filter(|hook| hook.manifest.on.contains(&moment)).cloned().collect()
    }

    pub fn fault(&self) -> Option<UserError> {
        self.loaded.lock().get_or_insert_with(|| self.load()).as_ref().err().cloned()
    }

    /// Runs a hook, and tells the user its notice or its fault. The context comes back under the hook's name.
    pub async fn ask(
        &self,
        Hook { origin, manifest }: &Hook,
        moment: Moment,
        mut input: Value,
        session: &str,
        reporter: &Reporter,
    ) -> Result<HookReply, String> {
        let name = &origin.name;
        input["event"] = moment.name().into();
        let stdout = self.programs.run(origin, &manifest.launch, input, session).await;
        let answer = stdout.and_then(|stdout| {
            HookReply::parse(&stdout, moment)
                .map_err(|reason| format!("gave a bad answer: {reason}"))
        });
        match &answer {
            Ok(HookReply { notice: None, .. }) => {}
            Ok(HookReply { notice: Some(text), .. }) => {
                reporter.notice(Severity::Info, format!("{name}: {text}")).await
            }
            Err(fault) => {
                let blocks = if moment == Moment::ToolCall { "blocked a call, as it " } else { "" };
                let warning = format!("the hook {} {blocks}{fault}", origin.path.display());
                reporter.warn_once([warning]).await;
            }
        }
        let signed = |text| format!("From the hook `{name}`: {text}");
        answer.map(|answer| HookReply { context: answer.context.map(signed), ..answer })
    }

    fn load(&self) -> Loaded {
        let hook = |(origin, manifest)| Arc::new(Hook { origin, manifest });
        let parse = |_: &Origin, keys| Manifest::parse(keys);
        let manifests::Loaded { admitted, untrusted } =
            manifests::load(self.programs.source(), "hooks", parse);
        let may_guard = |origin: &&Origin| {
            manifests::read(origin, parse).map_or(true, |it| it.on.contains(&Moment::ToolCall))
        };
        if !untrusted.is_empty()
            && self.programs.source().has_lapsed_hooks()
            && let Some(guard) = untrusted.iter().find(may_guard)
        {
            let guard = guard.path.display();
            return Err(UserError::new(format!("the hook {guard} cannot guard calls, as this project has changed since you trusted it"))
                .hint("see `omp trust show`, then run `omp trust`, or `omp trust revoke` to work without its hooks"));
        }
        admitted.into_iter().map(|loaded| loaded.map(hook)).collect::<Loaded>().map_err(|fault| {
            fault.hint("a hook may be a guard, so omp does not go on without it: correct or remove the file, or pass `--no-extensions`")
        })
    }
}

/// Warnings about hooks that name no tool. Only a near miss is named: the user's hook may be about a custom tool that
/// another project has.
fn misspelled(hooks: &[Arc<Hook>], tools: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Hook { origin, manifest } in hooks.iter().map(Arc::as_ref) {
        for written in
            manifest.tools.iter().filter(|it| !it.contains('*') && !it.starts_with("mcp"))
        {
            let meant = nearest(written, tools.iter().map(String::as_str));
            if let Some(meant) = meant.filter(|meant| !manifest.covers(meant)) {
                let hook = origin.path.display();
                warnings.push(format!(
                    "the hook {hook} names `{written}`, which is no tool; did you mean `{meant}`?"
                ));
            }
        }
    }
    warnings
}
