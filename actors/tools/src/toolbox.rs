//! A session's tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::future::join_all;
use omp_engine::profile::MORE_TOOLS;
use omp_engine::{Caller, Profiles, ToolKind, ToolProfile, ToolSpec, UserError};
use parking_lot::Mutex;

use crate::hooks::Hooks;
use crate::more_tools::MoreTools;
use crate::permissions::Permissions;
use crate::{AnyTool, Reporter, ToolError, ToolSource};

/// A session with no more tools than this declares them all, as somebody has picked each.
const FEW_TOOLS: usize = 9;

/// Says whether a session may offer the tool of this name and profile.
pub type Filter = Box<dyn Fn(&str, &ToolProfile) -> bool + Send + Sync>;

/// The tools of one session, and the hooks around their calls.
pub struct Toolbox {
    /// In the order in which requests list them.
    tools: Vec<Arc<dyn AnyTool>>,
    sources: Vec<Arc<dyn ToolSource>>,
    is_allowed: Filter,
    /// Requests list `apply_patch` in place of `edit`. Either may be called, as the history may show both.
    patches: AtomicBool,
    pub hooks: Arc<Hooks>,
    /// Read as each turn starts, and before that only if a call needs them.
    permissions: Mutex<Option<Result<Arc<Permissions>, UserError>>>,
}

impl Toolbox {
    pub fn new(
        tools: Vec<Arc<dyn AnyTool>>,
        sources: Vec<Arc<dyn ToolSource>>,
        is_allowed: Filter,
        hooks: Hooks,
    ) -> Self {
        Self {
            tools,
            sources,
            is_allowed,
            patches: AtomicBool::default(),
            hooks: hooks.into(),
            permissions: Mutex::default(),
        }
    }

    /// The permission rules of the present turn.
    pub fn permissions(&self) -> Result<Arc<Permissions>, UserError> {
        let load = || Permissions::load(&self.hooks.programs.config).map(Arc::new);
        self.permissions.lock().get_or_insert_with(load).clone()
    }

    /// Chooses between `apply_patch` and `edit` for the requests to come.
    pub fn prefer_patches(&self, patches: bool) {
        self.patches.store(patches, Ordering::Relaxed);
    }

    /// Settles which tools and hooks the coming turn has.
    pub async fn prepare(&self, reporter: &Reporter) -> Result<(), UserError> {
        self.permissions.lock().take();
        self.permissions()?;
        join_all(self.own_sources().map(|source| source.prepare(reporter))).await;
        let names = || self.listed().map(|tool| tool.name().to_owned()).collect();
        self.hooks.start_turn(names, reporter).await
    }

    pub async fn close(&self) {
        let sources = self.own_sources().map(|source| source.close());
        join_all(self.tools.iter().map(|tool| tool.close()).chain(sources)).await;
    }

    /// The sources that this session starts and ends. A subagent has none, as it borrows its parent's as they stand.
    fn own_sources(&self) -> impl Iterator<Item = &Arc<dyn ToolSource>> {
        self.sources.iter().filter(|_| !self.hooks.programs.is_subagent)
    }

    /// The tools that requests declare.
    pub fn specs(&self) -> Vec<ToolSpec> {
        let (declared, more) = self.split();
        declared.iter().map(|tool| tool.spec()).chain(more.map(|more| more.spec())).collect()
    }

    /// The offered tools that are declared in full, and the one that stands for the rest.
    fn split(&self) -> (Vec<Arc<dyn AnyTool>>, Option<MoreTools>) {
        let mut declared: Vec<_> = self.offered().collect();
        let are_many = declared.len() > FEW_TOOLS;
        let rest: Vec<_> =
            declared.extract_if(.., |tool| are_many && tool.brief().is_some()).collect();
        (declared, (!rest.is_empty()).then_some(MoreTools(rest)))
    }

    /// How the built-in tools describe themselves, whether they are offered or not.
    pub fn profiles(&self) -> Profiles {
        self.tools.iter().map(|tool| (tool.name().into(), tool.profile().into())).collect()
    }

    /// The profile of the tool of this name. Only a built-in tool says anything in it.
    pub fn profile(&self, name: &str) -> ToolProfile {
        let tool = self.tools.iter().find(|tool| tool.name() == name);
        tool.map(|tool| tool.profile()).unwrap_or_default()
    }

    /// The user may run any tool. The model, and calls on its behalf, only those that are offered.
    pub fn find(&self, name: &str, caller: Caller) -> Result<Arc<dyn AnyTool>, ToolError> {
        if name == MORE_TOOLS
            && let (_, Some(more)) = self.split()
        {
            return Ok(Arc::new(more));
        }
        let found = self.listed().find(|tool| tool.name() == name);
        let found = found.or_else(|| self.sources.iter().find_map(|source| source.unlisted(name)));
        let by_user = caller.is_users();
        found.filter(|tool| by_user || self.is_offered(&**tool)).ok_or_else(|| {
            let offered: Vec<_> = self.offered().map(|tool| tool.name().to_owned()).collect();
            ToolError::new(format!(
                "There is no tool `{name}`. The tools are: {}.",
                offered.join(", ")
            ))
        })
    }

    /// A tool that is defined at run time cannot take a built-in one's name.
    fn listed(&self) -> impl Iterator<Item = Arc<dyn AnyTool>> {
        let defined = self.sources.iter().flat_map(|source| source.listed());
        let is_new =
            |tool: &Arc<dyn AnyTool>| self.tools.iter().all(|own| own.name() != tool.name());
        self.tools.iter().cloned().chain(defined.filter(is_new))
    }

    fn offered(&self) -> impl Iterator<Item = Arc<dyn AnyTool>> {
        let mut offered: Vec<_> = self.listed().filter(|tool| self.is_offered(&**tool)).collect();
        // `--tools` or an agent's definition may allow only one of the two, and then that one stays.
        let patcher = offered.iter().position(|tool| tool.profile().kind == ToolKind::Patch);
        let family = patcher.and_then(|place| offered[place].profile().family);
        let editor = offered.iter().position(|tool| Some(tool.name()) == family.as_deref());
        if let Some((patcher, editor)) = patcher.zip(editor) {
            offered.remove(if self.patches.load(Ordering::Relaxed) { editor } else { patcher });
        }
        offered.into_iter()
    }

    fn is_offered(&self, tool: &dyn AnyTool) -> bool {
        tool.is_available() && (self.is_allowed)(tool.name(), &tool.profile())
    }
}
