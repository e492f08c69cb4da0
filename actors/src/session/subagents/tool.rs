//! The `task` tool.

use std::sync::Arc;

use omp_engine::ToolKind;
use omp_engine::approval::{Detail, ToolApprovalDecision, ToolTier};
use omp_tools::shell::Jobs;
use omp_tools::tool::arguments::gather_into;
use omp_tools::{CallContext, Reach, Tool, ToolError, ToolSource};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::running::Running;
use super::settings::{DEPTH_LIMIT, MAX_DEPTH};
use super::{Agents, Assignment, SubagentShared, TaskBatch};
use crate::session::Services;

const MAX_TASKS: usize = 64;
const MAX_TITLE_BYTES: usize = 80;

/// The `task` tool.
pub struct Task {
    services: Arc<Services>,
    shared: Arc<SubagentShared>,
    jobs: Arc<Jobs>,
}

/// Give large, independent pieces of work to subagents, which run in parallel and each return a report. They do not see this conversation.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    tasks: Vec<TaskArgs>,
    /// Background for all of them.
    #[serde(default)]
    context: String,
    /// Each works in its own git worktree, and returns a patch.
    #[serde(default)]
    isolated: bool,
    /// Return at once, with a job.
    #[serde(default)]
    background: bool,
    /// For the tasks that name none.
    #[serde(default)]
    #[schemars(skip)]
    agent: String,
}

#[derive(Deserialize, JsonSchema)]
struct TaskArgs {
    /// The goal, what is known, and what to report.
    assignment: String,
    /// A few words, for the user.
    #[serde(default)]
    description: String,
    #[serde(default)]
    agent: String,
}

impl Task {
    pub fn new(services: &Arc<Services>, sources: &[Arc<dyn ToolSource>], jobs: Arc<Jobs>) -> Self {
        Self { services: services.clone(), shared: SubagentShared::of(services, sources), jobs }
    }
}

impl Tool for Task {
    const NAME: &'static str = "task";
    const KIND: ToolKind = ToolKind::Subagents;
    const SUBJECT: &'static [&'static str] = &["{tasks.description}", "{tasks.assignment}"];
    const ALIASES: &'static [&'static str] = &["agent"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[
        ("async", "background"),
        ("run_in_background", "background"),
        ("prompt", "assignment"),
        ("subagent_type", "agent"),
    ];
    const UNLISTED: &'static [&'static str] = &["agent"];
    const PARALLEL: bool = true;
    type Args = Args;

    fn brief(&self) -> Option<String> {
        let agents = Agents::find(&self.services.host.config).usable;
        let names = Vec::from_iter(agents.iter().map(|agent| agent.name.as_str())).join(", ");
        // Somebody who has defined agents wants the model to know what each is for.
        let are_built_in = agents.iter().all(|agent| agent.is_built_in());
        are_built_in.then(|| format!("subagents for large, independent work: {names}"))
    }

    fn understand(&self, fields: &mut Map<String, Value>) {
        gather_into("tasks", &["assignment", "description"], fields);
    }

    fn is_available(&self) -> bool {
        let deepest = self.services.host.config.get(&MAX_DEPTH).min(DEPTH_LIMIT);
        self.services.lineage.depth() < deepest
    }

    fn more_description(&self) -> String {
        let agents = Agents::find(&self.services.host.config).usable;
        let lines = agents.iter().map(|agent| format!("\n- {}: {}", agent.name, agent.description));
        let mut text = std::iter::once(" Agents:".to_owned()).chain(lines).collect();
        self.services.host.secrets.masker().mask_in_place(&mut text);
        text
    }

    /// Every call of a subagent crosses the gate again, so one that can only read needs no leave to start.
    fn decide(&self, args: &Args) -> ToolApprovalDecision {
        let changes = |assignments: Vec<Assignment>| {
            args.isolated || assignments.iter().any(|it| !it.agent.reads_only)
        };
        let tier = if assignments(args, &self.services).map_or(true, changes) {
            ToolTier::Exec
        } else {
            ToolTier::Read
        };
        ToolApprovalDecision { delegates: !args.isolated, unmasks: true, ..tier.into() }
    }

    /// Each call of a subagent is recorded on its own.
    fn reach(&self, _: &Args) -> Reach {
        Reach::Files(Vec::new())
    }

    fn details(&self, args: &Args) -> Vec<Detail> {
        let detail = |label: String, text: &str| Detail::Text { label, text: text.into() };
        let tasks = (1..).zip(&args.tasks).map(|(number, task)| {
            let agent = Some(args.agent_of(task)).filter(|name| !name.is_empty()).unwrap_or("task");
            detail(format!("{number}. {agent}"), &task.assignment)
        });
        let context = (!args.context.is_empty()).then(|| detail("For all".into(), &args.context));
        let place = args.isolated.then(|| detail("In".into(), "a git worktree each"));
        let how = args.background.then(|| detail("As".into(), "a background job"));
        tasks.chain(context).chain(place).chain(how).collect()
    }

    async fn run(&self, args: Args, context: &CallContext) -> Result<(), ToolError> {
        let assignments = assignments(&args, &self.services)
            .map_err(|why| format!("No subagent was started: {why}."))?;
        let batch = TaskBatch::new(context, self.services.clone(), self.shared.clone());
        if args.background {
            self.jobs.check_room()?;
            return Running::start(batch, assignments).leave(false, &self.jobs, context).await;
        }
        Running::start(batch, assignments).wait(&self.jobs, context).await
    }
}

impl Args {
    fn agent_of<'a>(&'a self, task: &'a TaskArgs) -> &'a str {
        if task.agent.is_empty() { &self.agent } else { &task.agent }
    }
}

fn assignments(args: &Args, services: &Services) -> Result<Vec<Assignment>, String> {
    if !(1..=MAX_TASKS).contains(&args.tasks.len()) {
        return Err(format!("give from 1 to {MAX_TASKS} tasks"));
    }
    let (agents, masker) = (Agents::find(&services.host.config), services.host.secrets.masker());
    let assignment = |(number, task): (u32, &TaskArgs)| {
        let first_line =
            |text: &str| text.trim().lines().next().map(|line| masker.mask(line).into_owned());
        let start =
            first_line(&task.assignment).ok_or(format!("task {number} has no assignment"))?;
        let mut title = first_line(&task.description).unwrap_or(start);
        title.truncate(title.floor_char_boundary(MAX_TITLE_BYTES));
        Ok(Assignment {
            agent: agents.named(args.agent_of(task)).map_err(|error| error.with_hint())?.clone(),
            title,
            text: format!("{}\n\n{}", args.context, task.assignment).trim().to_owned(),
            isolated: args.isolated,
        })
    };
    (1..).zip(&args.tasks).map(assignment).collect()
}
