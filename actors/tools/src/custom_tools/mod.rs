//! The tools that manifests define.

mod manifest;

use std::sync::{Arc, OnceLock};

use futures_util::future::LocalBoxFuture;
use manifest::{Manifest, ToolReply};
use omp_engine::ToolSpec;
use omp_engine::approval::{Detail, ToolApprovalDecision};
use omp_engine::output::one_line;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::programs::Programs;
use crate::programs::manifests::{self, Origin};
use crate::{AnyTool, Arguments, CallContext, Reporter, ToolError, ToolSource};

const KIND: &str = "tools";
const SUMMARY_CHARACTERS: usize = 80;

/// The source of a session's custom tools.
pub struct CustomTools {
    programs: Programs,
    built_in: OnceLock<Vec<String>>,
    listed: Mutex<Vec<Arc<dyn AnyTool>>>,
}

impl CustomTools {
    pub fn new(programs: Programs) -> Self {
        Self { programs, built_in: OnceLock::new(), listed: Mutex::default() }
    }

    /// The names of omp's own tools, which a manifest cannot take.
    pub fn reserve(&self, names: &[&str]) {
        self.built_in.get_or_init(|| names.iter().map(|&name| name.to_owned()).collect());
    }

    fn load(&self, warnings: &mut Vec<String>) -> Vec<Arc<dyn AnyTool>> {
        let is_built_in = |name: &String| self.built_in.get().is_some_and(|all| all.contains(name));
        let parse = |Origin { name, .. }: &Origin, keys| {
            if is_built_in(name) {
                Err(format!("omp has a tool `{name}` of its own"))
            } else {
                Manifest::parse(name, keys)
            }
        };
        let mut tools = Vec::new();
        for loaded in manifests::load(self.programs.source(), KIND, parse).admitted {
            match loaded {
                Ok(tool) => tools.push(tool),
                Err(fault) => {
                    warnings.push(format!("{fault}; it is left out until you correct it"))
                }
            }
        }
        // Of two with one name, the first found stays.
        tools.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        tools.dedup_by(|(one, _), (other, _)| one.name == other.name);
        let tool = |(origin, manifest)| Arc::new(CustomTool { origin, manifest }) as _;
        tools.into_iter().map(tool).collect()
    }
}

impl ToolSource for CustomTools {
    fn prepare<'a>(&'a self, reporter: &'a Reporter) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let mut warnings = Vec::new();
            *self.listed.lock() = self.load(&mut warnings);
            reporter.warn_once(warnings).await;
        })
    }

    fn listed(&self) -> Vec<Arc<dyn AnyTool>> {
        self.listed.lock().clone()
    }

    fn may_define(&self, name: &str) -> bool {
        manifests::find(self.programs.source(), KIND)
            .iter()
            .flatten()
            .any(|origin| origin.name == name)
    }
}

struct CustomTool {
    origin: Origin,
    manifest: Manifest,
}

impl CustomTool {
    fn accept(&self, arguments: &Arguments) -> Result<Value, ToolError> {
        self.manifest.accept(arguments).map_err(|why| ToolError::bad_arguments(self.name(), why))
    }

    async fn call(&self, arguments: Arguments, context: &CallContext) -> Result<(), ToolError> {
        let CallContext { config, secrets, state, cancel, .. } = context;
        let programs = Programs {
            config: config.clone(),
            is_subagent: state.parent.is_some(),
            secrets: secrets.clone(),
        };
        let failure = |fault| ToolError::new(format!("The tool `{}` {fault}", self.name()));
        let input = json!({"tool": self.name(), "arguments": self.accept(&arguments)?});
        let run = programs.run(&self.origin, &self.manifest.launch, input, &state.id);
        let Some(stdout) = cancel.run_until_cancelled(run).await else {
            return Err(ToolError::cancelled("[Cancelled: the program was stopped.]"));
        };
        let answer = ToolReply::parse(&stdout.map_err(failure)?)
            .map_err(|reason| failure(format!("ran, and gave a bad answer: {reason}")))?;
        context.print(answer.text.unwrap_or_default()).await;
        if let Some(summary) = answer.summary {
            let summary = one_line(&secrets.masker().mask(&summary), SUMMARY_CHARACTERS);
            context.summarize(summary).await;
        }
        answer.error.map_or(Ok(()), |error| Err(ToolError::new(error)))
    }
}

impl AnyTool for CustomTool {
    fn name(&self) -> &str {
        &self.origin.name
    }

    fn spec(&self) -> ToolSpec {
        self.manifest.spec.clone()
    }

    fn decide(&self, arguments: &Arguments) -> Result<ToolApprovalDecision, ToolError> {
        self.accept(arguments).map(|_| self.manifest.decision.clone())
    }

    fn details(&self, arguments: &Arguments) -> Vec<Detail> {
        self.accept(arguments).map(|it| self.manifest.details(&it)).unwrap_or_default()
    }

    fn plain(&self, arguments: Arguments) -> Arguments {
        self.accept(&arguments).unwrap_or(arguments)
    }

    fn run<'a>(
        &'a self,
        arguments: Arguments,
        context: &'a CallContext,
    ) -> LocalBoxFuture<'a, Result<(), ToolError>> {
        Box::pin(self.call(arguments, context))
    }
}
