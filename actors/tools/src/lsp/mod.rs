//! The `lsp` tool.

mod listing;
mod rename;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use omp_engine::approval::{Detail, ToolApprovalDecision, ToolTier};
use omp_engine::output::counted;
use omp_engine::{Caller, Outcome};
use omp_host::files::disk;
use omp_host::{Config, blocking};
use rename::Rename;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{CallContext, Tool, ToolError};
use crate::files::change::Changer;
use crate::language_servers::protocol::{SymbolPosition, hover_text, locate};
use crate::language_servers::settings::{ENABLED, TIMEOUT};
use crate::language_servers::{self, LanguageServers, Server, uri_of};
use crate::permissions::HiddenFiles;

const MAX_LINES: usize = 300;

/// The `lsp` tool.
pub struct Lsp {
    pub config: Config,
    pub servers: Arc<LanguageServers>,
    pub owns_servers: bool,
    pub changer: Changer,
}

/// Ask the file's language server. `symbols` outlines the file or, given `symbol`, searches the project. `definition`, `references`, `hover` and `rename` need `line` and `symbol`. Once used, it also reports the errors that edits bring.
#[derive(Deserialize, JsonSchema)]
pub struct LspArgs {
    action: Action,
    path: String,
    #[serde(default)]
    line: usize,
    /// A name on that line; `name#2` for its second occurrence.
    #[serde(default)]
    symbol: String,
    #[serde(default)]
    new_name: String,
    /// What the server answered to a `rename`, which then calls the tool again with it: only now are the files and the
    /// diff known, for the gate to judge and the user to see.
    #[serde(default)]
    #[schemars(skip)]
    edits: Option<Rename>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Diagnostics,
    Definition,
    References,
    Hover,
    Symbols,
    Rename,
}

