use omp_engine::UserError;
use omp_tools::snapshots::{self, Plan, Restored};

use super::{Slash, require_idle};
use crate::figures::extent;
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker, undo_table};

pub const COMMAND: Slash = Slash::new("undo", "Put back the files that the last turn changed", run);

const MAX_SHOWN: usize = 200;

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    app.seat.require_write_access().and(require_idle(app))?;
    let state = app.state.clone();
    app.off_thread(
        move |services| snapshots::plan(&services.host.workspace, &state, None),
        |app, plan| match plan {
            Ok(plan) => offer(app, plan),
            Err(error) => app.fail(&error),
        },
    );
    Ok(())
}

fn offer(app: &mut App, plan: Plan) {
    if !plan.subject.is_empty() {
        app.say(&format!("To undo {}:", plan.subject));
        app.print(undo_table(&plan, MAX_SHOWN, &app.look.theme, app.size.columns));
        plan.notes.iter().for_each(|note| app.say(note));
    }
    let (undone, disputed) = (plan.extent(), plan.disputed());
    if undone.is_empty() && disputed.is_empty() {
        let is_lost = !plan.preview().is_empty();
        return app.hint(if is_lost {
            "none of that can be put back"
        } else {
            "there is nothing to undo"
        });
    }
    let choices = [
        (!undone.is_empty())
            .then(|| Item::new(format!("Put back {}", extent(undone)), Some(false))),
        Some(Item::new("Leave everything as it is", None)),
        (!disputed.is_empty()).then(|| {
            Item::new(format!("Put back {}", extent(plan.clone().forced().extent())), Some(true))
                .about("also those changed since")
        }),
    ];
    let chosen = move |app: &mut App, forced: Option<bool>| match (forced, require_idle(app)) {
        (None, _) => {}
        (Some(forced), Ok(())) => apply(app, if forced { plan.forced() } else { plan }),
        (_, Err(error)) => app.fail(&error),
    };
    app.open(Picker::new("Undo", chosen).items(choices.into_iter().flatten()));
}

fn apply(app: &mut App, plan: Plan) {
    app.off_thread(
        move |services| plan.apply(&services.host),
        |app, restored| match restored {
            Ok(Restored { command, failures, .. }) => {
                failures.iter().for_each(|failure| app.warn(failure));
                if let Some(command) = command {
                    app.send(command);
                    app.hint("/undo takes that back");
                }
            }
            Err(error) => app.fail(&error),
        },
    );
}
