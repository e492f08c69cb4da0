//! A session's hooks, and those that run as a turn starts.
//!
//! Invariant: a manifest that cannot be used may be a guard's, so while there is one the model does nothing. So it is
//! with a guard whose trust a change to the project has ended, until the user has answered anew.

pub(crate) mod claude;
mod claude_run;
mod claude_transcript;
pub mod manifest;
mod stop;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

pub use claude::may_block_prompts;
use manifest::{HookReply, Manifest, Moment};
use omp_engine::{Author, CallId, Report, Severity, UserError};
use omp_host::settings::nearest;
use parking_lot::Mutex;
use serde_json::{Value, json};
pub use watch::Watchers;

use crate::Reporter;
use crate::instructions::Subfolders;
use crate::permissions::ClaudeCall;
use crate::programs::Programs;
use crate::programs::manifests::{self, Origin};
use crate::triggers::Trigger;

type Loaded = Result<Vec<Arc<Hook>>, UserError>;

/// One hook: where its manifest is, and what that says.
pub struct Hook {
    pub origin: Origin,
    pub manifest: Manifest,
    /// Present if it is from Claude Code's settings, and so speaks that protocol.
    pub claude: Option<claude::Handler>,
}

impl Hook {
    /// The events that it runs at, as its file names them.
    pub fn events(&self) -> Vec<&'static str> {
        match &self.claude {
            Some(handler) => vec![handler.event],
            None => self.manifest.on.iter().map(|moment| moment.name()).collect(),
        }
    }
}

/// A session's hooks, and its rules that wait for a condition.
pub struct Hooks {
    pub programs: Programs,
    /// The rules with a `condition`, as the present turn found them.
    triggers: Mutex<Arc<[Trigger]>>,
    /// Read as each turn starts, and before that only if a call needs them.
    loaded: Mutex<Option<Loaded>>,
    has_started: AtomicBool,
    /// The hooks of a session's start have yet to hear of a compaction.
    was_compacted: AtomicBool,
    /// The kind of subagent that the session is.
    agent: Option<String>,
    /// Why hooks want the user asked about a call. The answer is judged without running them again.
    pub questions: Mutex<HashMap<CallId, String>>,
    pub subfolders: Subfolders,
}

