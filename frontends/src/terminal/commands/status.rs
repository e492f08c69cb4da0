use omp_engine::approval::Sandbox;
use omp_engine::request::{ListMcp, McpStatus};
use omp_engine::window;
use omp_text::figures::{self, count, tokens};

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::table;

pub const COMMAND: Slash =
    Slash::new("status", "Show this session's model, mode, folder and cost", |app, _| {
        app.query(ListMcp {}, |app, mcp| {
            app.print(table(&rows(app, &mcp), &app.look.theme, app.size.columns));
        });
        Ok(())
    });

fn rows(app: &App, mcp: &McpStatus) -> Vec<(&'static str, String)> {
    let state = &app.state;
    let joined = |parts: &[&str]| {
        let present: Vec<_> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        present.join(app.look.theme.symbols.separator)
    };
    let only_if = |holds: bool, text: &'static str| if holds { text } else { "" };
    let model = state.model.as_ref().map_or("none".to_owned(), |model| {
        let thinking = model.reasoning.then(|| format!("thinking {}", state.thinking.name()));
        joined(&[&model.name(), &thinking.unwrap_or_default()])
    });
    let sandboxed = only_if(state.safeguards.sandbox == Sandbox::Workspace, "sandboxed");
    let planning = only_if(state.planning.is_on(), "plan mode");
    let (used, size) = (window::used(state), window::size(state));
    let context =
        format!("{} of {} tokens ({}%)", tokens(used), tokens(size), figures::percent(used, size));
    let cached = state.spent.cache_hit_rate().map(|rate| format!("{:.0}% cached", rate * 100.0));
    let turns = count(state.turns as usize, "turn");
    let servers: Vec<_> =
        mcp.servers.iter().map(|(name, state)| format!("{name}: {state}")).collect();
    let jobs = state.running_jobs().count();
    let rows = [
        ("Session", joined(&[&state.title, &state.id, only_if(app.unsaved, "not saved")])),
        ("Folder", app.short_path(&app.host.workspace.cwd)),
        ("Model", model),
        ("Approvals", joined(&[state.safeguards.mode.name(), sandboxed, planning])),
        ("Allowed", state.standing_rules.join(", ")),
        ("Context", if state.model.is_some() { context } else { String::new() }),
        ("Spent", joined(&[&figures::cost(&state.spent), &turns, &cached.unwrap_or_default()])),
        ("Running", if jobs > 0 { count(jobs, "job") } else { String::new() }),
        ("MCP", servers.join(", ")),
        ("Version", env!("CARGO_PKG_VERSION").to_owned()),
    ];
    rows.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}
