//! `eval`: cells, one after another, on the session's kernels.

mod printer;

use omp_engine::ToolKind;
use omp_host::Host;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use omp_engine::approval::Detail;
use omp_engine::approval::ToolApprovalDecision;
use omp_engine::cells::{self, Cell, Ending, Parsed, Setback};
use omp_engine::{Outcome, mask};
use omp_host::Config;
use omp_host::files::text_file;
use omp_tools::tool::artifact;
use omp_tools::{CallContext, CallResult, Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::context::{CellContext, waits_for_user};
use crate::kernel::settings::{JS, PYTHON, is_single_use};
use crate::kernel::{self, CellEvent, KernelActor, RunCell, ShutDown};
use crate::supervised::Supervised;
use omp_tools::approval::judge_code;
use printer::Printer;

/// A cell that makes more calls at once waits.
const MAX_CALLS: usize = 64;
/// How finely the clock is stopped while one of a cell's calls waits for the user.
const TICK: Duration = Duration::from_millis(100);
/// Ticks further apart show that omp was suspended, and that time does not count against the cell.
const MAX_TICK_GAP: Duration = Duration::from_millis(500);

/// What the helper `output()` asks for. It is no tool, and no tool can have this name.
const OUTPUT: &str = "omp.output";
const MAX_OUTPUT_BYTES: u64 = 8 << 20;

const ABORTED: &str =
    "The input was aborted, so the cell that was open, and any after it, did not run. Resend them.";

/// The `eval` tool, which owns its session's kernel actor.
pub struct Eval {
    config: Config,
    kernel: Supervised<KernelActor>,
}

/// Run Python or JavaScript cells; variables persist and the last expression is shown. Each is a line
/// `*** Cell py|js:"title" [t:30s] [rst]` (time limit, restart), then code. Has top-level await, %pip, !cmd, plots and (await in
/// js) display(v), read(path), write(path, text), output(artifact), tool.NAME({args}).
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    input: String,
}

impl Tool for Eval {
    const NAME: &'static str = "eval";
    const KIND: ToolKind = ToolKind::Cells;
    const SUBJECT: &'static [&'static str] = &["{input}"];
    const GRAMMAR: Option<&'static str> = Some(cells::GRAMMAR);
    type Args = Args;

    fn is_available(&self) -> bool {
        self.config.get(&PYTHON) || self.config.get(&JS)
    }

    fn decide(&self, args: &Args) -> ToolApprovalDecision {
        judge_code(&args.input, &self.config)
    }

    fn details(&self, args: &Args) -> Vec<Detail> {
        let detail = |(number, cell): (usize, Cell)| {
            let title = cell.title.map(|title| format!(": {title}")).unwrap_or_default();
            let reset = if cell.reset { ", in a new kernel" } else { "" };
            let label = format!("Cell {number} ({}{reset}){title}", cell.language.name());
            Detail::Code { label, language: cell.syntax.into(), code: cell.code }
        };
        (1..).zip(cells::parse(&args.input).unwrap_or_default().cells).map(detail).collect()
    }

    async fn run(&self, args: Args, context: &CallContext) -> Result<(), ToolError> {
        let parsed = cells::parse(&args.input)
            .map_err(|error| format!("In the input, {error}. No cell was run."))?;
        check(&parsed, &self.config)?;
        context.secrets.learn_from_files_named(&args.input, &context.workspace.cwd);
        let mut printer = Printer::new(context, parsed.cells.len());
        let result = self.run_cells(&parsed.cells, &mut printer, context).await;
        printer.finish(result.is_ok()).await;
        let remarks =
            parsed.stray_report().into_iter().chain(parsed.aborted.then(|| ABORTED.into()));
        for remark in remarks {
            printer.line(&format!("[{remark}]")).await;
        }
        result
    }

    async fn close(&self) {
        if let Some(kernel) = self.kernel.running() {
            let _ = kernel.send(ShutDown).await;
        }
    }
}

fn check(parsed: &Parsed, config: &Config) -> Result<(), ToolError> {
    if parsed.cells.is_empty() {
        return Err(ToolError::new(if parsed.aborted {
            ABORTED
        } else {
            "The input has no cells."
        }));
    }
    let checked = parsed.cells.iter().try_for_each(|cell| kernel::check(cell.language, config));
    checked.map_err(|error| ToolError::new(format!("No cell was run: {}.", error.with_hint())))
}

impl Eval {
    pub fn new(host: Host) -> Self {
        Self {
            config: host.config.clone(),
            kernel: Supervised::new(move || KernelActor::new(host.clone())),
        }
    }

