//! `omp export`: sessions in a form for other programs and people.

use omp_actors::memory::settings::retention;
use omp_store::files;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use clap::builder::{PossibleValue, PossibleValuesParser};
use omp_actors::memory::Scope;
use omp_actors::memory::hindsight::upload;
use omp_engine::UserError;
use omp_replay::export::{Context, FORMATS, Format, Frame};
use omp_replay::in_order;
use omp_replay::memory::Origin;
use omp_store::{Damage, SessionFolder};

use super::source::session_to_read;
use super::{CliError, CliResult, Globals, say};
use omp_text::figures::count;

/// How much of a file is read to tell whether it is an export.
const START_BYTES: u64 = 64 << 10;

/// Export a session as a web page, Markdown, JSONL or memories for Hindsight
#[derive(clap::Args)]
pub struct Export {
    /// An id, the start of one, `last` for the newest in this folder, or a .jsonl file
    #[arg(default_value = "last")]
    session: String,
    /// Export the sessions of every folder, oldest first
    #[arg(long, conflicts_with = "session")]
    all: bool,
    /// The format to write. By default it is the one that the output's name ends in, or else hindsight
    #[arg(long, value_parser = formats(), ignore_case = true)]
    format: Option<String>,
    /// Write to this file. A folder, or a path that ends in /, gets one file for each session
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Replace the file even if it is not an earlier export
    #[arg(long, requires = "output")]
    force: bool,
    /// Send it to Hindsight, and wait until it is stored
    #[arg(long, conflicts_with = "output")]
    retain: bool,
}

fn formats() -> PossibleValuesParser {
    FORMATS.iter().map(|format| PossibleValue::new(format.name).help(format.about)).into()
}

impl Export {
    pub async fn run(self, globals: Globals) -> CliResult {
        let services = globals.services()?;
        let store = services.host.workspace.store();
        let named = self.format.as_deref().and_then(Format::named);
        let format =
            named.or_else(|| Format::of_file(self.output.as_ref()?)).unwrap_or(&FORMATS[0]);
        let scope = Scope::of(&services.memories);
        let sessions: Vec<_> = if self.all {
            let mut listings = store.try_list()?;
            // Memory would take a subagent's assignment for the user's words, and JSONL has it in its parent's file.
            let has_subagents_apart = !["hindsight", "jsonl"].contains(&format.name);
            listings.retain(|it| it.meta.parent.is_none() || has_subagents_apart);
            listings.iter().rev().map(|listing| store.folder(&listing.id)).collect()
        } else {
            vec![session_to_read(&services.host, &self.session)?]
        };
        if self.retain {
            return retain(format, &scope, &sessions).await;
        }
        let as_folder = self.output.as_ref().is_some_and(|to| {
            to.to_string_lossy().ends_with('/') || services.host.workspace.resolve(to).is_dir()
        });
        // One body goes to one bank, where another project's turns would be a leak.
        let only_bank = (self.all && !as_folder).then(|| scope.bank().id);
        let has_left_out = AtomicBool::new(false);
        let bank = |origin: &Origin| {
            let bank = scope.bank_for(origin);
            let is_foreign = only_bank.as_ref().is_some_and(|only| *only != bank.id);
            has_left_out.fetch_or(is_foreign, Ordering::Relaxed);
            (!is_foreign).then_some(bank)
        };
        let masker = services.host.secrets.masker();
        let retention = retention(&services.host.config);
        let together = &sessions.iter().map(|session| session.id().to_owned()).collect();
        let context = &Context { masker: &masker, retention: &retention, bank: &bank, together };
        let mut job = ExportRun {
            format,
            context,
            sessions: &sessions,
            force: self.force,
            damage: Vec::new(),
        };
        match self.output.map(|path| services.host.workspace.resolve(path)) {
            Some(path) if as_folder => job.fill(&path)?,
            _ if self.all && job.format.frame.is_none() => {
                let message = format!("`{}` holds one session a file", job.format.name);
                return Err(UserError::usage(message).hint("name a folder: `-o exports/`").into());
            }
            Some(path) => write_file(&path, self.force, |out| job.write(out))?,
            None => {
                let mut out = BufWriter::new(io::stdout().lock());
                job.write(&mut out)?;
                out.flush()?;
            }
        }
        if has_left_out.load(Ordering::Relaxed) {
            say(
                "note",
                "other projects have banks of their own, so their sessions are left out; `--retain` sends each to its own",
            );
        }
        judge(job.damage)
    }
}

