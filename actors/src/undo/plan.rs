//! What an undo would do, for a person to read before it is done.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::{BStr, ByteSlice};
use omp_engine::undo::{Difference, Fate, Hand, Omission, Span, Verdict, Version, reckon};
use omp_engine::{Millis, Seq, State, UserError};
use similar::{ChangeTag, TextDiff};

use super::Vault;
use super::snapshot::{OMISSIONS, SUBMODULE};
use super::vault::{Objects, exchange, is_id};
use crate::tools::Intent;

const MOST_COUNTED: usize = 100;
const DIFF_TIME: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Such as `the turn "fix the adder" (event 3)`. Empty if nothing has changed files since.
    pub subject: String,
    /// What will be undone comes first.
    pub rows: Vec<Row>,
    pub notes: Vec<String>,
    pub(super) root: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub verdict: Verdict,
    /// The lines added and removed since, where they were counted.
    pub lines: Option<(usize, usize)>,
    /// The snapshot that holds the wanted version.
    pub(super) tree: String,
}

impl Row {
    pub fn is_undone(&self) -> bool {
        self.verdict.fate == Fate::Undo
    }

    /// What happens to the file, and its path with what more there is to say.
    pub fn describe(&self) -> (&'static str, String) {
        let Verdict { path, fate, wanted, present, .. } = &self.verdict;
        // Undoing adds what the turn removed.
        let lines = self.lines.map(|(added, removed)| format!("+{removed} -{added}"));
        let lines = lines.unwrap_or_default();
        let (verb, remark) = match (fate, wanted, present) {
            (Fate::Undo, Version::Absent, _) => ("delete", &*lines),
            (Fate::Undo, _, Version::Absent) => ("bring back", &*lines),
            (Fate::Undo, ..) => ("restore", &*lines),
            (Fate::Conflict, ..) => ("conflict", "changed since, so it is left alone"),
            (Fate::Unsure, ..) => {
                ("unsure", "may have changed after the turn, so it is left alone")
            }
            (Fate::NotCovered(Omission::Ignored), ..) => ("not covered", "ignored"),
            (Fate::NotCovered(Omission::Oversized), ..) => ("not covered", "over 10 MiB"),
            (Fate::NotCovered(Omission::Unreadable), ..) => ("not covered", "cannot be read"),
        };
        (verb, format!("{path}  {remark}").trim_end().to_owned())
    }

    fn is_disputed(&self) -> bool {
        matches!(self.verdict.fate, Fate::Conflict | Fate::Unsure)
    }
}

impl Plan {
    pub fn undone(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(|row| row.is_undone())
    }

    /// How many files only [`Self::forced`] would undo.
    pub fn disputed(&self) -> usize {
        self.rows.iter().filter(|row| row.is_disputed()).count()
    }

    /// With the files that somebody else may have changed. A snapshot keeps those changes too.
    #[must_use]
    pub fn forced(mut self) -> Self {
        let disputed = self.rows.iter_mut().filter(|row| row.is_disputed());
        disputed.for_each(|row| row.verdict.fate = Fate::Undo);
        self
    }
}

/// What differs since the event `at` or, without one, since before the last change. It changes no file.
pub fn plan(
    environment: &crate::Environment,
    state: &State,
    at: Option<Seq>,
) -> Result<Plan, UserError> {
    let spans = state.undo.since(at);
    let (Some(first), Some(last)) = (spans.first(), spans.last()) else {
        return Ok(Plan::default());
    };
    let root = &last.start()?.root;
    // Each tree, with whose work follows it.
    let mut trees = Vec::new();
    for span in &spans {
        let before = span.start()?;
        if before.root != *root {
            return Err(span.cannot(&format!("it worked in another folder, {}", before.root)));
        }
        match span.after.taken() {
            Some(after) => {
                trees.extend([(span, &before.tree, Hand::Omp), (span, &after.tree, Hand::User)])
            }
            None => trees.push((span, &before.tree, Hand::Either { until: span.until })),
        }
    }

    let gone = |span: &Span| span.cannot("its snapshot is gone");
    if !Vault::folder_for(environment, root.as_ref()).exists() {
        return Err(gone(first));
    }
    let failed = |error: io::Error| first.cannot(&error.to_string());
    let vault = Vault::open(environment, root.as_ref()).map_err(failed)?;
    let mut objects = vault.objects().map_err(failed)?;
    for (span, tree, _) in &trees {
        if !is_id(tree) || objects.read(tree).map_err(failed)?.is_none() {
            return Err(gone(span));
        }
    }
    let now = vault.snapshot().map_err(failed)?.tree;
    let ends = trees.iter().skip(1).map(|(_, tree, _)| *tree).chain([&now]);
    let stretches = (trees.iter().zip(ends))
        .map(|((_, from, hand), to)| Ok((*hand, differences(&vault, from, to)?)));
    let stretches: Vec<_> = stretches.collect::<io::Result<_>>().map_err(failed)?;

    let row =
        |verdict: Verdict| Row { tree: trees[verdict.stretch].1.clone(), lines: None, verdict };
    let intents = Intent::all(state, environment);
    let verdicts = reckon(&stretches, |path| match vault.place(path) {
        // The turn made this change, though after its last event.
        place if intents.iter().any(|intent| intent.accounts_for(&place)) => Some(0),
        place => changed_at(&place),
    });
    let mut rows: Vec<_> = verdicts.into_iter().map(row).collect();
    rows.sort_by_key(|row| (!row.is_undone(), !row.is_disputed()));
    for row in rows.iter_mut().take(MOST_COUNTED) {
        row.lines = count_lines(&mut objects, &row.verdict);
    }

    let subject = match spans.len() - 1 {
        0 => first.name(),
        _ => format!("{} and all changes since", first.name()),
    };
    let mut notes = unseen_writes(&vault, &spans, &rows, &now);
    if at.zip(first.changing).is_some_and(|(at, (start, _))| start < at) {
        notes.push("There is no snapshot from inside a turn, so that turn is undone whole.".into());
    }
    Ok(Plan { subject, rows, notes, root: vault.root.clone() })
}

