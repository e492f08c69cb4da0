//! The actions of `/memory` and `omp memory`. Each returns what to tell the user.

use omp_engine::memory::Backend;
use omp_engine::memory::blocks::MentalModel;
use omp_engine::memory::text::to_the_minute;
use omp_engine::output::counted;
use omp_engine::request::{Consent, MemoryAction};
use omp_engine::{State, UserError};
use omp_host::blocking;
use omp_replay::in_order;
use omp_replay::memory::{Calls, TurnLog};
use omp_store::Listing;

use super::hindsight::{self, Server, models};
use super::settings::{API_URL, BACKEND};
use super::{Progress, Scope, local};

const IS_OFF: &str =
    "Memory is off, so nothing was done. Set `memory.backend` to `local` or `hindsight`.";

/// Carries out an action, for `session` if one is open.
pub async fn perform(
    action: MemoryAction,
    scope: &Scope,
    session: Option<State>,
) -> Result<String, UserError> {
    let server = &Server::new(scope.clone());
    let (lines, otherwise) = match action {
        MemoryAction::View => return view(scope, session).await,
        MemoryAction::Status => return status(scope).await,
        MemoryAction::Clear => return clear(scope).await,
        _ if scope.memories.backend() != Backend::Hindsight => {
            return Err(UserError::new("only Hindsight has mental models")
                .hint("set `memory.backend` to `hindsight`"));
        }
        MemoryAction::ListModels => {
            let row = |model: MentalModel| {
                let refreshed = model.last_refreshed_at.unwrap_or("never".into());
                format!("{}  {}, refreshed {refreshed}", model.id, model.name)
            };
            (
                models::list(server).await?.into_iter().map(row).collect(),
                "There are no mental models yet.",
            )
        }
        MemoryAction::ShowModel { model: id } => {
            let content = models::find(server, &id).await?.content;
            (Vec::from_iter(content.filter(|it| !it.trim().is_empty())), "It is still empty.")
        }
        MemoryAction::ModelHistory { model: id } => (
            models::history(server, &models::find(server, &id).await?).await?,
            "It has not changed yet.",
        ),
        MemoryAction::RefreshModels { model: id } => {
            let mut chosen = match &id {
                Some(id) => vec![models::find(server, id).await?],
                None => models::list(server).await?,
            };
            chosen.retain(|model| {
                id.is_some() || model.trigger["refresh_after_consolidation"] == true
            });
            for model in &chosen {
                models::refresh(server, model).await?;
            }
            (
                chosen.iter().map(|it| format!("Refreshing {}.", it.id)).collect(),
                "There is none to refresh.",
            )
        }
        MemoryAction::SeedModels => {
            let created = models::seed(server, &models::list(server).await?).await?;
            (created.iter().map(|id| format!("Created {id}.")).collect(), "None is missing.")
        }
        MemoryAction::DeleteModel { model: id } => {
            models::delete(server, &models::find(server, &id).await?).await?;
            (vec![format!("Deleted {id}.")], "")
        }
    };
    Ok(if lines.is_empty() { otherwise.to_owned() } else { lines.join("\n").trim_end().to_owned() })
}

/// What `session` is told or, with none, what a session would be or the newest one was.
async fn view(scope: &Scope, session: Option<State>) -> Result<String, UserError> {
    let backend = scope.memories.backend();
    let prompt_of = move |state: State| {
        state.memory.prompt.filter(|it| state.memory.choice.backend == backend && !it.is_empty())
    };
    let scope = scope.clone();
    let shown = match (backend, session.and_then(prompt_of)) {
        (Backend::Off, _) => return Ok(IS_OFF.into()),
        (_, Some(prompt)) => prompt.to_string(),
        (Backend::Local, None) => local::block(&scope, &State::default())?,
        (Backend::Hindsight, None) => {
            let newest = move || {
                let sessions = scope.sessions()?;
                let mut used = sessions.iter().filter(|it| it.meta.memory.contains(&backend));
                Ok::<_, UserError>(used.find_map(|listing| {
                    let state = scope.session(&listing.id).load().ok()?.state;
                    Some(format!("Session {} was told:\n\n{}", listing.short_id, prompt_of(state)?))
                }))
            };
            blocking(newest).await?.unwrap_or_default()
        }
    };
    Ok(if shown.is_empty() {
        "Memory is empty: nothing goes into the prompt yet.".into()
    } else {
        shown
    })
}

