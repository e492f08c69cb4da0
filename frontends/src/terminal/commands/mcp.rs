//! `/mcp`: the servers' states, and starting them again.

use omp_engine::UserError;
use omp_engine::request::{ListMcp, McpStatus, ReconnectMcp};

use super::Slash;
use crate::terminal::app::App;
use crate::terminal::panels::table;

pub const COMMAND: Slash = Slash {
    arguments: "[reconnect [NAME]]",
    ..Slash::new("mcp", "Show the MCP servers, or start them again", run)
};

fn run(app: &mut App, arguments: &str) -> Result<(), UserError> {
    let (action, name) = arguments.split_once(' ').unwrap_or((arguments, ""));
    match (action.to_lowercase().as_str(), name.trim()) {
        ("" | "list", "") => app.query(ListMcp {}, show),
        ("reconnect", name) | ("reload", name @ "") => {
            app.hint("reconnecting");
            app.query(ReconnectMcp { name: (!name.is_empty()).then(|| name.to_owned()) }, show);
        }
        _ => {
            return Err(UserError::usage("`/mcp` takes only `reconnect`, and a server's name")
                .hint("add, remove and log in with `omp mcp` in a shell"));
        }
    }
    Ok(())
}

fn show(app: &mut App, McpStatus { servers, problems }: McpStatus) {
    if servers.is_empty() {
        app.say("No MCP server is configured. Add one with `omp mcp add`.");
    } else {
        app.print(table(&servers, &app.look.theme, app.size.columns));
    }
    for problem in problems.iter() {
        app.warn(problem);
    }
}
