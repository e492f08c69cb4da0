//! The hooks around a call.
//!
//! Invariants: the gate judges what the hooks leave, and a hook's leave answers only a question of the mode. Every hook
//! that guards a call has seen the arguments that it runs with.

use std::sync::Arc;

use actix::Addr;
use omp_engine::approval::Policy;
use omp_engine::output::one_line;
use omp_engine::{CallId, Caller, Outcome, Report, State, ToolProfile, arguments};
use omp_tools::hooks::Hook;
use omp_tools::hooks::manifest::{HookReply, Moment};
use omp_tools::permissions::ClaudeCall;
use omp_tools::snapshots::{AtRisk, Recorder, Recording};
use omp_tools::{Reach, Reporter, ToolError, Toolbox};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::approval::{ApprovalActor, Review, Verdict};
use crate::executor::Finished;

const MAX_QUOTED_CHARACTERS: usize = 2000;

/// A call, with what it takes to run the hooks before and after it.
pub struct HookedCall {
    id: CallId,
    tool: String,
    profile: ToolProfile,
    /// As the log has them.
    arguments: String,
    caller: Caller,
    session: String,
    toolbox: Arc<Toolbox>,
    reporter: Reporter,
}

impl HookedCall {
    pub fn new(
        id: CallId,
        state: &State,
        toolbox: &Arc<Toolbox>,
        reporter: &Reporter,
    ) -> Option<Self> {
        let call = state.call(id)?;
        Some(Self {
            id,
            tool: call.name.clone(),
            profile: toolbox.profile(&call.name),
            arguments: call.arguments.clone(),
            caller: call.caller,
            session: state.id.clone(),
            toolbox: toolbox.clone(),
            reporter: reporter.clone(),
        })
    }

    /// The gate's verdict on the call as its hooks leave it. `None` if the gate has failed.
    pub async fn review(self, mut review: Review, gate: Addr<ApprovalActor>) -> Option<Verdict> {
        if let Some(refusal) = self.objection(&review).await {
            return Some(Verdict::Denial(refusal));
        }
        // An answer is about a call that the hooks have seen already.
        if review.answered.is_some() {
            let asked = self.toolbox.hooks.questions.lock().get(&self.id).cloned();
            review.advice = asked.map(|reason| (Policy::Prompt, reason));
            return gate.send(review).await.ok();
        }
        let guards = self.hooks(Moment::ToolCall);
        if !guards.is_empty() {
            match gate.send(review.clone()).await.ok()? {
                // With nobody to ask, a rewrite may still make it a call that needs no asking.
                Verdict::Denial(denial) if denial.outcome != Outcome::Unapproved => {
                    return Some(Verdict::Denial(denial));
                }
                Verdict::Denial(_) | Verdict::Question(_) | Verdict::Permit(..) => {}
            }
            if let Err(text) = self.guard(&guards, &mut review).await {
                return Some(Verdict::Denial(ToolError::of(Outcome::Refused, text)));
            }
        }
        let deciders = self.hooks(Moment::Question);
        if !deciders.is_empty() {
            match gate.send(review.clone()).await.ok()? {
                Verdict::Question(_)
                | Verdict::Denial(ToolError { outcome: Outcome::Unapproved, .. }) => {}
                verdict => return Some(verdict),
            }
            let before = review.arguments.clone();
            let mut decided = self.guard(&deciders, &mut review).await;
            if decided.is_ok() && review.arguments != before {
                decided =
                    self.recheck(&guards, &self.input(&review.arguments), &mut review.advice).await;
            }
            if let Err(text) = decided {
                return Some(Verdict::Denial(ToolError::of(Outcome::Refused, text)));
            }
        }
        if let Some((Policy::Prompt, reason)) = &review.advice {
            self.toolbox.hooks.questions.lock().insert(self.id, reason.clone());
        }
        gate.send(review).await.ok()
    }

