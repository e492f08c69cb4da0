//! What a tool is.

pub mod arguments;
pub mod artifact;
pub(crate) mod coerce;
mod context;
pub mod excerpt;
pub(crate) mod output;
mod redraws;
mod reporter;
pub(crate) mod schema;
mod source;

use arguments::parse;
use futures_util::future::LocalBoxFuture;
use omp_engine::approval::shell::Commands;
use omp_engine::approval::{Detail, ToolApprovalDecision, ToolTier};
use omp_engine::{CallFacts, Outcome, ToolKind, ToolProfile, ToolSpec};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::path::PathBuf;

pub use context::CallContext;
pub use reporter::{CallResult, MAX_UNWRITTEN, Mailbox, NestedCall, Reporter, Warned};
pub use source::ToolSource;

/// A call's arguments, which are always a JSON object.
pub type Arguments = Value;

/// Why a call did not succeed. The text follows whatever the call printed, and tells the model what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError {
    pub outcome: Outcome,
    pub text: String,
    pub facts: Box<CallFacts>,
}

impl ToolError {
    pub fn of(outcome: Outcome, text: impl Into<String>) -> Self {
        Self { outcome, text: text.into(), facts: Box::default() }
    }

    pub fn new(text: impl Into<String>) -> Self {
        Self::of(Outcome::Failed, text)
    }

    pub fn cancelled(text: impl Into<String>) -> Self {
        Self::of(Outcome::Cancelled, text)
    }

    /// Arguments that the tool of this name cannot run with.
    pub fn bad_arguments(tool: &str, why: impl std::fmt::Display) -> Self {
        Self::new(format!("Bad arguments for `{tool}`: {why}. Nothing was run."))
    }

    /// A cancellation of which there is nothing more to say.
    pub fn stopped() -> Self {
        Self::cancelled("[Cancelled.]").shown_as("")
    }

    /// A call that was not run. People are shown the `reason`, and the model is also told not to work around it.
    pub fn refusal(outcome: Outcome, reason: &str, advice: &str) -> Self {
        let text = format!("{reason} Nothing was run. Do not try it another way{advice}");
        Self::of(outcome, text).shown_as(reason)
    }

    /// Has people shown `reason` in place of the text, which is then for the model alone.
    #[must_use]
    pub fn shown_as(self, reason: &str) -> Self {
        Self { facts: CallFacts::closing(&self.text, reason).into(), ..self }
    }
}

impl From<String> for ToolError {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

/// Which files a call may change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Any file in the workspace.
    Workspace,
    /// Any file in the workspace, though it only runs tests or other checks that write no sources.
    Checks,
    /// Only the files at these real paths, of which there may be none.
    Files(Vec<PathBuf>),
}

/// A tool whose arguments are a Rust type. That one type is its parser, its schema and, through its doc comments, the
/// text that the model reads.
pub trait Tool: Send + Sync + 'static {
    const NAME: &'static str;
    /// See [`ToolKind`].
    const KIND: ToolKind = ToolKind::Other;
    /// See [`ToolProfile::subject`].
    const SUBJECT: &'static [&'static str] = &[];
    /// See [`ToolProfile::family`].
    const FAMILY: Option<&'static str> = None;
    /// See [`ToolProfile::companion`].
    const COMPANION: Option<&'static str> = None;
    /// See [`ToolProfile::aliases`].
    const ALIASES: &'static [&'static str] = &[];
    /// See [`ToolProfile::argument_aliases`]. A `serde` alias would hide the argument from hooks and frontends.
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[];
    /// Arguments that it takes, though they are not worth their bytes in every request.
    const UNLISTED: &'static [&'static str] = &[];
    /// See [`ToolSpec::parallel`].
    const PARALLEL: bool = false;
    /// See [`ToolSpec::grammar`].
    const GRAMMAR: Option<&'static str> = None;
    /// The tier of its calls, unless [`Tool::decide`] tells them apart.
    const TIER: ToolTier = ToolTier::Exec;
    type Args: DeserializeOwned + JsonSchema;

    /// A tool that cannot work here is not offered.
    fn is_available(&self) -> bool {
        true
    }

    /// What the doc comment of its arguments cannot say, because it depends on the user's files.
    fn more_description(&self) -> String {
        String::new()
    }

    /// For a tool that is seldom used, the few words that requests have in place of its description and schema.
    fn brief(&self) -> Option<String> {
        None
    }

    /// Puts arguments in the shapes of other agents' tools into this one's. Their aliases are resolved by then. Doing
    /// it twice must change nothing more.
    fn understand(&self, _: &mut Map<String, Value>) {}

    /// What the gate is told about a call.
    fn decide(&self, _: &Self::Args) -> ToolApprovalDecision {
        Self::TIER.into()
    }

    /// The shell commands that a call consists of. That may take some work, so the gate wants them only for a call that
    /// it might ask about or refuse.
    fn commands(&self, _: &Self::Args) -> Commands {
        Commands::default()
    }

    /// Which files a call above the read tier may change, so that undo can tell its changes from anybody else's.
    fn reach(&self, _: &Self::Args) -> Reach {
        Reach::Workspace
    }

    /// What the user is shown when asked. With none, that is the arguments as they came.
    fn details(&self, _: &Self::Args) -> Vec<Detail> {
        Vec::new()
    }

    /// Runs on the actors' thread, so anything slow goes to a blocking one. It must return soon after it is cancelled.
    fn run(
        &self,
        args: Self::Args,
        context: &CallContext,
    ) -> impl Future<Output = Result<(), ToolError>>;

    /// The session is closing: the last chance to end gently what the tool keeps running between calls.
    fn close(&self) -> impl Future<Output = ()> {
        async {}
    }
}

