//! A tool describes itself once, and the terminal, editors and the exports all draw on that.

use std::sync::Arc;

use omp_actors::session::{Opening, Options, Services, Session};
use omp_draw::{self as draw, RenderOptions};
use omp_engine::{Command, Delivery, Message, Record, State, ToolKind};
use omp_test_support::{Scenario, Value, calls, json, says};
use omp_text::theme::Theme;
use omp_tools::{CallContext, Tool, ToolError};

use crate::scenario;

/// A tool that no code of the product knows of.
struct Forecast;

/// Look up the weather.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct ForecastArgs {
    day: String,
    city: String,
}

impl Tool for Forecast {
    const NAME: &'static str = "forecast";
    const KIND: ToolKind = ToolKind::Fetch;
    const SUBJECT: &'static [&'static str] = &["{city} on {day}"];
    const ARGUMENT_ALIASES: &'static [(&'static str, &'static str)] = &[("town", "city")];
    type Args = ForecastArgs;

    async fn run(&self, args: ForecastArgs, context: &CallContext) -> Result<(), ToolError> {
        context.print(format!("{}: rain in {}.", args.day, args.city)).await;
        Ok(())
    }
}

async fn take_a_turn_with_forecast(omp: &Scenario) {
    let variables = omp.variables.clone();
    let mut services =
        Services::load(&omp.project, variables, Options::default(), omp::SETTINGS).unwrap();
    services.extra_tools.push(Arc::new(Forecast));
    let session = Session::open(Arc::new(services), Opening::New).unwrap();
    session.choose_model(None).await.unwrap();
    let mut feed = session.follow().await.unwrap();
    let message = Message::from_user("go");
    session.send(Command::Prompt { message, delivery: Delivery::Steer }).await.unwrap();
    while feed.state().last_end.is_none() {
        feed.next().await.unwrap().unwrap();
    }
    session.close().await.unwrap();
}

/// The last session's last call, from its log alone: its line in the terminal, and what an editor is told.
fn last_call(omp: &Scenario) -> (String, Value) {
    let mut state = State::default();
    for event in omp.run(["replay", "last", "--events"]).ok().events() {
        state.apply(&serde_json::from_value::<Record>(event).unwrap());
    }
    let entry = state.entries.iter().rfind(|entry| entry.block.as_call().is_some()).unwrap();
    let lines = draw::entry(&state, entry, &RenderOptions::new(80, Theme::default()), 0);
    let told = omp::acp_announcement(&state, entry.seq, entry.block.as_call().unwrap());
    (lines[0].to_string(), json!(told))
}

fn after_call(tool: &str, arguments: Value) -> Scenario {
    let omp = scenario([calls(tool, arguments), says("Done.")]);
    omp.prompt("go");
    omp
}

#[test]
fn a_new_tool_is_drawn_everywhere_by_a_program_that_does_not_have_it() {
    let omp = scenario([calls("forecast", json!({"day": "Monday", "town": "Oslo"})), says("Wet.")]);
    actix::System::new().block_on(take_a_turn_with_forecast(&omp));

    let (line, told) = last_call(&omp);
    assert!(line.starts_with("✓ forecast Oslo on Monday"), "{line}");
    assert_eq!(told["title"], "forecast Oslo on Monday");
    assert_eq!(told["kind"], "fetch");
    let export = |format| omp.run(["export", "last", "--format", format]).ok().stdout;
    assert!(export("markdown").contains("- `forecast Oslo on Monday` succeeded"));
    assert!(export("html").contains(">Oslo on Monday<"));
}

#[test]
fn an_argument_under_an_alias_is_on_the_calls_line() {
    let (line, told) = last_call(&after_call("bash", json!({"cmd": "echo hi"})));
    assert!(line.starts_with("✓ bash echo hi"), "{line}");
    assert_eq!(told["title"], "bash echo hi");
}

#[test]
fn an_argument_under_two_names_is_refused() {
    let omp = after_call("bash", json!({"command": "touch a", "cmd": "touch b"}));
    let (_, told) = last_call(&omp);
    assert!(told["content"].to_string().contains("duplicate field `command`"), "{told}");
}

#[test]
fn an_editor_is_told_the_files_of_a_patch() {
    let patch = "*** Begin Patch\n*** Add File: a.txt\n+a\n*** Add File: b.txt\n+b\n*** End Patch";
    let omp = after_call("apply_patch", json!({"patch": patch}));
    let (_, told) = last_call(&omp);
    assert_eq!(told["title"], "apply_patch 2 files");
    assert_eq!(
        told["locations"],
        json!([{"path": omp.path("a.txt"), "line": 1}, {"path": omp.path("b.txt"), "line": 1}])
    );
}

#[test]
fn an_editor_is_told_the_title_of_a_cell() {
    let omp = after_call("eval", json!({"input": "*** Cell py:\"add up\"\n1 + 1"}));
    assert_eq!(last_call(&omp).1["title"], "eval add up");
}