    /// Runs the hooks that see a result. That is between the tool's end and its call's, so what a hook adds is in time
    /// for the next request.
    pub async fn follow(
        self,
        finished: &mut Finished,
        recorder: &Recorder,
        cancel: &CancellationToken,
    ) {
        if self.caller.is_users() {
            return;
        }
        let (all, config) = (&self.toolbox.hooks, &self.toolbox.hooks.programs.config);
        let calls = self.claude_calls(&self.input(&self.arguments)["arguments"]);
        let touched = calls.iter().flat_map(|call| call.touched(config)).collect();
        all.subfolders.touch(touched, self.id, config, &self.reporter).await;
        for text in cancel
            .run_until_cancelled(all.after_compaction(&self.reporter))
            .await
            .unwrap_or_default()
        {
            self.add_context(Some(text)).await;
        }
        let mut hooks = self.hooks(Moment::ToolResult);
        hooks.retain(|hook| {
            hook.claude.as_ref().is_none_or(|it| calls.iter().any(|call| it.covers(call, config)))
        });
        if hooks.is_empty() {
            return;
        }
        // The output is logged first, as a crash during a hook must not lose it.
        if !finished.text.is_empty() {
            let text = std::mem::take(&mut finished.text);
            self.reporter.report(Report::Printed { call: self.id, text }).await;
        }
        let state = self.reporter.state().await;
        let Some(call) = state.call(self.id) else { return };
        let mut input = self.input(&call.arguments);
        input["outcome"] = json!(finished.outcome);
        input["output"] = json!(call.output);
        // What a hook changes, as a formatter does, is undone with the call.
        let recording = Recording::start(
            recorder,
            &self.reporter,
            &state,
            self.id,
            Reach::Workspace,
            &AtRisk::default(),
        )
        .await;
        for hook in hooks {
            let asked = self.ask(&hook, Moment::ToolResult, input.clone());
            if let Some(Ok(answer)) = cancel.run_until_cancelled(asked).await {
                self.add_context(answer.context).await;
            }
        }
        if let Ok(Some(recording)) = recording {
            recording.finish().await;
        }
    }

    /// Why the call is refused before any hook or the gate sees it.
    async fn objection(&self, review: &Review) -> Option<ToolError> {
        match (self.caller, self.toolbox.hooks.fault()) {
            (Caller::User { .. } | Caller::Until, _) => None,
            (_, Some(fault)) => {
                let text = format!("Nothing was run: {}", fault.with_hint());
                Some(ToolError::of(Outcome::Refused, text))
            }
            (Caller::Model, None) if review.answered.is_none() => {
                let triggers = self.toolbox.hooks.triggers();
                if triggers.is_empty() {
                    return None;
                }
                let input = self.input(&review.arguments);
                let state = self.reporter.state().await;
                let due = triggers.iter().filter(|it| {
                    it.matches(&self.tool, &self.profile, &input["arguments"])
                        && !it.is_known_at(self.id, &state)
                });
                let (rules, texts): (Vec<_>, Vec<_>) =
                    due.map(|trigger| (trigger.name.clone(), trigger.refusal())).unzip();
                let mut refusal = ToolError::of(Outcome::Refused, texts.join("\n\n"));
                refusal.facts.rules = rules;
                (!texts.is_empty()).then_some(refusal)
            }
            (Caller::Model | Caller::Call { .. }, None) => None,
        }
    }

    /// Runs the hooks that may block or rewrite the call. An error says why it is blocked.
    async fn guard(&self, guards: &[Arc<Hook>], review: &mut Review) -> Result<(), String> {
        let Review { arguments, advice, .. } = review;
        let mut input = self.input(arguments);
        let mut last_rewriter = 0;
        for (place, hook) in guards.iter().enumerate() {
            let answer = self.consult(hook, &input).await?;
            let advised = answer.approval;
            if let Some(new) =
                answer.arguments.map(Value::from).filter(|new| *new != input["arguments"])
            {
                *arguments = new.to_string();
                input = self.input(arguments);
                last_rewriter = place;
                // Leave was given for other arguments.
                advice.take_if(|(policy, _)| *policy == Policy::Allow);
                self.record_rewrite(&hook.origin.name, arguments).await;
            }
            *advice = advice.take().max(advised);
            self.add_context(answer.context).await;
        }
        self.recheck(&guards[..last_rewriter], &input, advice).await
    }

