//! One occasion of one of Claude Code's hooks: it runs once for each call that it covers, and the answers become one.

use omp_engine::approval::Policy;
use serde_json::Value;

use super::claude::{self, Handler};
use super::manifest::{HookReply, Moment};
use super::{Hook, Hooks, claude_transcript};
use crate::Reporter;
use crate::permissions::ClaudeCall;

impl Hooks {
    /// `own` is what a hook of omp's would be sent. An error is for a hook that may not start, or whose rewrite cannot be
    /// made. One that merely fails is a warning.
    pub(super) async fn ask_claudes(
        &self,
        (hook, handler): (&Hook, &Handler),
        own: &Value,
        calls: &[ClaudeCall],
        reporter: &Reporter,
    ) -> Result<HookReply, String> {
        let (config, state) = (&self.programs.config, reporter.state().await);
        let covered: Vec<_> =
            calls.iter().filter(|call| handler.covers(call, config)).map(Some).collect();
        let is_about_call = matches!(
            hook.manifest.on[..],
            [Moment::ToolCall | Moment::Question | Moment::ToolResult]
        );
        let mut all = HookReply::default();
        let mut allowed = 0;
        for call in if is_about_call { covered } else { vec![None] } {
            let Some(mut input) = handler.input(own, call, self.agent.as_deref(), &state, config)
            else {
                continue;
            };
            if !self.programs.source().trusts(&handler.part) {
                return Err("was not started, as it has changed since it was trusted (see `omp trust show`)".into());
            }
            let (programs, launch, folder) = (
                self.programs.clone(),
                hook.manifest.launch.clone(),
                handler.project_folder.clone(),
            );
            // Writing it takes as long as the conversation is, which is too much for every call.
            let transcript =
                (!is_about_call).then(|| claude_transcript::write(&state).ok()).flatten();
            if let Some(file) = &transcript {
                input["transcript_path"] = file.path().to_string_lossy().into();
            }
            let run = async move {
                let _kept = transcript;
                programs.run_claudes(&launch, &input, &folder).await
            };
            if handler.is_async {
                tokio::task::spawn_local(run);
                continue;
            }
            let reply = match run.await.and_then(|ended| claude::reply(handler.event, &ended)) {
                Ok(reply) => reply,
                Err(fault) => {
                    let (event, file) = (handler.event, hook.origin.path.display());
                    reporter.warn_once([format!("a `{event}` hook in {file} {fault}")]).await;
                    continue;
                }
            };
            if let (Some(updated), Some(call)) = (reply.arguments, call) {
                let tool = own["tool"].as_str().unwrap_or_default();
                all.arguments =
                    call.updated(tool, &own["arguments"], &updated.into())?.as_object().cloned();
            }
            allowed += usize::from(matches!(reply.approval, Some((Policy::Allow, _))));
            all.approval = all.approval.max(reply.approval);
            let texts = [&mut all.block, &mut all.context, &mut all.notice, &mut all.halt];
            for (text, more) in
                texts.into_iter().zip([reply.block, reply.context, reply.notice, reply.halt])
            {
                *text = text
                    .take()
                    .into_iter()
                    .chain(more)
                    .reduce(|first, second| format!("{first}\n{second}"));
            }
        }
        // Leave for one file of a patch is no leave for the others.
        all.approval.take_if(|(policy, _)| *policy == Policy::Allow && allowed < calls.len());
        Ok(all)
    }
}
