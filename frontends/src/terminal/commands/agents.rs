use omp_actors::session::subagents::Agents;

use super::Slash;
use crate::terminal::panels::table;

pub const COMMAND: Slash = Slash::new("agents", "List the kinds of subagent", |app, _| {
    app.off_thread(
        |host| Agents::find(&host.config),
        |app, Agents { usable, faulty }| {
            let entries: Vec<_> =
                usable.iter().map(|agent| (&agent.name, &agent.description)).collect();
            app.print(table(&entries, &app.look.theme, app.size.columns));
            for (_, error) in faulty.iter() {
                app.fail(error);
            }
        },
    );
    Ok(())
});
