//! Git's patch format, as `git-diff(1)` describes it, with the binary patches that `--binary` adds.

use std::io::{self, Write};
use std::ops::Range;

use bstr::ByteSlice;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sha1::{Digest, Sha1};

use super::lines::{self, Edit};
use super::patch::{Content, FilePatch, bytes_of};
use crate::snapshots::walk::{LINK, PROGRAM};

const CONTEXT_LINES: usize = 3;
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// The most bytes on one line of a binary patch.
const MAX_LINE_BYTES: usize = 52;

/// Edits that lie close together, with the lines around them.
#[derive(Debug)]
pub struct Hunk {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub edits: Vec<Edit>,
    /// Its header and its lines.
    pub text: Vec<u8>,
}

impl Hunk {
    pub fn header(&self) -> String {
        // An empty range is named by the line before it.
        let range = |lines: &Range<usize>| match lines.len() {
            0 => format!("{},0", lines.start),
            1 => format!("{}", lines.start + 1),
            length => format!("{},{length}", lines.start + 1),
        };
        format!("@@ -{} +{} @@\n", range(&self.old), range(&self.new))
    }

    fn add_lines(&mut self, sign: u8, lines: &[&[u8]]) {
        for line in lines {
            self.text.push(sign);
            self.text.extend_from_slice(line);
            if !line.ends_with(b"\n") {
                self.text.extend_from_slice(b"\n\\ No newline at end of file\n");
            }
        }
    }
}

/// The hunks that make `new` of `old`. `None` if either is binary.
pub fn hunks(old: &[u8], new: &[u8]) -> Option<Vec<Hunk>> {
    if lines::is_binary(old) || lines::is_binary(new) {
        return None;
    }
    let (old, new) = (lines::split(old), lines::split(new));
    let hunk = |edits: &[Edit]| {
        let (first, last) = (&edits[0], &edits[edits.len() - 1]);
        let above = first.old.start.min(CONTEXT_LINES);
        let below = (old.len() - last.old.end).min(CONTEXT_LINES);
        let mut hunk = Hunk {
            old: first.old.start - above..last.old.end + below,
            new: first.new.start - above..last.new.end + below,
            edits: edits.to_vec(),
            text: Vec::new(),
        };
        hunk.text = hunk.header().into_bytes();
        let mut at = hunk.old.start;
        for edit in edits {
            hunk.add_lines(b' ', &old[at..edit.old.start]);
            hunk.add_lines(b'-', &old[edit.old.clone()]);
            hunk.add_lines(b'+', &new[edit.new.clone()]);
            at = edit.old.end;
        }
        hunk.add_lines(b' ', &old[at..at + below]);
        hunk
    };
    let are_close = |one: &Edit, next: &Edit| next.old.start - one.old.end <= 2 * CONTEXT_LINES;
    Some(lines::edits(&old, &new).chunk_by(are_close).map(hunk).collect())
}

/// The id that git gives a file with these bytes.
pub fn blob_id(bytes: &[u8]) -> String {
    let hasher = Sha1::new_with_prefix(format!("blob {}\0", bytes.len()));
    hex::encode(hasher.chain_update(bytes).finalize())
}

pub fn write_file(file: &FilePatch, out: &mut Vec<u8>) -> io::Result<()> {
    match (&file.before, &file.after) {
        // To git, a file that becomes a link is deleted and made anew.
        (Some(old), Some(new)) if (old.mode == LINK) != (new.mode == LINK) => {
            write_change(&file.path, Some(old), None, hunks(&old.bytes, b"").as_deref(), out)?;
            write_change(&file.path, None, Some(new), hunks(b"", &new.bytes).as_deref(), out)
        }
        (old, new) => {
            write_change(&file.path, old.as_ref(), new.as_ref(), file.hunks.as_deref(), out)
        }
    }
}

fn write_change(
    path: &[u8],
    old: Option<&Content>,
    new: Option<&Content>,
    hunks: Option<&[Hunk]>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let (old_name, new_name) = (quoted("a/", path), quoted("b/", path));
    writeln!(out, "diff --git {old_name} {new_name}")?;
    let mut mode = String::new();
    match (old, new) {
        (None, Some(new)) => writeln!(out, "new file mode {:o}", new.mode)?,
        (Some(old), None) => {
            writeln!(out, "deleted file mode {:o}", old.mode)?;
            // Without this line, `git apply -R` of git 2.47 brings a program or a link back as a plain file.
            if [PROGRAM, LINK].contains(&old.mode) {
                writeln!(out, "new mode {:o}", old.mode)?;
            }
        }
        (Some(old), Some(new)) if old.mode == new.mode => mode = format!(" {:o}", old.mode),
        (Some(old), Some(new)) => {
            writeln!(out, "old mode {:o}\nnew mode {:o}", old.mode, new.mode)?;
            if old.bytes == new.bytes {
                return Ok(());
            }
        }
        (None, None) => {}
    }
    let id = |side: Option<&Content>| side.map_or("0".repeat(40), |side| blob_id(&side.bytes));
    let Some(hunks) = hunks else {
        // Git checks a binary file by its whole id, and goes back by the second half of the patch.
        writeln!(out, "index {}..{}{mode}\nGIT binary patch", id(old), id(new))?;
        write_literal(bytes_of(new), out)?;
        return write_literal(bytes_of(old), out);
    };
    writeln!(out, "index {:.12}..{:.12}{mode}", id(old), id(new))?;
    if !hunks.is_empty() {
        // A tab shows where a name with a space ends.
        let end = if path.contains(&b' ') { "\t" } else { "" };
        let name = |side: Option<&Content>, name: &str| match side {
            Some(_) => format!("{name}{end}"),
            None => "/dev/null".to_owned(),
        };
        writeln!(out, "--- {}\n+++ {}", name(old, &old_name), name(new, &new_name))?;
    }
    out.extend(hunks.iter().flat_map(|hunk| &hunk.text));
    Ok(())
}

/// A path as it stands in a header: in quotes and with octal escapes, if it has a character that needs them.
fn quoted(prefix: &str, path: &[u8]) -> String {
    let is_special = |byte: &u8| byte.is_ascii_control() || b"\"\\".contains(byte);
    if let Ok(text) = path.to_str()
        && !path.iter().any(is_special)
        && !text.ends_with(' ')
    {
        return format!("{prefix}{text}");
    }
    let escaped = |byte: &u8| {
        if is_special(byte) || !byte.is_ascii() {
            format!("\\{byte:03o}")
        } else {
            char::from(*byte).to_string()
        }
    };
    format!("\"{prefix}{}\"", path.iter().map(escaped).collect::<String>())
}

/// A whole file, deflated and in base 85. Each line starts with a letter for its number of bytes.
fn write_literal(bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    writeln!(out, "literal {}", bytes.len())?;
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    for line in encoder.finish()?.chunks(MAX_LINE_BYTES) {
        // The letters follow the ten digits.
        out.push(BASE_85[9 + line.len()]);
        for group in line.chunks(4) {
            let mut word = [0; 4];
            word[..group.len()].copy_from_slice(group);
            let value = u32::from_be_bytes(word);
            out.extend(
                (0..5).rev().map(|digit| BASE_85[(value / 85_u32.pow(digit) % 85) as usize]),
            );
        }
        out.push(b'\n');
    }
    writeln!(out)
}
