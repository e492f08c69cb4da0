//! Finds the lines of a read that the model already holds from an earlier read of the same file.
//!
//! It compares the texts that were sent, so it holds for any range of a file, and for a file that has changed in part.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::Call;
use crate::{CallId, Caller, Event, Outcome, State, ToolKind};

/// The lines that stay at each end of a duplicate, so that the model can place it.
const MARGIN: usize = 3;
/// A shorter stretch is sent again: the model is probably about to copy from it, and a note would save little.
const MIN_LINES: usize = 24;
/// How many earlier reads of the file are searched, newest first.
const MAX_SOURCES: usize = 16;

/// Lines of a call's output that an earlier call's output has too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Duplicate {
    /// Counted from 0, in the later output.
    pub lines: Range<usize>,
    pub source: CallId,
}

/// The event that leaves the duplicates out of a call that has just finished, if it has any.
pub fn find(state: &State, id: CallId) -> Option<Event> {
    let call = state.call(id).filter(|call| is_read(call))?;
    let own: Vec<_> = files(state, id).collect();
    let is_held =
        |source| !state.is_cleared(source) && files(state, source).any(|path| own.contains(&path));
    let sources: Vec<(CallId, Vec<&str>)> = (state.entries_before(id).iter().rev())
        .filter_map(|entry| Some((entry.seq, entry.block.as_call()?)))
        .filter(|(source, call)| is_read(call) && is_held(*source))
        .take(MAX_SOURCES)
        .map(|(source, call)| (source, lines_in_view(state, source, call)))
        .collect();
    if sources.is_empty() {
        return None;
    }
    let duplicates = search(&lines(&call.output), &sources);
    (!duplicates.is_empty()).then_some(Event::DuplicatesFound { call: id, duplicates })
}

/// The files that a call showed, itself or through a call for each of them.
fn files(state: &State, id: CallId) -> impl Iterator<Item = &str> {
    let rest = state.entries[state.entries_before(id).len()..].iter();
    rest.take_while(|entry| entry.block.as_reply().is_none())
        .filter_map(move |entry| {
            let call = entry.block.as_call()?;
            (entry.seq == id || call.caller == Caller::Call { parent: id }).then_some(&call.files)
        })
        .flatten()
        .map(|(path, _)| path.as_str())
}

fn is_read(call: &Call) -> bool {
    call.caller == Caller::Model
        && call.profile().kind == ToolKind::Read
        && call.outcome() == Some(Outcome::Succeeded)
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// The lines of an output, with those that are left out of it made empty, which no real line is.
fn lines_in_view<'a>(state: &State, id: CallId, call: &'a Call) -> Vec<&'a str> {
    let mut lines = lines(&call.output);
    for duplicate in state.duplicates(id) {
        lines.get_mut(duplicate.lines.clone()).unwrap_or_default().fill("");
    }
    lines
}

fn search(lines: &[&str], sources: &[(CallId, Vec<&str>)]) -> Vec<Duplicate> {
    let starts: Vec<_> = sources.iter().map(|(_, lines)| unique_starts(lines)).collect();
    let (mut duplicates, mut at) = (Vec::new(), 0);
    while at + MIN_LINES <= lines.len() {
        let matches = sources.iter().zip(&starts).filter_map(|((source, theirs), starts)| {
            let from = (*starts.get(&lines[at..at + MARGIN])?)?;
            let pairs = lines[at..].iter().zip(&theirs[from..]);
            Some((pairs.take_while(|(ours, theirs)| ours == theirs).count(), *source))
        });
        match matches.max().filter(|(length, _)| *length >= MIN_LINES) {
            Some((length, source)) => {
                duplicates.push(Duplicate { lines: at + MARGIN..at + length - MARGIN, source });
                at += length;
            }
            None => at += 1,
        }
    }
    duplicates
}

/// Where each run of [`MARGIN`] lines starts. A run that comes twice has no place, as it would not tell the model where
/// to look.
fn unique_starts<'a>(lines: &'a [&'a str]) -> HashMap<&'a [&'a str], Option<usize>> {
    let mut starts = HashMap::new();
    for (at, run) in lines.windows(MARGIN).enumerate() {
        starts.entry(run).and_modify(|start| *start = None).or_insert(Some(at));
    }
    starts
}

/// The output of the call `id`, with a note in place of each duplicate.
pub(crate) fn abridge(id: CallId, output: &str, duplicates: &[Duplicate]) -> String {
    let (lines, mut text, mut at) = (lines(output), String::new(), 0);
    for Duplicate { lines: gap, .. } in duplicates {
        // An imported log may name any lines.
        if let Some(before) = lines.get(at..gap.start).filter(|_| lines.get(gap.clone()).is_some())
        {
            text.extend(before.iter().copied());
            let _ = writeln!(
                text,
                "[{} lines left out: they are unchanged from your earlier read above. artifact://{id} has them.]",
                gap.len()
            );
            at = gap.end;
        }
    }
    text.extend(lines[at..].iter().copied());
    text
}