async fn retain(format: &Format, scope: &Scope, sessions: &[SessionFolder]) -> CliResult {
    if format.name != "hindsight" {
        return Err(UserError::usage(format!("Hindsight does not take `{}`", format.name))
            .hint("leave out `--format`")
            .into());
    }
    let uploaded = upload(scope, sessions, |_, _| true, &super::memory::show_progress).await?;
    writeln!(io::stdout(), "Hindsight has stored {}.", count(uploaded.documents, "document"))?;
    judge(uploaded.damage)
}

struct ExportRun<'a> {
    format: &'static Format,
    context: &'a Context<'a>,
    sessions: &'a [SessionFolder],
    force: bool,
    damage: Vec<Damage>,
}

impl ExportRun<'_> {
    fn write(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let (format, context) = (self.format, self.context);
        if let [session] = self.sessions {
            self.damage.extend(format.write_framed(session, context, out)?);
            return Ok(());
        }
        let render = |session: &SessionFolder| {
            let mut bytes = Vec::new();
            (format.write)(session, context, &mut bytes).map(|damage| (bytes, damage))
        };
        let Frame { before, between, after } = format.frame.unwrap_or_default();
        let mut gap = "";
        out.write_all(before.as_bytes())?;
        in_order(self.sessions, render, |_, rendered| {
            let (bytes, damage) = rendered?;
            self.damage.extend(damage);
            if !bytes.is_empty() {
                out.write_all(std::mem::replace(&mut gap, between).as_bytes())?;
            }
            out.write_all(&bytes)
        })?;
        out.write_all(after.as_bytes())
    }

    fn fill(&mut self, folder: &Path) -> Result<(), UserError> {
        files::create_private_folder(folder).map_err(|error| unwritable(folder, &error))?;
        let (format, context, force) = (self.format, self.context, self.force);
        let write = |session: &SessionFolder| {
            let path = folder.join(format!("{}.{}", session.id(), format.extension));
            write_file(&path, force, |out| format.write_framed(session, context, out))
        };
        in_order(self.sessions, write, |_, damage| damage.map(|it| self.damage.extend(it)))?;
        let files = count(self.sessions.len(), "file");
        say("note", &format!("wrote {files} in {}", folder.display()));
        Ok(())
    }
}

/// A file is private, and is replaced only by a whole one. A link, a pipe or a device is written through.
fn write_file<T>(
    path: &Path,
    force: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<T>,
) -> Result<T, UserError> {
    if !force && holds_other_work(path) {
        return Err(UserError::new(format!("{} exists, and is not an export", path.display()))
            .hint("name another file, or add `--force` to replace it"));
    }
    let buffered = |file: &std::fs::File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|result| out.flush().map(|()| result))
    };
    let written = || {
        if path.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
            return buffered(&std::fs::File::create(path)?);
        }
        // Looked up first, so that an absent folder is not reported by the name of a temporary file.
        path.parent().unwrap_or(path).canonicalize()?;
        files::replace_with(path, buffered)
    };
    written().map_err(|error: io::Error| unwritable(path, &error))
}

/// Whether writing there would destroy anything but an earlier export.
fn holds_other_work(path: &Path) -> bool {
    let is_export = || {
        let mut start = Vec::new();
        std::fs::File::open(path)?.take(START_BYTES).read_to_end(&mut start)?;
        // An editor or git may have added these since.
        let start = String::from_utf8_lossy(&start).replace(['\u{feff}', '\r'], "");
        io::Result::Ok(FORMATS.iter().any(|format| (format.recognises)(&start)))
    };
    path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0) && !is_export().unwrap_or(false)
}

fn unwritable(path: &Path, error: &io::Error) -> UserError {
    UserError::new(format!("cannot write {}: {error}", path.display()))
        .hint("check that its folder exists and can be written to")
}

/// All that could be read has been written. A torn tail loses nothing that was ever whole, so it is no failure.
fn judge(damage: Vec<Damage>) -> CliResult {
    let (torn, mut faults): (Vec<_>, Vec<_>) = damage.into_iter().partition(Damage::is_torn_tail);
    let last = faults.pop();
    for damage in torn.iter() {
        say("warning", &damage.to_string());
    }
    for damage in faults.iter() {
        say("error", &damage.to_string());
    }
    last.map_or(Ok(()), |damage| Err(CliError::User(damage.into())))
}
