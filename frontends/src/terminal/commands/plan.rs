use omp_engine::planning::PlanMode;
use omp_engine::{Command, Delivery, UserError};

use super::{Slash, require_idle};
use crate::modes::CARRY_OUT_PLAN;
use crate::terminal::app::App;
use crate::terminal::panels::{Choice, Item};

pub const COMMAND: Slash = Slash {
    arguments: "[accept|off|MESSAGE]",
    value: |app| if app.state.planning.is_on() { "on" } else { "" }.into(),
    ..Slash::new("plan", "Let the model only read until you accept its plan", run)
};

fn run(app: &mut App, words: &str) -> Result<(), UserError> {
    match words.to_lowercase().as_str() {
        "" if app.state.planning.is_on() => app.open(question("Plan mode")),
        "" | "on" => set(app, PlanMode::On, String::new()),
        "off" => set(app, PlanMode::Off, String::new()),
        "accept" => accept(app)?,
        _ => set(app, PlanMode::On, words.to_owned()),
    }
    Ok(())
}

/// Asks what is to become of the plan that a turn has just ended with, unless the user is writing a reply already.
pub fn offer_finished_plan(app: &mut App) {
    let has_plan =
        app.state.planning.is_on() && app.state.last_reply().is_some_and(|reply| !reply.is_summary);
    if has_plan && app.state.is_idle() && app.draft.is_empty() && !app.only_watches() {
        app.open(question("Carry out this plan?").unbidden());
    }
}

/// Closes that question, once something else has settled it.
pub fn withdraw_plan_offer(app: &mut App) {
    if app.panel::<Choice<PlanMode>>().is_some_and(|choice| choice.is_unbidden()) {
        app.take_panel::<Choice<PlanMode>>();
    }
}

fn question(title: &str) -> Choice<PlanMode> {
    let answers = [
        ('y', Item::new("Accept the plan", PlanMode::Accepted).about("and have it carried out")),
        ('n', Item::new("Revise it", PlanMode::On).about("or just type what should change")),
        ('x', Item::new("Leave plan mode", PlanMode::Off).about("without accepting")),
    ];
    let picked = |app: &mut App, mode| match mode {
        PlanMode::Accepted => {
            let result = accept(app);
            app.report(result);
        }
        PlanMode::On => app.hint("say what should change"),
        PlanMode::Off => set(app, mode, String::new()),
    };
    Choice::new(title, answers, picked)
}

fn accept(app: &mut App) -> Result<(), UserError> {
    require_idle(app)?;
    if app.state.last_reply().is_none() {
        return Err(
            UserError::new("there is no plan to accept yet").hint("say what should be planned")
        );
    }
    set(app, PlanMode::Accepted, CARRY_OUT_PLAN.into());
    Ok(())
}

/// Sets the mode, and sends the message once that is in force.
fn set(app: &mut App, mode: PlanMode, message: String) {
    app.ask(Command::SetPlanMode { mode }, move |app, ()| {
        if !message.is_empty() {
            app.send_text(message, Delivery::Steer);
        }
    });
}