/// Any tool, including one that is defined at run time.
pub trait AnyTool: Send + Sync {
    fn name(&self) -> &str;
    fn spec(&self) -> ToolSpec;
    fn profile(&self) -> ToolProfile {
        ToolProfile::default()
    }
    /// See [`Tool::brief`].
    fn brief(&self) -> Option<String> {
        None
    }
    /// False for an MCP or custom tool, which is what `tools.approval._default` is about.
    fn is_built_in(&self) -> bool {
        false
    }
    fn is_available(&self) -> bool {
        true
    }
    /// For a tool of an MCP server, the server's name and the server's own name for the tool.
    fn server_and_name(&self) -> Option<(String, String)> {
        None
    }
    /// Fails for arguments that the tool could not run with, so that nobody is asked about those.
    fn decide(&self, arguments: &Arguments) -> Result<ToolApprovalDecision, ToolError>;
    /// See [`Tool::details`].
    fn details(&self, _: &Arguments) -> Vec<Detail> {
        Vec::new()
    }
    /// See [`Tool::commands`].
    fn commands(&self, _: &Arguments) -> Commands {
        Commands::default()
    }
    /// See [`Tool::reach`].
    fn reach(&self, _: &Arguments) -> Reach {
        Reach::Workspace
    }
    /// The arguments as the tool would take them, under the names and types of its schema. A hook looks for no others.
    fn plain(&self, arguments: Arguments) -> Arguments {
        arguments
    }
    fn run<'a>(
        &'a self,
        arguments: Arguments,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>>;
    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

impl<T: Tool> AnyTool for T {
    fn name(&self) -> &str {
        T::NAME
    }

    fn is_built_in(&self) -> bool {
        true
    }

    fn profile(&self) -> ToolProfile {
        ToolProfile {
            family: T::FAMILY.map(Into::into),
            companion: T::COMPANION.map(Into::into),
            aliases: T::ALIASES.iter().map(|&alias| alias.into()).collect(),
            parallel: T::PARALLEL,
            ..ToolProfile::new(T::KIND, T::SUBJECT, T::ARGUMENT_ALIASES)
        }
    }

    fn brief(&self) -> Option<String> {
        Tool::brief(self)
    }

    fn spec(&self) -> ToolSpec {
        let mut parameters = schema::listed::<T>();
        let description = parameters.remove("description").unwrap_or_default();
        ToolSpec {
            name: T::NAME.to_owned(),
            description: description.as_str().unwrap_or_default().to_owned()
                + &self.more_description(),
            parameters: parameters.to_value(),
            grammar: T::GRAMMAR.map(str::to_owned),
            parallel: T::PARALLEL,
        }
    }

    fn is_available(&self) -> bool {
        Tool::is_available(self)
    }

    fn decide(&self, arguments: &Arguments) -> Result<ToolApprovalDecision, ToolError> {
        Ok(Tool::decide(self, &parse(self, arguments)?.args))
    }

    fn details(&self, arguments: &Arguments) -> Vec<Detail> {
        parse(self, arguments).map(|it| Tool::details(self, &it.args)).unwrap_or_default()
    }

    fn commands(&self, arguments: &Arguments) -> Commands {
        parse(self, arguments).map(|it| Tool::commands(self, &it.args)).unwrap_or_default()
    }

    fn reach(&self, arguments: &Arguments) -> Reach {
        parse(self, arguments).map_or(Reach::Workspace, |it| Tool::reach(self, &it.args))
    }

    fn plain(&self, mut arguments: Arguments) -> Arguments {
        let _ = arguments::make_plain(self, &mut arguments);
        arguments
    }

    fn run<'a>(
        &'a self,
        arguments: Arguments,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>> {
        Box::pin(async move {
            let arguments::Parsed { args, note } = parse(self, &arguments)?;
            if let Some(note) = note {
                context.print(note).await;
            }
            Tool::run(self, args, context).await
        })
    }

    fn close(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(Tool::close(self))
    }
}