impl Hooks {
    pub fn new(programs: Programs, agent: Option<String>) -> Self {
        Self {
            programs,
            triggers: Mutex::default(),
            loaded: Mutex::default(),
            has_started: AtomicBool::default(),
            was_compacted: AtomicBool::default(),
            agent,
            questions: Mutex::default(),
            subfolders: Subfolders::default(),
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
        self.subfolders.forget();
        for text in self.after_compaction(reporter).await {
            reporter.report(Report::ContextAdded { text, topic: None }).await;
        }
        if !self.has_started.load(Ordering::Relaxed) {
            self.before_request(Moment::SessionStart, reporter).await?;
            self.has_started.store(true, Ordering::Relaxed);
        }
        self.check_prompt(reporter).await
    }

    /// Runs the hooks on the newest prompt, whether it began the turn or joined it.
    pub async fn check_prompt(&self, reporter: &Reporter) -> Result<(), UserError> {
        self.before_request(Moment::TurnStart, reporter).await
    }

    /// Runs the hooks of a moment at which they may add to the prompt or block it.
    async fn before_request(&self, moment: Moment, reporter: &Reporter) -> Result<(), UserError> {
        for hook in self.at(moment) {
            let state = reporter.state().await;
            let input = match state.prompt() {
                _ if moment == Moment::SessionStart => json!({"resumed": state.turns > 1}),
                // Claude Code's hook is about what the user sends.
                Some((_, message)) if hook.claude.is_none() || message.author == Author::User => {
                    json!({"prompt": message.text})
                }
                _ => json!({"prompt": ""}),
            };
            let answer =
                self.ask(&hook, moment, input, &[], &state.id, reporter).await.unwrap_or_default();
            if let Some(reason) = answer.block {
                let name = &hook.origin.name;
                let error =
                    UserError::new(format!("the hook `{name}` blocked this message: {reason}"));
                reporter.report(Report::PromptBlocked(error.clone())).await;
                return Err(error);
            }
            if let Some(text) = answer.context {
                reporter.report(Report::ContextAdded { text, topic: None }).await;
            }
        }
        Ok(())
    }

    fn note_compaction(&self) {
        self.was_compacted.store(true, Ordering::Relaxed);
        self.subfolders.forget();
    }

    /// What Claude Code's hooks of a session's start add, if there has been a compaction since they last ran.
    pub async fn after_compaction(&self, reporter: &Reporter) -> Vec<String> {
        let mut texts = Vec::new();
        if self.was_compacted.swap(false, Ordering::Relaxed) {
            for hook in self.at(Moment::SessionStart).iter().filter(|hook| hook.claude.is_some()) {
                let answer = self
                    .ask(hook, Moment::SessionStart, json!({"compacted": true}), &[], "", reporter)
                    .await;
                texts.extend(answer.unwrap_or_default().context);
            }
        }
        texts
    }

    /// Runs the hooks of a session's end, once and only if it had a turn, and says whether there were any.
    async fn end_session(&self, reporter: &Reporter) -> bool {
        let has_started = self.has_started.swap(false, Ordering::Relaxed);
        let hooks = if has_started { self.at(Moment::SessionEnd) } else { Vec::new() };
        for hook in &hooks {
            let _ = self.ask(hook, Moment::SessionEnd, json!({}), &[], "", reporter).await;
        }
        !hooks.is_empty()
    }

    pub fn all(&self) -> Loaded {
        self.loaded.lock().get_or_insert_with(|| self.load()).clone()
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.lock().is_some()
    }

    /// The hooks that run at a moment. Claude Code's come first, then the project's, so the user's have the last word.
    pub fn at(&self, moment: Moment) -> Vec<Arc<Hook>> {
        let mut loaded = self.loaded.lock();
        let all = loaded.get_or_insert_with(|| self.load()).iter().flatten();
        all.filter(|hook| hook.manifest.on.contains(&moment)).cloned().collect()
    }

    pub fn fault(&self) -> Option<UserError> {
        self.loaded.lock().get_or_insert_with(|| self.load()).as_ref().err().cloned()
    }

    /// Runs a hook, and tells the user its notice or its fault. The context comes back under the hook's name. `calls` are
    /// what the call that it is about amounts to for Claude Code.
    pub async fn ask(
        &self,
        hook: &Hook,
        moment: Moment,
        mut input: Value,
        calls: &[ClaudeCall],
        session: &str,
        reporter: &Reporter,
    ) -> Result<HookReply, String> {
        let Hook { origin, manifest, claude } = hook;
        let name = &origin.name;
        input["event"] = moment.name().into();
        let answer = match claude {
            Some(handler) => self.ask_claudes((hook, handler), &input, calls, reporter).await,
            None => self.programs.run(origin, &manifest.launch, input, session).await.and_then(
                |stdout| {
                    HookReply::parse(&stdout, moment)
                        .map_err(|reason| format!("gave a bad answer: {reason}"))
                },
            ),
        };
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
        if let Ok(HookReply { halt: Some(reason), .. }) = &answer {
            reporter
                .report(Report::Halted(UserError::new(format!(
                    "the hook `{name}` ended the turn: {reason}"
                ))))
                .await;
        }
        let signed = |text| format!("From the hook `{name}`: {text}");
        answer.map(|answer| HookReply { context: answer.context.map(signed), ..answer })
    }

    fn load(&self) -> Loaded {
        let hook = |(origin, manifest)| Arc::new(Hook { origin, manifest, claude: None });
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
        let claudes =
            claude::load(self.programs.source())?.hooks.into_iter().map(|hook| Ok(Arc::new(hook)));
        let own = admitted.into_iter().map(|loaded| loaded.map(hook));
        claudes.chain(own).collect::<Loaded>().map_err(|fault| {
            fault.hint("a hook may be a guard, so omp does not go on without it: correct or remove the file, or pass `--no-extensions`")
        })
    }
}

/// Warnings about hooks that name no tool. Only a near miss is named: the user's hook may be about a custom tool that
/// another project has.
fn misspelled(hooks: &[Arc<Hook>], tools: &[String]) -> Vec<String> {
    let mut warnings = Vec::new();
    for Hook { origin, manifest, .. } in hooks.iter().map(Arc::as_ref) {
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
