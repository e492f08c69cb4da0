//! A session in a form for others to read. A new format is one file, and one line in [`FORMATS`].

mod hindsight;
mod html;
mod jsonl;
mod markdown;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use omp_engine::TurnEnd;
use omp_engine::mask::Masker;
use omp_engine::memory::Bank;
use omp_engine::output::Escapes;
use omp_store::{Damage, SessionFolder};

pub use jsonl::{Artifact, SubagentHeading};

use crate::memory::{Origin, Retention};

/// Every export format. The first is the default.
#[rustfmt::skip]
pub const FORMATS: &[Format] = &[
    hindsight::FORMAT,
    markdown::FORMAT,
    html::FORMAT,
    jsonl::FORMAT,
];

/// One form in which sessions can be exported.
#[derive(Debug)]
pub struct Format {
    pub name: &'static str,
    pub extension: &'static str,
    /// A few words for `--help`.
    pub about: &'static str,
    /// How several sessions share one output. With none, each needs a file of its own.
    pub frame: Option<Frame>,
    /// Whether a file that starts with this text is an export in this format, by any version of omp.
    pub recognises: fn(&str) -> bool,
    /// Writes as much of one session as can be read, and returns the damage that ended the reading.
    pub write: fn(&SessionFolder, &Context, &mut dyn Write) -> io::Result<Option<Damage>>,
}

/// What stands around the sessions of one output, be there one or many.
#[derive(Clone, Copy, Debug, Default)]
pub struct Frame {
    pub before: &'static str,
    pub between: &'static str,
    pub after: &'static str,
}

/// What a format needs to know besides the log.
pub struct Context<'a> {
    /// The model's own words are logged as they came, so they are masked on the way out.
    pub masker: &'a Masker,
    pub retention: &'a Retention,
    /// The bank for what was said there. With none, that is left out.
    pub bank: &'a (dyn Fn(&Origin) -> Option<Bank> + Sync),
    /// The ids of all the sessions that are being written.
    pub together: &'a HashSet<String>,
}

impl Context<'_> {
    /// Text for people: masked, and without control characters. It must come before any cutting or escaping, which
    /// would make a secret unrecognisable.
    fn clean(&self, text: &str) -> String {
        let text = Escapes::default().strip(text).replace("\r\n", "\n");
        let text = text.replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "");
        self.masker.mask(&text).into_owned()
    }
}

/// How a turn was cut short, as a sentence.
fn cut_short(end: &TurnEnd) -> String {
    match end {
        TurnEnd::Failed { error } => format!("The turn failed: {}", error.message),
        TurnEnd::Crashed => "The turn ended when omp died.".into(),
        TurnEnd::Cancelled | TurnEnd::Done => "The turn was cancelled.".into(),
    }
}

/// A receipt's lines, after how its turn was cut short.
fn receipt_lines(receipt: &omp_engine::state::receipt::Receipt) -> impl Iterator<Item = String> {
    receipt.cut_short.iter().map(cut_short).chain(receipt.lines())
}

impl Format {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(name))
    }

    /// The format that a file's name stands for.
    pub fn of_file(path: &Path) -> Option<&'static Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        let extension = match extension.as_str() {
            "htm" => "html",
            "markdown" => "md",
            other => other,
        };
        FORMATS.iter().find(|format| format.extension == extension)
    }

    /// One session as a whole output.
    pub fn write_framed(
        &self,
        folder: &SessionFolder,
        context: &Context,
        out: &mut dyn Write,
    ) -> io::Result<Option<Damage>> {
        let Frame { before, after, .. } = self.frame.unwrap_or_default();
        out.write_all(before.as_bytes())?;
        let damage = (self.write)(folder, context, out)?;
        out.write_all(after.as_bytes())?;
        Ok(damage)
    }
}
