//! omp's own slash commands, in an editor. One of the same name that a file defines comes first.

use omp_actors::session::Session;
use omp_engine::output::fenced;
use omp_engine::planning::PlanMode;
use omp_engine::request::{GetDiff, ListMcp, PreviewUndo, ReconnectMcp, SlashCommand, Submit};
use omp_engine::undo::Preview;
use omp_engine::{Command, Delivery, Message, State, UserError};

/// Each with its arguments and what it does.
const OWN: [(&str, &str, &str); 5] = [
    ("compact", "[FOCUS]", "Summarise the conversation, with emphasis on FOCUS"),
    ("diff", "", "Show what this session has changed"),
    ("mcp", "[reconnect [NAME]]", "Show the MCP servers, or start them again"),
    ("plan", "[accept|off|MESSAGE]", "Let the model only read until you accept its plan"),
    ("undo", "", "Put back the files that the last turn changed"),
];

/// What a command has come to.
pub enum Outcome {
    /// It is done, with this Markdown to show.
    Said(String),
    Turn,
    /// The user is to be asked about this undo.
    Undo(Box<Preview>),
}

/// The commands that are `defined`, and then omp's own.
pub fn with_own(mut defined: Vec<SlashCommand>) -> Vec<SlashCommand> {
    for (name, arguments, about) in OWN {
        if defined.iter().all(|command| command.name != name) {
            defined.push(SlashCommand {
                name: name.into(),
                arguments: arguments.into(),
                about: about.into(),
            });
        }
    }
    defined
}

/// The name of the command of omp's that a message starts with, and the message without it.
pub fn parse(message: &Message) -> Option<(&'static str, Message)> {
    let text = message.text.trim().strip_prefix('/')?;
    let (typed, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let (name, ..) = OWN.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(typed))?;
    Some((name, Message { text: rest.trim().into(), ..message.clone() }))
}

pub async fn run(
    name: &str,
    rest: Message,
    session: &Session,
    state: &State,
) -> Result<Outcome, UserError> {
    let said = match (name, &*rest.text) {
        ("compact", _) => {
            return session
                .send(Command::Compact { focus: rest.text })
                .await
                .map(|()| Outcome::Turn);
        }
        ("plan", _) => return plan(rest, session, state).await,
        ("mcp", words) => mcp(words, session).await?,
        ("diff", "") => diff(session).await?,
        ("undo", "") => return undo(session).await,
        _ => return Err(UserError::usage(format!("`/{name}` takes no arguments"))),
    };
    Ok(Outcome::Said(said))
}

async fn plan(
    mut message: Message,
    session: &Session,
    state: &State,
) -> Result<Outcome, UserError> {
    let (mode, said) = match &*message.text.to_lowercase() {
        "" | "on" => {
            (PlanMode::On, Some("Plan mode is on. `/plan accept` or `/plan off` ends it."))
        }
        "off" => (PlanMode::Off, Some("Plan mode is off.")),
        "accept" if state.last_reply().is_none() || !state.is_idle() => {
            return Err(UserError::usage("there is no finished plan to accept"));
        }
        "accept" => {
            message.text = crate::modes::CARRY_OUT_PLAN.into();
            (PlanMode::Accepted, None)
        }
        _ => (PlanMode::On, None),
    };
    session.send(Command::SetPlanMode { mode }).await?;
    match said {
        Some(said) => Ok(Outcome::Said(said.into())),
        None => session.ask(Submit::new(message, Delivery::Steer)).await.map(|_| Outcome::Turn),
    }
}

async fn mcp(words: &str, session: &Session) -> Result<String, UserError> {
    let status = match words.split_whitespace().collect::<Vec<_>>()[..] {
        [] => session.ask(ListMcp {}).await?,
        ["reconnect"] => session.ask(ReconnectMcp { name: None }).await?,
        ["reconnect", name] => session.ask(ReconnectMcp { name: Some(name.into()) }).await?,
        _ => return Err(UserError::usage("`/mcp` takes only `reconnect`, and a server's name")),
    };
    let servers = status.servers.iter().map(|(name, state)| format!("{name}: {state}"));
    Ok(listed(servers.chain(status.problems), "No MCP server is configured."))
}

async fn diff(session: &Session) -> Result<String, UserError> {
    let diff = session.ask(GetDiff { turn: None }).await?;
    let files = diff.files.iter().map(|file| {
        fenced("diff", format!("{}\n{}", file.stat.words(), file.hunks.concat()).trim_end())
    });
    let all = files.chain(diff.notes).reduce(|one, other| format!("{one}\n\n{other}"));
    Ok(all.unwrap_or("This session has changed no file.".into()))
}

async fn undo(session: &Session) -> Result<Outcome, UserError> {
    let preview = session.ask(PreviewUndo { at: None, force: false }).await?;
    if preview.undone.is_empty() {
        let lines = super::undo::lines(&preview);
        return Ok(Outcome::Said(listed(lines, "There is nothing to undo.")));
    }
    Ok(Outcome::Undo(preview.into()))
}

fn listed(lines: impl Iterator<Item = String>, if_none: &str) -> String {
    let text = lines.collect::<Vec<_>>().join("\n");
    if text.is_empty() { if_none.into() } else { fenced("", &text) }
}
