//! `omp eval`: cells by hand, through a session and its gate like any other call.

use std::io::{self, IsTerminal, Write, stdin, stdout};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use omp_actors::session::{Opening, Session};
use omp_engine::state::Call;
use omp_engine::{Caller, Command, ErrorKind, Outcome, State, UserError, cells};
use omp_host::files::text_file::Text;
use serde_json::json;

use super::{CliResult, Globals, say, warn_all};
use crate::interruptions::Interruptions;
use omp_text::sanitize_lines;

const MAX_BYTES: u64 = 4 << 20;

/// Run Python and JavaScript cells, as the model's `eval` tool does
#[derive(clap::Args)]
pub struct Eval {
    /// The cells. Without a file, or with `-`, they come from stdin
    file: Option<PathBuf>,
    /// Print how the input parses, as JSON, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Save the images that the cells show in this folder
    #[arg(long, value_name = "FOLDER")]
    images: Option<PathBuf>,
    /// Keep no record of this run
    #[arg(long)]
    no_session: bool,
}

impl Eval {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let file = self.file.as_deref().filter(|file| *file != Path::new("-"));
        if file.is_none() && stdin().is_terminal() {
            say("note", "type or paste the cells, then press Ctrl+D on an empty line");
        }
        let input = match file {
            Some(file) => {
                Text::named(&services.host.workspace.resolve(file), MAX_BYTES)?.exact()?
            }
            None => Text::from_reader(stdin().lock(), "stdin", MAX_BYTES)?.exact()?,
        };
        let name = file.map_or("stdin".into(), Path::to_string_lossy);
        let parsed =
            cells::parse(&input).map_err(|error| UserError::new(format!("{name}, {error}")))?;
        if self.dry_run {
            warn_all(parsed.stray_report());
            return Ok(writeln!(stdout(), "{:#}", json!(parsed))?);
        }

        let opening = if self.no_session { Opening::Unsaved } else { Opening::New };
        let session = Session::open(services.clone(), opening)?;
        let result = async {
            session.send(Command::Rename { title: format!("omp eval {name}") }).await?;
            let state = run_cells(&session, input).await?;
            if let Some((folder, call)) = self.images.as_ref().zip(own_call(&state)) {
                save_images(call, &services.host.workspace.resolve(folder))?;
            }
            Ok(verdict(&state)?)
        };
        let result: CliResult = result.await;
        let closed = session.close().await;
        result.and(closed.map_err(Into::into))
    }
}

/// Prints the output as it comes.
async fn run_cells(session: &Session, input: String) -> CliResult<State> {
    let mut feed = session.follow().await?;
    let mut interruptions = Interruptions::listen()?;
    let arguments = json!({ "input": input });
    session.send(Command::Run { name: "eval".into(), arguments, shared: true }).await?;
    let mut shown = 0;
    while own_call(feed.state()).is_none_or(|call| call.outcome().is_none()) {
        tokio::select! {
            records = feed.next() => if records?.is_none() {
                break;
            },
            () = interruptions.next() => session.send(Command::Cancel).await?,
        }
        let Some(call) = own_call(feed.state()) else { continue };
        let mut text = sanitize_lines(&call.output[shown..]);
        shown = call.output.len();
        if call.outcome().is_some() && !call.output.ends_with('\n') {
            text.push('\n');
        }
        // Off the actors' thread: a reader that stalls must not stall the session.
        let write = move || stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush());
        tokio::task::spawn_blocking(write).await.map_err(io::Error::from)??;
    }
    Ok(feed.state().clone())
}

fn calls(state: &State) -> impl Iterator<Item = &Call> {
    state.entries.iter().filter_map(|entry| entry.block.as_call())
}

fn own_call(state: &State) -> Option<&Call> {
    calls(state).find(|call| matches!(call.caller, Caller::User { .. }))
}

fn save_images(call: &Call, folder: &Path) -> Result<(), UserError> {
    for image in call.images() {
        let extension = image.mime.trim_start_matches("image/");
        let save = || {
            std::fs::create_dir_all(folder)?;
            let bytes = BASE64_STANDARD.decode(&image.base64).map_err(io::Error::other)?;
            let mut names = (1..).map(|number| folder.join(format!("image-{number}.{extension}")));
            let path = names.find(|path| !path.exists()).unwrap_or_default();
            std::fs::File::create_new(&path)?.write_all(&bytes).map(|()| path)
        };
        let path = save().map_err(|error| {
            UserError::new(format!("cannot save an image in `{}`: {error}", folder.display()))
                .hint("name a folder that you can write to")
        })?;
        say("note", &format!("saved {}", path.display()));
    }
    Ok(())
}

fn verdict(state: &State) -> Result<(), UserError> {
    let unapproved = calls(state).find(|call| call.outcome() == Some(Outcome::Unapproved));
    match (own_call(state).and_then(Call::outcome), unapproved) {
        (Some(Outcome::Cancelled | Outcome::Skipped), _) => {
            Err(UserError::of(ErrorKind::Interrupted, "interrupted"))
        }
        (_, Some(Call { name, .. })) => {
            let message = format!("`{name}` needed an approval, and there was nobody to ask");
            Err(UserError::of(ErrorKind::Unapproved, message)
                .hint("allow it with the setting `tools.approvalMode` or `tools.approval`"))
        }
        (Some(Outcome::Succeeded), None) => Ok(()),
        (_, None) => Err(UserError::new("the cells did not all succeed")),
    }
}