    async fn run_cells(
        &self,
        cells: &[Cell],
        printer: &mut Printer<'_>,
        context: &CallContext,
    ) -> Result<(), ToolError> {
        let cell_context = CellContext::of(&context.reporter.state().await, context.call);
        for (index, cell) in cells.iter().enumerate() {
            printer.start_cell(index, cell).await;
            let (ending, timed_out) = self.run_cell(cell, &cell_context, printer, context).await;
            if ending == Ending::Succeeded {
                printer.end_cell(Outcome::Succeeded).await;
                continue;
            }
            let setback = Setback {
                ending,
                language: cell.language,
                index,
                cells: cells.len(),
                timed_out_ms: timed_out.then(|| cell.limit_ms()),
                is_single_use: is_single_use(cell.language, &context.config),
            };
            printer.end_cell(setback.outcome()).await;
            let (reason, _) = setback.reason_and_advice();
            return Err(ToolError::of(setback.outcome(), setback.text()).shown_as(&reason));
        }
        Ok(())
    }

    /// Runs one cell within its time limit. Returns how it ended, and whether the time ran out.
    async fn run_cell(
        &self,
        cell: &Cell,
        cell_context: &CellContext,
        printer: &mut Printer<'_>,
        context: &CallContext,
    ) -> (Ending, bool) {
        let interrupt = context.cancel.child_token();
        let (events, mut heard) = mpsc::channel(4);
        let _stops_with_the_call = interrupt.drop_guard_ref();
        let ending = self.kernel.address().send(RunCell {
            cell: cell.clone(),
            context: cell_context.clone(),
            interrupt: interrupt.clone(),
            events,
        });
        let mut deadline = Instant::now() + Duration::from_millis(cell.limit_ms());
        let mut calls = FuturesUnordered::new();
        let mut tick = Instant::now();
        let mut timed_out = false;
        loop {
            let is_wanted = !interrupt.is_cancelled();
            if !is_wanted {
                calls.clear();
            }
            tokio::select! {
                event = heard.recv(), if calls.len() < MAX_CALLS => match event {
                    Some(CellEvent::Call { name, arguments, result }) => {
                        // `context.call` would flush under a lock that the page needs meanwhile.
                        context.flush().await;
                        calls.push(call_for_cell(context, name, arguments, result));
                    }
                    Some(event) => printer.show(event).await,
                    None => break,
                },
                Some(()) = calls.next() => {}
                () = sleep_until(deadline.min(tick + TICK)), if is_wanted => {
                    let last = std::mem::replace(&mut tick, Instant::now());
                    if !calls.is_empty()
                        && waits_for_user(&context.reporter.state().await, context.call)
                    {
                        deadline += tick - last;
                    } else if tick - last > MAX_TICK_GAP {
                        deadline += tick - last - TICK;
                    } else if tick >= deadline {
                        timed_out = !interrupt.is_cancelled();
                        interrupt.cancel();
                    }
                }
                () = interrupt.cancelled(), if is_wanted => {}
            }
        }
        (ending.await.unwrap_or_else(|_| Ending::Died(kernel::BY_A_PANIC.into())), timed_out)
    }
}

async fn call_for_cell(
    context: &CallContext,
    name: String,
    arguments: String,
    result: oneshot::Sender<CallResult>,
) {
    let answer = |outcome, text| Some(CallResult { outcome, text, images: Vec::new() });
    let finished = match name.as_str() {
        Eval::NAME => answer(
            Outcome::Failed,
            "A cell cannot call eval, which would wait for that very cell.".into(),
        ),
        OUTPUT => match read_artifact(&arguments, context) {
            Ok(text) => answer(Outcome::Succeeded, text),
            Err(text) => answer(Outcome::Failed, text),
        },
        _ => context.reporter.call(context.call, name.clone(), arguments.clone()).await,
    };
    if let Some(mut finished) = finished {
        reveal(&mut finished.text, &name, &arguments, context);
        let _ = result.send(finished);
    }
}

/// A cell gets a result with its secrets, as it may write the text back to a file. What it prints is masked again.
fn reveal(text: &mut String, tool: &str, arguments: &str, context: &CallContext) {
    if mask::placeholders(text).next().is_none() {
        return;
    }
    let mut arguments = omp_engine::arguments::parse(arguments).unwrap_or_default();
    let profile = context.state.profile(tool);
    profile.resolve_aliases(&mut arguments);
    let read =
        |path: &String| text_file::salvage(&context.workspace.resolve(path), MAX_OUTPUT_BYTES);
    let source: String = profile.files(&arguments).iter().map(read).collect();
    *text = context.secrets.masker().reveal(text, source.as_bytes()).into_owned();
}

fn read_artifact(arguments: &str, context: &CallContext) -> Result<String, String> {
    let arguments: serde_json::Value = serde_json::from_str(arguments).unwrap_or_default();
    let name = arguments["id"].as_str().unwrap_or_default().trim_start_matches("artifact://");
    let path =
        name.parse().ok().and_then(|id| artifact::find(&context.session, &context.state, id));
    let path = path.ok_or(format!("There is no artifact://{name}."))?;
    text_file::read(&path, MAX_OUTPUT_BYTES).map_err(|error| error.message)
}
