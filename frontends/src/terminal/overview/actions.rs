//! What the overview does to sessions, each in its own folder and with that project's settings.

use std::path::Path;
use std::sync::Arc;

use futures_util::StreamExt;
use omp_actors::session::{Options, Remote, Services};
use omp_engine::request::{Configure, Submit};
use omp_engine::{Command, Delivery, Message, State, UserError};
use omp_host::{Flags, Host};
use omp_tools::worktree::{Purpose, Worktree, random_name};

use super::{Action, Reply, Task};
use crate::terminal::link::{Background, Launcher, Link, Opening, Role};
use crate::terminal::{self, Exit, Start};

/// What has come of an action.
#[derive(Default)]
pub(super) struct Done {
    pub remark: String,
    /// The session that it has started.
    pub started: Option<String>,
}

pub(super) async fn perform(host: &Host, action: Action) -> Result<Done, UserError> {
    let store = host.workspace.store();
    let remark = match action {
        Action::Start(task) => return start(host, task).await,
        Action::Answer(reply) => {
            answer(host, reply).await?;
            ""
        }
        Action::Send { session, text } => {
            let services = services_in(host, session.cwd.as_ref(), in_background())?;
            send(services, Opening::Resume(store.folder(&session.id)), text).await?;
            "Sent."
        }
        Action::Stop(id) => {
            if Remote::stop(&store.folder(&id)).await? {
                "Stopped."
            } else {
                "The turn is stopped, and the program that opened the session keeps it open."
            }
        }
        Action::Dismiss(id) => {
            store.folder(&id).dismiss();
            ""
        }
    };
    Ok(Done { remark: remark.into(), started: None })
}

/// The state of a live session, which has its question in full. There is none if it has closed since it was listed.
pub(super) async fn fetch(host: &Host, id: String) -> Result<Option<State>, UserError> {
    let folder = host.workspace.store().folder(&id);
    match Remote::attach(&folder).await {
        Err(_) if !folder.is_live() => Ok(None),
        attached => Ok(Some(attached?.state)),
    }
}

async fn answer(host: &Host, reply: Reply) -> Result<(), UserError> {
    let Reply { session, call, question, answer } = reply;
    let mut link = Link::attach(host.workspace.store().folder(&session), Role::Guest).await?;
    // A call is asked about again if its file changes, and the user has seen only the first question.
    if link.state.call(call).and_then(|call| call.question()) != Some(&question) {
        return Err(UserError::new("that question has changed, or has been answered elsewhere"));
    }
    // The response comes behind the records, so those must not pile up.
    tokio::select! {
        biased;
        answered = link.peer.ask(Command::Answer { call, answer }) => answered,
        () = async {
            while link.records.next().await.is_some() {}
            std::future::pending().await
        } => Ok(()),
    }
}

async fn start(host: &Host, Task { text, folder, in_worktree }: Task) -> Result<Done, UserError> {
    // As after `/new`, the limits and the safeguards of the command line hold.
    let mut options = in_background();
    options.flags.overrides.clone_from(&host.config.flags.overrides);
    let services = services_in(host, &host.workspace.resolve(&folder), options.clone())?;
    let started = if in_worktree {
        let workspace = &services.host.workspace;
        let worktree =
            Worktree::create(workspace, &random_name(&text.to_lowercase()), Purpose::Session, None)
                .await?;
        let run = async {
            let services = services_in(host, &worktree.folder_like(workspace), options)?;
            send(services, Opening::New, text).await
        };
        let started = run.await;
        if started.is_err() {
            // `omp gc` finds one that cannot be removed now.
            let _ = worktree.remove().await;
        }
        started?
    } else {
        send(services, Opening::New, text).await?
    };
    let remark = ["Started.".to_owned()].into_iter().chain(started.warnings).collect::<Vec<_>>();
    Ok(Done { remark: remark.join(" "), started: Some(started.id) })
}

async fn send(
    services: Arc<Services>,
    opening: Opening,
    text: String,
) -> Result<Background, UserError> {
    let prompt =
        Submit { mentions: true, ..Submit::new(Message::from_user(text), Delivery::Steer) };
    Launcher::new(services).run_in_background(opening, Configure::default(), prompt).await
}

/// Gives the terminal to a session until the user leaves it.
pub(super) async fn open(host: &Host, mut id: String) -> Result<(), UserError> {
    loop {
        let folder = host.workspace.store().folder(&id);
        let here = &host.workspace.cwd;
        let own = crate::own_folder::own_folder(&folder, here)?;
        let services = services_in(host, own.as_ref().unwrap_or(here), attended())?;
        if !folder.is_live() {
            crate::trust_question::ask(&services.host)?;
        }
        let launcher = Launcher::new(services);
        let link = launcher.open(Opening::Resume(folder)).await?;
        let start = Start { from_overview: true, ..Start::default() };
        match terminal::run(launcher, link, start).await? {
            Exit::Resume(other) => id = other,
            Exit::Quit | Exit::Leave => return Ok(()),
        }
    }
}

fn attended() -> Options {
    Options { interactive: true, titles: true, ..Options::default() }
}

fn in_background() -> Options {
    Options { in_background: true, ..attended() }
}

/// The services for a session in another folder. The files of `--config` hold there too, and `--trust` does not.
fn services_in(host: &Host, cwd: &Path, options: Options) -> Result<Arc<Services>, UserError> {
    let config_files = host.config.flags.config_files.iter().map(|it| host.workspace.resolve(it));
    let flags = Flags { config_files: config_files.collect(), ..options.flags.clone() };
    let variables = host.workspace.variables.clone();
    Services::load(cwd, variables, Options { flags, ..options }, host.config.registry).map(Arc::new)
}
