//! The actor that judges calls.
//!
//! Invariant: only this file makes a [`Permit`], and the executor runs nothing without one.

use std::sync::Arc;

use actix::{Actor, Context, Handler, Message, MessageResult};
use omp_engine::approval::{Answer, Grant, Grantor, Question};
use omp_engine::{CallId, Caller, arguments};

use crate::Environment;
use crate::tools::{AnyTool, Arguments, ToolError, Toolbox};

pub struct Gate {
    environment: Arc<Environment>,
    toolbox: Arc<Toolbox>,
}

impl Gate {
    pub fn new(environment: Arc<Environment>, toolbox: Arc<Toolbox>) -> Self {
        Self { environment, toolbox }
    }

    fn review(&mut self, review: Review) -> Result<Verdict, ToolError> {
        let tool = self.toolbox.find(&review.name, review.caller)?;
        let arguments = arguments::parse(&review.arguments)
            .map_err(|error| ToolError::new(error.to_string()))?
            .into();
        let tier = tool.decide(&arguments, &self.environment)?.tier;
        let grant = Grant { tier, by: Grantor::Mode, reason: String::new() };
        Ok(Verdict::Permit(Permit { call: review.call, tool, arguments }, grant))
    }
}

impl Actor for Gate {
    type Context = Context<Self>;
}

/// A call that was questioned comes back with the answer.
#[derive(Message)]
#[rtype(result = "Verdict")]
pub struct Review {
    pub call: CallId,
    pub caller: Caller,
    pub name: String,
    pub arguments: String,
    pub answer: Option<Answer>,
}

pub enum Verdict {
    Permit(Permit, Grant),
    Question(Question),
    Denial(ToolError),
}

/// The right to run one call, with the arguments that were judged, once.
pub struct Permit {
    call: CallId,
    tool: Arc<dyn AnyTool>,
    arguments: Arguments,
}

impl Permit {
    pub(crate) fn redeem(self) -> (CallId, Arc<dyn AnyTool>, Arguments) {
        (self.call, self.tool, self.arguments)
    }
}

impl Handler<Review> for Gate {
    type Result = MessageResult<Review>;

    fn handle(&mut self, review: Review, _: &mut Context<Self>) -> Self::Result {
        MessageResult(self.review(review).unwrap_or_else(Verdict::Denial))
    }
}
