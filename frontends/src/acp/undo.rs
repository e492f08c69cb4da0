//! `/undo` in an editor. The protocol has questions only about calls, so the undo is shown as one.

use agent_client_protocol::v1::schema::{self as acp, PermissionOptionKind};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use omp_actors::session::Session;
use omp_engine::output::fenced;
use omp_engine::request::Undo;
use omp_engine::undo::{Basis, Preview};

use super::calls;
use super::editor::{Editor, Reply};

const YES: &str = "undo";

/// An undo that waits for the user's yes.
pub struct Proposal {
    /// Whether the user agrees. Dropping it withdraws the question.
    pub answer: LocalBoxFuture<'static, bool>,
    /// For the prompt that asked for the undo.
    pub reply: Reply,
    call: String,
    basis: Basis,
}

/// What an undo would do and what it leaves, a line for each.
pub fn lines(preview: &Preview) -> impl Iterator<Item = String> {
    let rows = preview.rows.iter().map(|(verb, what)| format!("{verb}  {what}"));
    rows.chain(preview.notes.iter().cloned())
}

impl Proposal {
    /// Shows the preview, and asks.
    pub fn put(preview: Preview, reply: Reply, editor: &Editor, session: &acp::SessionId) -> Self {
        let call = format!("undo-{}", omp_host::now());
        let shown = fenced("", &lines(&preview).collect::<Vec<_>>().join("\n"));
        let about = acp::ToolCall::new(call.clone(), format!("Undo {}", preview.subject))
            .kind(acp::ToolKind::Edit)
            .content(vec![calls::text(shown)]);
        editor.update(session, acp::SessionUpdate::ToolCall(about.clone()));
        let options = vec![
            acp::PermissionOption::new(YES, "Undo", PermissionOptionKind::AllowOnce),
            acp::PermissionOption::new("keep", "Keep the files", PermissionOptionKind::RejectOnce),
        ];
        let request = acp::RequestPermissionRequest::new(session.clone(), about.into(), options);
        let answer = editor.ask(request).map(|response| match response.map(|it| it.outcome) {
            Ok(acp::RequestPermissionOutcome::Selected(it)) => it.option_id.to_string() == YES,
            _ => false,
        });
        Self { answer: answer.boxed_local(), reply, call, basis: preview.basis }
    }

    /// Undoes what was shown, if the user has agreed. It gives the end of the call, and what is left to say.
    pub async fn settle(
        &self,
        is_agreed: bool,
        session: &Session,
    ) -> (acp::ToolCallUpdate, Vec<String>) {
        let failures = if is_agreed {
            let restored = session.ask(Undo { basis: self.basis.clone(), force: false }).await;
            restored.map_or_else(|error| vec![error.with_hint()], |it| it.failures)
        } else {
            vec!["Nothing was undone.".into()]
        };
        let status = if failures.is_empty() {
            acp::ToolCallStatus::Completed
        } else {
            acp::ToolCallStatus::Failed
        };
        let fields = acp::ToolCallUpdateFields::new().status(status);
        (acp::ToolCallUpdate::new(self.call.clone(), fields), failures)
    }
}
