use omp_engine::planning::PlanMode;
use omp_engine::{Command, Delivery, UserError};

use super::{Slash, require_idle};
use crate::terminal::app::App;
use crate::terminal::panels::{Item, Picker};

const GO_AHEAD: &str = "Carry out the plan.";

pub const COMMAND: Slash = Slash {
    arguments: "[accept|off|MESSAGE]",
    value: |app| if app.state.planning.is_on() { "on" } else { "" }.into(),
    ..Slash::new("plan", "Let the model only read until you accept its plan", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    match words.to_lowercase().as_str() {
        "" if app.state.planning.is_on() => offer(app),
        "" | "on" => set(app, PlanMode::On, String::new()),
        "off" => set(app, PlanMode::Off, String::new()),
        "accept" => accept(app)?,
        _ => set(app, PlanMode::On, words.to_owned()),
    }
    Ok(())
}

fn offer(app: &mut App) {
    let items = [
        Item::new("Accept the plan", PlanMode::Accepted).about("and have it carried out"),
        Item::new("Keep planning", PlanMode::On),
        Item::new("Leave plan mode", PlanMode::Off).about("without accepting"),
    ];
    let picked = |app: &mut App, mode| match mode {
        PlanMode::Accepted => {
            let result = accept(app);
            app.report(result);
        }
        mode => set(app, mode, String::new()),
    };
    app.open(Picker::new("Plan mode", picked).items(items));
}

fn accept(app: &mut App) -> Result<(), UserError> {
    require_idle(app)?;
    if app.state.last_reply().is_none() {
        return Err(
            UserError::new("there is no plan to accept yet").hint("say what should be planned")
        );
    }
    set(app, PlanMode::Accepted, GO_AHEAD.into());
    Ok(())
}

/// The message goes only once the mode is in force.
fn set(app: &mut App, mode: PlanMode, message: String) {
    app.ask(Command::SetPlanMode { mode }, move |app, ()| {
        if !message.is_empty() {
            app.send_text(message, Delivery::Steer);
        }
    });
}