/// Describes the backend in force, what is pending and the last error.
async fn status(scope: &Scope) -> Result<String, UserError> {
    let mut rows = match scope.memories.backend() {
        Backend::Off if scope.setting(&BACKEND) == Backend::Hindsight => {
            return Ok(format!("backend:    off, since `{}` is empty", API_URL.key));
        }
        Backend::Off => return Ok("backend:    off".into()),
        Backend::Local => local::status(scope).await?,
        Backend::Hindsight => hindsight::status(scope).await?,
    };
    rows.insert(1, ("project", scope.project.to_string()));
    rows.push(("last error", scope.last_error().unwrap_or("none".into())));
    let rows = rows.iter().map(|(name, value)| format!("{:12}{value}", format!("{name}:")));
    Ok(rows.collect::<Vec<_>>().join("\n"))
}

/// Deletes local memory, or sends Hindsight what is due so that the next prompt recalls afresh.
async fn clear(scope: &Scope) -> Result<String, UserError> {
    let said = match scope.memories.backend() {
        Backend::Off => return Ok(IS_OFF.into()),
        Backend::Local => {
            let cleared = scope.clone();
            blocking(move || local::clear(&cleared)).await?;
            format!(
                "Deleted {}. `omp memory rebuild` makes it again from the logs.",
                scope.folder().display()
            )
        }
        Backend::Hindsight => {
            let server = Server::new(scope.clone());
            let sent = match hindsight::deliver_project(&server, true).await {
                Ok(_) => "What was due has been sent".to_owned(),
                Err(error) => format!("What is due stays in the logs for later ({error})"),
            };
            let bank = scope.bank().id;
            format!(
                "{sent}, and the next prompt recalls afresh. The server keeps its data: to erase that, delete the bank `{bank}` there."
            )
        }
    };
    scope.forget_error();
    Ok(said)
}

/// The sessions that a rebuild needs consent for, and what would become of them.
pub async fn needed_consent(scope: &Scope) -> Result<Option<Consent>, UserError> {
    let sessions = unconsented(scope).await?;
    if sessions.is_empty() {
        return Ok(None);
    }
    let row = |Listing { short_id, meta, .. }: &Listing| {
        format!("\n  {short_id}  {}  {}", to_the_minute(meta.updated_at), meta.title)
    };
    let reader = match scope.memories.backend() {
        Backend::Hindsight => Server::new(scope.clone()).address(),
        Backend::Local | Backend::Off => "the default model".to_owned(),
    };
    let question = format!(
        "{} had turns that were not recorded for this memory, as when it was off:{}\nTaking those in sends them to {reader}.",
        counted(sessions.len() as u64, "session", "sessions"),
        sessions.iter().map(row).collect::<String>()
    );
    Ok(Some(Consent { question, sessions: sessions.into_iter().map(|it| it.id).collect() }))
}

/// The project's sessions with turns that were not recorded for the backend in force, and so need the user's consent.
async fn unconsented(scope: &Scope) -> Result<Vec<Listing>, UserError> {
    let (scope, backend) = (scope.clone(), scope.memories.backend());
    if backend == Backend::Off {
        return Ok(Vec::new());
    }
    blocking(move || {
        let sessions = scope.sessions()?;
        let ids = sessions.iter().map(|listing| listing.id.clone()).collect();
        let has_such_turns = |listing: &Listing| {
            if !listing.meta.memory.contains(&backend) {
                return listing.meta.turns > 0;
            }
            let (turn_log, _) =
                TurnLog::read(&scope.session(&listing.id), !listing.live, Calls::LeftOut);
            turn_log
                .turns(&ids)
                .any(|(origin, choice)| !choice.feeds(backend) && scope.holds(origin))
        };
        let mut found = Vec::new();
        in_order(&sessions, has_such_turns, |listing, has| {
            found.extend(has.then(|| listing.clone()));
            Ok::<_, UserError>(())
        })?;
        Ok(found)
    })
    .await
}

/// Makes the project's memories again from its logs. `consented` are the ids of sessions to take in whole.
pub async fn rebuild(
    scope: &Scope,
    consented: Vec<String>,
    progress: Progress<'_>,
) -> Result<String, UserError> {
    let rebuilt = match scope.memories.backend() {
        Backend::Off => return Ok(IS_OFF.into()),
        Backend::Local => local::rebuild(scope, &consented, progress).await.map(|read| {
            let read = counted(read as u64, "session", "sessions");
            format!("Read {read}. {} is up to date.", scope.folder().display())
        }),
        Backend::Hindsight => hindsight::rebuild(scope, consented, progress).await.map(|stored| {
            let stored = counted(stored as u64, "document", "documents");
            format!("The bank `{}` has {stored} from this project's logs.", scope.bank().id)
        }),
    };
    rebuilt.inspect(|_| scope.forget_error()).inspect_err(|error| scope.note_error(error))
}
