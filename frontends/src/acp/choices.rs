//! What an editor's menus can change: the approval mode, the model and its thinking. None of it is saved as a default.

use agent_client_protocol::v1::schema as acp;
use agent_client_protocol::v1::schema::SessionConfigOptionCategory as Category;
use omp_actors::session::{Services, Session};
use omp_engine::approval::Mode;
use omp_engine::{Command, State, ThinkingLevel, UserError};
use omp_host::settings::Source;
use omp_tools::approval::settings::MODE as APPROVAL_MODE;

use crate::modes;

pub const MODE: &str = "mode";
const MODEL: &str = "model";
const THINKING: &str = "thinking";

/// Lowers the default mode to `write`. People expect an editor to ask before a command runs, so `yolo` counts only if
/// they chose it.
pub fn ask_unless_told_otherwise(services: &Services) -> Result<(), UserError> {
    let is_chosen = match services.host.config.settings().source(APPROVAL_MODE.key) {
        Some(Source::Project(_)) => services.host.config.is_trusted(),
        source => source.is_some(),
    };
    if is_chosen || services.host.config.get(&APPROVAL_MODE) != Mode::Yolo {
        return Ok(());
    }
    services.host.config.set_override(APPROVAL_MODE.key, Mode::Write.name())
}

/// A mode's name in a menu, and what it means.
fn describe(mode: Mode) -> (&'static str, String) {
    let name = match mode {
        Mode::AlwaysAsk => "Always ask",
        Mode::Write => "Write",
        Mode::Yolo => "Yolo",
    };
    (name, format!("omp {}", modes::meaning(mode)))
}

/// The approval modes, with the one in force.
pub fn modes(services: &Services) -> acp::SessionModeState {
    let offered = Mode::ALL.map(|mode| {
        let (name, about) = describe(mode);
        acp::SessionMode::new(mode.name(), name).description(about)
    });
    acp::SessionModeState::new(services.host.config.safeguards().mode.name(), offered.into())
}

/// The menus for the mode, the model and its thinking.
pub fn all(services: &Services, state: &State) -> Vec<acp::SessionConfigOption> {
    let plain = |name: &str| acp::SessionConfigSelectOption::new(name.to_owned(), name);
    let modes = Vec::from(Mode::ALL.map(|mode| {
        let (name, about) = describe(mode);
        acp::SessionConfigSelectOption::new(mode.name(), name).description(about)
    }));
    let model = state.model.as_ref().map(|model| model.name()).unwrap_or_default();
    let available = services.host.providers.available_models().unwrap_or_default();
    let others = available.iter().map(|other| other.name()).filter(|name| *name != model);
    let models: Vec<_> = [model.clone()].into_iter().chain(others).map(|it| plain(&it)).collect();
    let levels = Vec::from(ThinkingLevel::ALL.map(|level| plain(level.name())));
    let mode = services.host.config.safeguards().mode.name();
    vec![
        acp::SessionConfigOption::select(MODE, "Mode", mode, modes).category(Category::Mode),
        acp::SessionConfigOption::select(MODEL, "Model", model, models).category(Category::Model),
        acp::SessionConfigOption::select(THINKING, "Thinking", state.thinking.name(), levels)
            .category(Category::ThoughtLevel),
    ]
}

/// Sets one option, and returns all of them as they then stand.
pub async fn choose(
    session: &Session,
    choice: &str,
    value: &str,
) -> Result<Vec<acp::SessionConfigOption>, UserError> {
    match choice {
        MODE => session.send(Command::SetApprovalMode { mode: modes::named(value)? }).await?,
        MODEL => session.choose_model(Some(value)).await?,
        THINKING => session.send(Command::SetThinking { level: value.parse()? }).await?,
        _ => return Err(UserError::usage(format!("there is no option `{choice}`"))),
    }
    Ok(all(session.services(), session.follow().await?.state()))
}