impl Tool for Lsp {
    const NAME: &'static str = "lsp";
    const SUBJECT: &'static [&'static str] = &[
        "{action} {symbol} to {new_name} in {path}",
        "{action} {symbol} in {path}",
        "{action} {path}",
    ];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] =
        &[("file", "path"), ("query", "symbol")];
    const UNLISTED: &'static [&'static str] = &["edits"];
    type Args = LspArgs;

    fn brief(&self) -> Option<String> {
        Some("language server".into())
    }

    fn is_available(&self) -> bool {
        self.config.get(&ENABLED) && self.servers.is_any_here()
    }

    /// A server loads the project's plugins, build scripts and interpreters, so to start one is to run code.
    fn decide(&self, args: &LspArgs) -> ToolApprovalDecision {
        if let Some(rename) = &args.edits {
            return rename.judge(&self.changer);
        }
        let path = self.real_path(args);
        let mut decision = ToolApprovalDecision::from(ToolTier::Read);
        if let Some(handle) =
            self.servers.for_file(&path).ok().filter(|handle| !self.servers.has_been_used(handle))
        {
            decision.tier = ToolTier::Exec;
            decision.reason =
                Some(format!("it starts {}, which may run this project's code", handle.name));
            decision.scopes.push(handle.name.clone());
        }
        decision
    }

    fn details(&self, args: &LspArgs) -> Vec<Detail> {
        if let Some(rename) = &args.edits {
            return self.changer.details(rename);
        }
        let server = self
            .servers
            .for_file(&self.real_path(args))
            .map(|handle| self.servers.command_line(&handle));
        let line = if args.line == 0 { String::new() } else { format!(":{}", args.line) };
        let fields = [
            ("Action", format!("{:?}", args.action).to_lowercase()),
            ("File", format!("{}{line}", args.path)),
            ("Symbol", args.symbol.clone()),
            ("New name", args.new_name.clone()),
            ("Server", server.unwrap_or_default()),
        ];
        let given = fields.into_iter().filter(|(_, text)| !text.is_empty());
        given.map(|(label, text)| Detail::Text { label: label.into(), text }).collect()
    }

    async fn run(&self, mut args: LspArgs, context: &CallContext) -> Result<(), ToolError> {
        if let Some(rename) = args.edits.take() {
            return if is_called_by_itself(context) {
                self.changer.run(rename, context).await
            } else {
                Err(ToolError::new("`lsp` takes no `edits`. Nothing was run."))
            };
        }
        let path = self.real_path(&args);
        let text = language_servers::read(&path)
            .map_err(|why| format!("Cannot read `{}`: {why}.", args.path))?;
        let handle = self.servers.for_file(&path)?;
        let target = target(&args, &text)?;
        let hidden = HiddenFiles::around(&path, &self.config).map_err(|error| error.with_hint())?;
        let limit = Duration::from_secs(self.config.get(&TIMEOUT).into());
        let asking = self.servers.with(&handle, async |server| {
            server.catch_up(|_| true).await?;
            let is_new = !server.is_open(&path);
            server.show(&path, text.clone()).await?;
            if !is_new {
                server.doubt(&path);
            }
            // Only a server that has checked a file is sure to have loaded the project around it.
            if is_new && args.action != Action::Diagnostics {
                let _ = omp_host::awake::timeout(limit / 4, server.diagnostics(&path)).await;
            }
            let (mut answer, is_idle) =
                ask(server, &args, &path, target.as_ref(), limit / 2).await?;
            let withholds = match args.action {
                // A hover quotes the definition, and with it a constant's value.
                Action::Hover if !hidden.is_empty() => {
                    let position = target.as_ref().map(|target| target.position);
                    let params =
                        json!({"textDocument": {"uri": uri_of(&path)}, "position": position});
                    let mut places = server.definition(params).await?;
                    listing::leave_out(&hidden, &mut places) && !answer.take().is_null()
                }
                _ => listing::leave_out(&hidden, &mut answer),
            };
            let caveat = match args.action {
                _ if withholds => Some("The user's rules keep some files out of it.".into()),
                Action::Diagnostics if answer == json!([]) => {
                    server.caveat().or_else(|| server.errors_elsewhere(&path))
                }
                _ => server.caveat(),
            };
            Ok((answer, is_idle, caveat))
        });
        let name = &handle.name;
        let asking = context.cancel.run_until_cancelled(omp_host::awake::timeout(limit, asking));
        let Ok(answer) = asking.await.ok_or_else(ToolError::stopped)? else {
            let seconds = limit.as_secs();
            let fate =
                if handle.stop_unless_working() { "is still at work" } else { "was stopped" };
            return Err(ToolError::new(format!(
                "The language server {name} did not answer within {seconds} s (`lsp.timeout`), and {fate}."
            )));
        };
        let (answer, is_idle, caveat) = answer?;
        match target.filter(|_| args.action == Action::Rename) {
            Some(_) if !is_idle => Err(ToolError::new(format!(
                "{name} is still indexing, and could miss some uses. Try again."
            ))),
            Some(target) => {
                let rename = Rename::new(&answer, target.name, &path, &self.config)?;
                carry_out(rename, &args, context).await
            }
            None => {
                let busy = (!is_idle).then(|| "It is still at work. Ask again.".to_owned());
                let doubt = caveat.or(busy);
                report(args.action, answer, doubt.is_none(), context).await?;
                if let Some(doubt) = doubt {
                    context.start_line();
                    context.print(format!("[{name}'s answer may be incomplete. {doubt}]")).await;
                }
                Ok(())
            }
        }
    }

    async fn close(&self) {
        // A subagent shares its parent's servers, and leaves them running.
        if self.owns_servers {
            self.servers.shut_down().await;
        }
    }
}

async fn carry_out(rename: Rename, args: &LspArgs, context: &CallContext) -> Result<(), ToolError> {
    let LspArgs { path, symbol, new_name, .. } = args;
    let arguments = json!({"action": "rename", "path": path, "symbol": symbol, "new_name": new_name, "edits": rename});
    let result = context.call(<Lsp as Tool>::NAME.into(), arguments.to_string()).await;
    match result.map(|result| (result.outcome, result.text)) {
        Some((Outcome::Succeeded, text)) => context.print_verbatim(&text),
        Some((Outcome::Cancelled | Outcome::Skipped, _)) | None => {
            return Err(ToolError::stopped());
        }
        Some((_, text)) => return Err(ToolError::new(text)),
    }
    Ok(())
}

