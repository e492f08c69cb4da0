//! `omp blame`: the session, the prompt and the event behind a line.

use std::io::stdout;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use omp_engine::{Event, Seq, UserError};
use omp_store::SessionFolder;
use omp_text::figures::{count, local_time};
use omp_tools::snapshots::{self, Origin};
use serde_json::json;

use super::{CliResult, Globals, print, print_json, warn_all};
use crate::terminal::tty;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Find the session, the prompt and the event that wrote a line
#[derive(clap::Args)]
pub struct Blame {
    /// With a line, a terminal opens the scrubber at that event. Without one, all lines are listed
    #[arg(value_name = "FILE[:LINE]")]
    place: PathBuf,
    /// Print the answer, also on a terminal
    #[arg(long)]
    plain: bool,
    /// Print a JSON array, with an object for each line
    #[arg(long)]
    json: bool,
}

impl Blame {
    pub async fn run(self, globals: Globals) -> CliResult {
        let workspace = globals.workspace()?;
        let (name, line) = split_line(&self.place, &workspace.cwd);
        let (file, bytes) = read(name, &workspace.cwd)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let lines: Vec<_> = text.lines().collect();
        let wanted = match line {
            None => 0..lines.len(),
            Some(line) if (1..=lines.len()).contains(&line) => line - 1..line,
            Some(line) => {
                let error = UserError::new(format!("`{}` has no line {line}", name.display()));
                return Err(error.hint(format!("it has {}", count(lines.len(), "line"))).into());
            }
        };
        let blame = snapshots::blame(&workspace, &file, bytes, wanted.clone())?;
        warn_all(&blame.warnings);

        let rows = wanted.zip(&blame.origins);
        if self.json {
            let row = |(line, origin): (usize, _)| json!({"line": line + 1, "text": lines[line], "origin": origin});
            return Ok(print_json(&rows.map(row).collect::<Vec<_>>(), &mut stdout())?);
        }
        let Some(origin) = blame.origins.iter().flatten().next() else {
            let what = if line.is_some() { "" } else { "any line of " };
            return print(&format!("No session wrote {what}{}.", self.place.display()));
        };
        if line.is_none() {
            return print_file(&lines, &blame.origins);
        }
        print(&describe(origin))?;
        if self.plain || !tty::is_present() || tty::is_dumb() {
            return Ok(());
        }
        let folder = workspace.store().folder(&origin.session);
        let (at, services) = (end_of_call(&folder, origin.event), globals.services()?);
        super::scrub::run(globals, services, folder, Some(at)).await
    }
}

/// The file and the line of `FILE:LINE`, or of `FILE:LINE:COLUMN` as compilers print it. A file's own name may end so too.
fn split_line<'a>(place: &'a Path, cwd: &Path) -> (&'a Path, Option<usize>) {
    let split = place.to_str().and_then(|text| text.trim_end_matches(':').rsplit_once(':'));
    match split.map(|(file, line)| (Path::new(file), line.parse())) {
        Some((file, Ok(last))) if !cwd.join(place).exists() => {
            let (file, line) = split_line(file, cwd);
            (file, line.or(Some(last)))
        }
        _ => (place, None),
    }
}

/// A text file's real path and its bytes.
fn read(name: &Path, cwd: &Path) -> Result<(PathBuf, Vec<u8>), UserError> {
    let cannot = |reason: String| {
        UserError::new(format!("cannot blame `{}`: {reason}", name.display()))
            .hint("name a text file, or put a message that starts with `blame` in quotes")
    };
    let file = cwd.join(name).canonicalize().map_err(|error| cannot(error.to_string()))?;
    let found = file.metadata().map_err(|error| cannot(error.to_string()))?;
    if !found.is_file() {
        return Err(cannot("it is not a file".into()));
    }
    if found.len() > MAX_FILE_BYTES {
        return Err(cannot(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let bytes = std::fs::read(&file).map_err(|error| cannot(error.to_string()))?;
    if bytes.contains(&0) {
        return Err(cannot("it is binary".into()));
    }
    Ok((file, bytes))
}

fn describe(Origin { short_id, turn, prompt, event, at, .. }: &Origin) -> String {
    let time = local_time(*at, &TimeZone::system()).strftime("%Y-%m-%d %H:%M");
    format!("Session {short_id}, turn {turn}, event {event}, {time}\n> {prompt}")
}

/// Every line behind its session and turn, and then the prompt of each of those turns.
fn print_file(lines: &[&str], origins: &[Option<Origin>]) -> CliResult {
    let label = |origin: &Origin| format!("{} turn {}", origin.short_id, origin.turn);
    let width = origins.iter().flatten().map(|origin| label(origin).len()).max().unwrap_or(0);
    let digits = lines.len().to_string().len();
    let mut rows = Vec::new();
    for (number, (line, origin)) in (1..).zip(lines.iter().zip(origins)) {
        let label = origin.as_ref().map(label).unwrap_or_default();
        rows.push(format!("{label:width$}  {number:>digits$}  {line}"));
    }
    rows.push(String::new());
    let mut turns: Vec<_> = origins.iter().flatten().collect();
    turns.sort_by_key(|origin| (&origin.session, origin.turn));
    turns.dedup_by_key(|origin| label(origin));
    rows.extend(
        turns.iter().map(|origin| format!("{:width$}  > {}", label(origin), origin.prompt)),
    );
    print(&rows.join("\n"))
}

/// The event after which the screen shows the call with what it changed.
fn end_of_call(folder: &SessionFolder, id: Seq) -> Seq {
    let end = folder.records(id).map_while(Result::ok).find(|record| match record.event {
        Event::CallFinished { call, .. } => call == id,
        Event::TurnEnded { .. } => true,
        _ => false,
    });
    end.map_or(id, |record| record.seq)
}
