//! A body that Hindsight's retain endpoint takes as it is, with the very items that live retention sends.

use std::io::{self, Write};

use omp_engine::json_lines;
use omp_store::{Damage, SessionFolder};

use super::{Context, Format, Frame};
use crate::memory::{Calls, TurnLog};

pub const FORMAT: Format = Format {
    name: "hindsight",
    extension: "json",
    about: "A body for Hindsight's retain endpoint",
    frame: Some(Frame { before: "{\"items\":[\n", between: BETWEEN, after: "\n]}\n" }),
    recognises: |start| {
        start.starts_with("{\"items\":[\n{\"content\":") || start == "{\"items\":[\n\n]}\n"
    },
    write,
};

const BETWEEN: &str = ",\n";

fn write(
    folder: &SessionFolder,
    context: &Context,
    out: &mut dyn Write,
) -> io::Result<Option<Damage>> {
    let (turn_log, damage) = TurnLog::read(folder, !folder.is_live(), Calls::LeftOut);
    let documents = turn_log.documents(context.retention);
    let items = (documents.iter().filter(|document| !document.is_from(context.together)))
        .filter_map(|document| document.item(&(context.bank)(document.origin)?, context.masker));
    for (index, item) in items.enumerate() {
        out.write_all(if index == 0 { b"" } else { BETWEEN.as_bytes() })?;
        out.write_all(json_lines::escape(serde_json::to_string(&item)?).as_bytes())?;
    }
    Ok(damage)
}