    /// Runs hooks that saw other arguments. Now they can only block or ask, or two hooks could rewrite each other for ever.
    async fn recheck(
        &self,
        guards: &[Arc<Hook>],
        input: &Value,
        advice: &mut Option<(Policy, String)>,
    ) -> Result<(), String> {
        for hook in guards {
            let asks =
                self.consult(hook, input).await?.approval.filter(|it| it.0 == Policy::Prompt);
            *advice = advice.take().max(asks);
        }
        Ok(())
    }

    async fn consult(&self, hook: &Hook, input: &Value) -> Result<HookReply, String> {
        let name = &hook.origin.name;
        match self.ask(hook, Moment::ToolCall, input.clone()).await {
            Ok(HookReply { halt: Some(_), .. }) => {
                Err(format!("The hook `{name}` ended the turn, and nothing was run."))
            }
            Ok(HookReply { block: Some(reason), context, .. }) => {
                self.add_context(context).await;
                Err(format!("The hook `{name}` blocked this call, and nothing was run. {reason}"))
            }
            Ok(mut answer) => {
                if let Some((policy, reason)) = &mut answer.approval {
                    let says =
                        if *policy == Policy::Allow { "allows it" } else { "wants you asked" };
                    *reason = format!("the hook `{name}` {says}: {reason}")
                        .trim_end_matches([':', ' '])
                        .into();
                }
                Ok(answer)
            }
            Err(fault) => Err(format!(
                "Nothing was run. Do not try it another way: the hook `{name}` guards this call, and it {fault}"
            )),
        }
    }

    async fn record_rewrite(&self, by: &str, arguments: &str) {
        // Masked before it is cut, which could leave half a secret.
        let mut masked = self.input(arguments)["arguments"].take();
        self.toolbox.hooks.programs.secrets.masker().mask_json(&mut masked);
        let shown = one_line(&masked.to_string(), MAX_QUOTED_CHARACTERS);
        let rewritten =
            Report::Rewritten { call: self.id, by: by.into(), arguments: arguments.into() };
        self.reporter.report(rewritten).await;
        let text =
            format!("The hook `{by}` changed the arguments of a `{}` call to {shown}", self.tool);
        self.add_context(Some(text)).await;
    }

    async fn add_context(&self, text: Option<String>) {
        if let Some(text) = text {
            self.reporter.report(Report::HookContext { call: self.id, text }).await;
        }
    }

    async fn ask(&self, hook: &Hook, moment: Moment, input: Value) -> Result<HookReply, String> {
        let calls =
            if hook.claude.is_some() { self.claude_calls(&input["arguments"]) } else { Vec::new() };
        self.toolbox.hooks.ask(hook, moment, input, &calls, &self.session, &self.reporter).await
    }

    fn claude_calls(&self, arguments: &Value) -> Vec<ClaudeCall> {
        let tool = self.toolbox.find(&self.tool, self.caller);
        tool.map(|tool| ClaudeCall::all_of(&*tool, arguments, &self.toolbox.hooks.programs.config))
            .unwrap_or_default()
    }

    /// The hooks that cover this call. What the user runs by hand has none.
    fn hooks(&self, moment: Moment) -> Vec<Arc<Hook>> {
        let by_user = self.caller.is_users();
        let hooks = self.toolbox.hooks.at(moment).into_iter();
        let covers =
            |hook: &Hook| self.profile.names(&self.tool).any(|name| hook.manifest.covers(name));
        hooks.filter(|hook| !by_user && covers(hook)).collect()
    }

    fn input(&self, arguments: &str) -> Value {
        let mut arguments = Value::from(arguments::parse(arguments).unwrap_or_default());
        if let Ok(tool) = self.toolbox.find(&self.tool, self.caller) {
            arguments = tool.plain(arguments);
        }
        json!({"call": self.id, "tool": self.tool, "arguments": arguments})
    }
}