fn differences(vault: &Vault, from: &str, to: &str) -> io::Result<Vec<Difference>> {
    if from == to {
        return Ok(Vec::new());
    }
    let arguments = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
    let raw = exchange(&mut vault.git(&arguments), |_| Ok(()))?;
    let fields: Vec<_> = raw.split_str("\0").collect();
    let difference = |pair: &[&[u8]]| {
        let path = pair[1].strip_prefix(b"files/")?.into();
        let words: Vec<_> = pair[0].to_str().ok()?.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old, new, _] = words[..] else { return None };
        Some(Difference { path, old: version(old_mode, old)?, new: version(new_mode, new)? })
    };
    Ok(fields.chunks_exact(2).filter_map(difference).collect())
}

fn version(mode: &str, id: &str) -> Option<Version> {
    Some(match u32::from_str_radix(mode, 8).ok()? {
        0 => Version::Absent,
        SUBMODULE => {
            Version::Omitted(*OMISSIONS.get(id.get(..1)?.parse::<usize>().ok()?.checked_sub(1)?)?)
        }
        mode => Version::Kept { mode, blob: id.to_owned() },
    })
}

/// For a file that is gone, the nearest folder tells: it changed then, or later.
fn changed_at(place: &Path) -> Option<Millis> {
    let metadata = place.ancestors().find_map(|place| fs::symlink_metadata(place).ok())?;
    (metadata.ctime() * 1000 + metadata.ctime_nsec() / 1_000_000).try_into().ok()
}

fn count_lines(objects: &mut Objects, verdict: &Verdict) -> Option<(usize, usize)> {
    let mut text = |version: &Version| match version {
        Version::Absent => Some(String::new()),
        Version::Kept { blob, .. } => String::from_utf8(objects.read(blob).ok()??).ok(),
        Version::Omitted(_) => None,
    };
    let (old, new) = (text(&verdict.wanted)?, text(&verdict.present)?);
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
    Some((count(ChangeTag::Insert), count(ChangeTag::Delete)))
}

/// No snapshot looks into an ignored folder or beyond the workspace, but the log knows what the file tools wrote there.
fn unseen_writes(vault: &Vault, spans: &[&Span], rows: &[Row], now: &str) -> Vec<String> {
    let mut written: Vec<_> = spans.iter().flat_map(|span| &span.written).map(Path::new).collect();
    written.sort_unstable();
    written.dedup();
    written.retain(|place| rows.iter().all(|row| vault.place(&row.verdict.path) != *place));
    let Ok(mut objects) = vault.objects() else { return Vec::new() };
    let note = |place: &Path| {
        let shown = place.strip_prefix(&vault.root).unwrap_or(place);
        let name = shown.to_str().filter(|name| !BStr::new(name).contains(&b'\n'))?;
        let is_kept = objects.read(&format!("{now}:files/{name}")).ok()?.is_some();
        let why = if shown.is_absolute() { "outside the workspace" } else { "ignored" };
        (!is_kept && place.exists()).then(|| format!("{name} is {why}, and not covered."))
    };
    written.into_iter().filter_map(note).collect()
}