fn is_called_by_itself(CallContext { state, call, .. }: &CallContext) -> bool {
    matches!(state.call(*call).map(|call| call.caller), Some(Caller::Call { parent })
        if state.call(parent).is_some_and(|parent| parent.name == <Lsp as Tool>::NAME))
}

impl Lsp {
    fn real_path(&self, args: &LspArgs) -> std::path::PathBuf {
        let path = self.config.workspace.resolve(&args.path);
        disk::real_path(&path).unwrap_or(path)
    }
}

fn target<'a>(args: &'a LspArgs, text: &str) -> Result<Option<SymbolPosition<'a>>, String> {
    if matches!(args.action, Action::Diagnostics | Action::Symbols) {
        return Ok(None);
    }
    let (symbol, target) = (&args.symbol, locate(text, args.line, &args.symbol)?);
    match args.action {
        Action::Rename if args.new_name.trim().is_empty() => {
            Err("`rename` needs `new_name`.".into())
        }
        Action::Rename if target.is_ambiguous => {
            Err(format!("`{symbol}` is on that line more than once. Say which, as `{symbol}#1`."))
        }
        _ => Ok(Some(target)),
    }
}

/// The server's answer, and whether it had finished its own work, for which it has `patience`.
async fn ask(
    server: &mut Server,
    args: &LspArgs,
    path: &Path,
    target: Option<&SymbolPosition<'_>>,
    patience: Duration,
) -> Result<(Value, bool), String> {
    let mut params = json!({"textDocument": {"uri": uri_of(path)}});
    if let Some(target) = target {
        params["position"] = json!(target.position);
    }
    let method = match args.action {
        Action::Diagnostics => {
            let (found, is_idle) = server.check(path, patience).await?;
            return Ok((found.iter().map(|it| it.describe(&args.path)).collect(), is_idle));
        }
        Action::Definition => "textDocument/definition",
        Action::Hover => "textDocument/hover",
        Action::References => {
            params["context"] = json!({"includeDeclaration": true});
            "textDocument/references"
        }
        Action::Rename => {
            params["newName"] = args.new_name.trim().into();
            "textDocument/rename"
        }
        Action::Symbols if args.symbol.is_empty() => "textDocument/documentSymbol",
        Action::Symbols => {
            params = json!({"query": args.symbol});
            "workspace/symbol"
        }
    };
    let is_idle = server.becomes_idle(patience).await?;
    Ok((server.request(method, params).await?, is_idle))
}

/// Says that there is nothing only if the answer `is_sure`.
async fn report(
    action: Action,
    answer: Value,
    is_sure: bool,
    context: &CallContext,
) -> Result<(), ToolError> {
    let cwd = context.workspace.cwd.clone();
    let (lines, one, many) = match action {
        Action::Hover => {
            let text = hover_text(&answer["contents"]);
            if text.is_empty() && !is_sure {
                return Ok(());
            }
            context
                .print(if text.is_empty() { "The server has nothing to say of it." } else { &text })
                .await;
            return Ok(());
        }
        Action::Diagnostics => (Vec::deserialize(answer), "problem", "problems"),
        Action::Symbols => (listing::symbols(answer, &cwd), "symbol", "symbols"),
        _ => (blocking(move || listing::places(answer, &cwd)).await, "place", "places"),
    };
    let mut lines =
        lines.map_err(|error| format!("The server's answer cannot be read: {error}."))?;
    let count = lines.len();
    if count == 0 && !is_sure {
        return Ok(());
    }
    context.summarize(counted(count as u64, one, many)).await;
    lines.truncate(MAX_LINES);
    lines
        .extend((count > MAX_LINES).then(|| format!("[The first {MAX_LINES} of {count} {many}.]")));
    context.print(if count == 0 { format!("No {many} found.") } else { lines.join("\n") }).await;
    Ok(())
}
