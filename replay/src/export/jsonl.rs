//! Every event as a line of JSON, then the whole outputs that were cut, then each subagent likewise. `omp import` reads
//! it back.
//!
//! Invariant: where masking finds nothing, each line is the event exactly as it was logged.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::Arc;

use omp_engine::mask::{MaskStream, Masker};
use omp_engine::subagents;
use omp_engine::wire::UNCHECKABLE;
use omp_engine::{CallId, Event, Record};
use omp_store::{Damage, SessionFolder};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Context, Format};

pub const FORMAT: Format = Format {
    name: "jsonl",
    extension: "jsonl",
    about: "Every event, for `omp import` and `omp replay`",
    frame: None,
    recognises: |start| {
        start.starts_with(r#"{"seq":1,"at":"#) && start.contains(r#""type":"session_started""#)
    },
    write,
};

const PIECE_BYTES: u64 = 1 << 20;
/// Random text, in which a secret's shape could turn up by chance.
const OPAQUE: [&str; 2] = ["base64", "digest"];

/// The next piece of `artifact://<call>`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "artifact")]
pub struct Artifact {
    pub call: CallId,
    pub text: String,
}

/// The line before those of a subagent, with the id that an earlier event knows it by.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "subagent")]
pub struct SubagentHeading {
    pub session: String,
}

fn write(
    folder: &SessionFolder,
    context: &Context,
    out: &mut dyn Write,
) -> io::Result<Option<Damage>> {
    let (mut waiting, mut written) = (VecDeque::from([folder.clone()]), HashSet::new());
    let mut damage = None;
    while let Some(session) = waiting.pop_front() {
        if !written.insert(session.id().to_owned()) {
            continue;
        }
        let mut lines = Lines { out, masker: context.masker, altered: false };
        if session.id() != folder.id() {
            lines.line(&SubagentHeading { session: session.id().into() })?;
        }
        damage = damage.or(write_session(&session, &mut lines, &mut waiting)?);
    }
    Ok(damage)
}

fn write_session(
    folder: &SessionFolder,
    lines: &mut Lines,
    subagents: &mut VecDeque<SessionFolder>,
) -> io::Result<Option<Damage>> {
    // A fork's subagents may be those of a session that it was before.
    let (mut own_ids, mut started) = (Vec::new(), Vec::new());
    // A secret can span deltas, so a reply is held back until it is whole.
    let (mut held, mut in_reply, mut damage) = (Vec::new(), false, None);
    for record in folder.records(1) {
        let Ok(record) = record.map_err(|found| damage = Some(found)) else { break };
        own_ids.extend(record.event.session_id().map(str::to_owned));
        started.extend(subagents::started_by(&record.event).and_then(|id| folder.sibling(id)));
        match record.event {
            Event::RequestStarted { .. } => in_reply = true,
            Event::ReplyEnded { .. } | Event::ReplyFailed { .. } => in_reply = false,
            _ => {}
        }
        held.push(record);
        if !in_reply {
            lines.records(&mut held)?;
        }
    }
    lines.records(&mut held)?;
    lines.artifacts(folder)?;
    // An imported log could name any session.
    let parent = |child: &SessionFolder| child.meta()?.parent;
    subagents.extend(
        started.into_iter().filter(|child| parent(child).is_some_and(|id| own_ids.contains(&id))),
    );
    Ok(damage)
}

struct Lines<'a> {
    out: &'a mut dyn Write,
    masker: &'a Masker,
    /// Masking has changed the history, so it no longer gives the later requests.
    altered: bool,
}

impl Lines<'_> {
    fn records(&mut self, records: &mut Vec<Record>) -> io::Result<()> {
        let has_altered_parts = mask_parts(records, self.masker);
        for mut record in records.drain(..) {
            if self.altered
                && let Event::RequestStarted { codec, digest, .. } = &mut record.event
            {
                *codec = UNCHECKABLE;
                digest.clear();
            }
            if matches!(record.event, Event::PartExtended { .. } | Event::PartEnded { .. }) {
                self.line(&record)?;
            } else {
                let mut value = serde_json::to_value(&record)?;
                self.altered |= mask_fields(&mut value, self.masker);
                self.line(&value)?;
            }
        }
        self.altered |= has_altered_parts;
        Ok(())
    }

    fn artifacts(&mut self, folder: &SessionFolder) -> io::Result<()> {
        let files = fs::read_dir(folder.artifacts()).into_iter().flatten().flatten();
        let numbered =
            files.filter_map(|it| Some((it.file_name().to_str()?.parse().ok()?, it.path())));
        for (call, path) in numbered.collect::<BTreeMap<CallId, _>>() {
            let mut file = BufReader::new(File::open(path)?);
            let mut stream = MaskStream::new(Arc::new(self.masker.clone()));
            while !file.fill_buf()?.is_empty() {
                let mut piece = Vec::new();
                file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
                // On to the end of the character.
                while let Some(&byte @ 0x80..0xc0) = file.fill_buf()?.first() {
                    piece.push(byte);
                    file.consume(1);
                }
                let mut text = stream.push(&String::from_utf8_lossy(&piece));
                if file.fill_buf()?.is_empty() {
                    text += &stream.finish();
                }
                self.line(&Artifact { call, text })?;
            }
        }
        Ok(())
    }

    fn line(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.out.write_all(omp_engine::json_lines::encode(value)?.as_bytes())
    }
}

/// Masks a reply's parts, and says whether that changed any. A part with a secret gets its whole masked text in its
/// first delta, and loses its signature, which may repeat it.
fn mask_parts(reply: &mut [Record], masker: &Masker) -> bool {
    let mut texts: BTreeMap<u32, String> = BTreeMap::new();
    for record in &*reply {
        if let Event::PartExtended { part, text } = &record.event {
            texts.entry(*part).or_default().push_str(text);
        }
    }
    texts.retain(|_, text| mask_text(text, masker));
    for record in reply {
        match &mut record.event {
            Event::PartExtended { part, text } => {
                if let Some(whole) = texts.get_mut(part) {
                    *text = std::mem::take(whole);
                }
            }
            Event::PartEnded { part, signature } if texts.contains_key(part) => *signature = None,
            _ => {}
        }
    }
    !texts.is_empty()
}

/// Masks a text, as JSON first if it is an object, and says whether that changed it. In a call's arguments, an escape
/// could hide where a secret starts.
fn mask_text(text: &mut String, masker: &Masker) -> bool {
    let masked = match serde_json::from_str::<Value>(text) {
        Ok(mut value @ Value::Object(_)) => masker.mask_json(&mut value).then(|| value.to_string()),
        _ => None,
    };
    let masked = masker.mask(masked.as_deref().unwrap_or(text)).into_owned();
    std::mem::replace(text, masked) != *text
}

fn mask_fields(value: &mut Value, masker: &Masker) -> bool {
    let mask_one = |changed, item| mask_fields(item, masker) | changed;
    match value {
        Value::Object(fields) => {
            let plain = fields.iter_mut().filter(|(name, _)| !OPAQUE.contains(&name.as_str()));
            plain.map(|(_, field)| field).fold(false, mask_one)
        }
        Value::Array(items) => items.iter_mut().fold(false, mask_one),
        Value::String(text) => mask_text(text, masker),
        _ => false,
    }
}
