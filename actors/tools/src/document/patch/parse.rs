//! A patch's text as what it does to each file.

use omp_engine::patch::{ADD, DELETE, UPDATE, paths};

use super::{Action, FilePatch, Hunk, Mark};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const MOVE: &str = "*** Move to:";

/// Why a patch cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("The patch must start with the line `{BEGIN}`.")]
    NoBeginning,
    #[error("The patch must end with the line `{END}`.")]
    NoEnd,
    #[error("The patch names no file.")]
    Empty,
    #[error("The patch has no `+` or `-` line for `{0}`.")]
    NoChange(String),
    #[error("Line {number} of the patch must {must}.")]
    Line { number: usize, must: &'static str },
}

pub fn parse(text: &str) -> Result<Vec<FilePatch>, SyntaxError> {
    let is_padding = |line: &str| line.trim().is_empty() || line.starts_with("```");
    let lines: Vec<_> = (1..).zip(text.trim_start_matches('\u{feff}').lines()).collect();
    let first = lines.iter().position(|(_, line)| !is_padding(line));
    let first = first.filter(|&at| lines[at].1.trim() == BEGIN).ok_or(SyntaxError::NoBeginning)?;
    let last = lines.iter().rposition(|(_, line)| !is_padding(line));
    let last = last.filter(|&at| lines[at].1.trim() == END).ok_or(SyntaxError::NoEnd)?;

    let is_header = |line: &str| paths(line).next().is_some();
    let sections = lines[first + 1..last].chunk_by(|_, (_, next)| !is_header(next));
    let files: Vec<_> = sections
        .filter_map(|section| {
            // Blank lines between files belong to neither.
            let end = section.iter().rposition(|(_, line)| !line.is_empty())?;
            Some(file(section[0], &section[1..=end]))
        })
        .collect::<Result<_, _>>()?;
    if files.is_empty() { Err(SyntaxError::Empty) } else { Ok(files) }
}

type Numbered<'a> = (usize, &'a str);

fn after<'a>(marker: &str, line: &'a str) -> Option<&'a str> {
    line.strip_prefix(marker).map(str::trim)
}

fn file((number, header): Numbered, body: &[Numbered]) -> Result<FilePatch, SyntaxError> {
    let (path, action) = if let Some(path) = after(ADD, header) {
        let added = |&(number, line): &Numbered| match line.strip_prefix('+') {
            None if !line.is_empty() => Err(SyntaxError::Line { number, must: "start with `+`" }),
            text => Ok(format!("{}\n", text.unwrap_or_default())),
        };
        (path, Action::Add { content: body.iter().map(added).collect::<Result<_, _>>()? })
    } else if let Some(path) = after(DELETE, header) {
        if let Some(&(number, _)) = body.first() {
            return Err(SyntaxError::Line { number, must: "name the next file" });
        }
        (path, Action::Delete)
    } else if let Some(path) = after(UPDATE, header) {
        let move_to = body.first().and_then(|(_, line)| after(MOVE, line)).map(str::to_owned);
        let hunks = hunks(&body[usize::from(move_to.is_some())..])?;
        let changes = |hunk: &Hunk| hunk.lines.iter().any(|(mark, _)| *mark != Mark::Kept);
        if move_to.is_none() && !hunks.iter().any(changes) {
            return Err(SyntaxError::NoChange(path.into()));
        }
        (path, Action::Update { move_to, hunks })
    } else {
        let must = "start with `*** Add File:`, `*** Update File:` or `*** Delete File:`";
        return Err(SyntaxError::Line { number, must });
    };
    Ok(FilePatch { path: path.into(), action })
}

fn hunks(body: &[Numbered]) -> Result<Vec<Hunk>, SyntaxError> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    for &(number, line) in body {
        if let Some(header) = after("@@", line) {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            // The line numbers of a unified diff are not relied on.
            let numbered = header.split_once("@@").filter(|_| header.starts_with('-'));
            let anchor = numbered.map_or(header, |(_, rest)| rest.trim());
            hunk.anchors.extend((!anchor.is_empty()).then(|| anchor.to_owned()));
        } else if line.trim_end() == "*** End of File" {
            hunks.push(Hunk { at_end: true, ..std::mem::take(&mut hunk) });
        } else {
            let mark = match line.chars().next() {
                None | Some(' ') => Mark::Kept,
                Some('-') => Mark::Removed,
                Some('+') => Mark::Added,
                Some(_) => {
                    let must = "start with a space, `-`, `+` or `@@`";
                    return Err(SyntaxError::Line { number, must });
                }
            };
            hunk.lines.push((mark, line.get(1..).unwrap_or_default().to_owned()));
        }
    }
    hunks.push(hunk);
    hunks.retain(|hunk| !hunk.lines.is_empty());
    Ok(hunks)
}
