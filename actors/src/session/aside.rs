//! A question on the side: the model sees the conversation, and the conversation keeps only the cost.

use omp_engine::state::SideCost;
use omp_engine::{Report, UserError, wire};

use super::gone;
use super::handle::Handle;
use super::mailbox::Reported;
use crate::model::answer;

const INSTRUCTIONS: &str = "This is a side question. Answer it briefly, in text, from what you already know. No tool call \
                            will run, and your work goes on separately, so do not continue it here.";
const MAX_QUESTION_BYTES: usize = 1 << 20;

impl Handle {
    /// Asks the session's model, and returns its answer.
    pub(super) async fn ask_aside(&self, question: &str) -> Result<String, UserError> {
        if question.trim().is_empty() {
            return Err(UserError::usage("the question is empty")
                .hint("as in `/btw what does that flag do?`"));
        }
        if question.len() > MAX_QUESTION_BYTES {
            return Err(UserError::usage("the question is over the limit of 1 MiB")
                .hint("send it as a message"));
        }
        let (state, host) = (self.state().await?, &self.services.host);
        let text = format!("{INSTRUCTIONS}\n\n{}", host.secrets.masker().mask(question));
        let request = wire::Request::aside(&state, &text).ok_or_else(|| {
            UserError::new("no model is selected").hint("choose one with `/model`")
        })?;
        let reply = answer(&request, &host.providers).await.map_err(|failure| {
            UserError::new(format!("the side question failed: {}", failure.message))
        })?;
        let cost = SideCost::of("side question", request.model, &reply.usage);
        self.address.send(Reported(Report::Spent(cost))).await.map_err(gone)?;
        if reply.text.trim().is_empty() {
            return Err(UserError::new("the model gave no answer in words")
                .hint("a side question has no tools; send it as a message"));
        }
        Ok(reply.text)
    }
}
