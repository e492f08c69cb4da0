use std::io::{self, BufWriter, Write};
use std::path::Path;

use omp_actors::memory::settings::retention;
use omp_engine::UserError;
use omp_host::Host;
use omp_replay::export::{Context, Format};
use omp_store::{Damage, SessionFolder, files};

use super::Slash;
use crate::terminal::app::App;

pub const COMMAND: Slash = Slash {
    arguments: "[FILE]",
    ..Slash::new("export", "Save the session as a .html, .md or .jsonl file", run)
};

fn run(app: &mut App, name: &str) -> Result<(), UserError> {
    let folder = app.access.folder.clone().filter(|_| !app.state.entries.is_empty());
    let folder = folder.ok_or_else(|| UserError::new("there is nothing to export yet"))?;
    let path = app.host.workspace.resolve(match name.trim_matches(['"', '\'']) {
        "" => format!("omp-{}-{}.html", app.state.id, app.state.turns),
        name => name.to_owned(),
    });
    // Memories need a bank, which `omp export` works out.
    let format =
        Format::of_file(&path).filter(|format| format.name != "hindsight").ok_or_else(|| {
            UserError::usage(format!("cannot tell the format of `{name}`"))
                .hint("end the name in .html, .md or .jsonl")
        })?;
    let shown = app.short_path(&path);
    app.off_thread(
        move |host| write(host, &folder, format, &path),
        move |app, written| match written {
            Ok(None) => app.say(&format!("Exported to {shown}.")),
            Ok(Some(damage)) => app.warn(&format!("{shown} has what could be read: {damage}")),
            Err(error) => app.fail(
                &UserError::new(format!("cannot write {shown}: {error}"))
                    .hint("name a new file, in a folder that exists"),
            ),
        },
    );
    Ok(())
}

/// Writes the export. It never replaces a file, since undo could not bring that back.
fn write(
    host: &Host,
    folder: &SessionFolder,
    format: &Format,
    path: &Path,
) -> io::Result<Option<Damage>> {
    let context = Context {
        masker: &host.secrets.masker(),
        retention: &retention(&host.config),
        bank: &|_| None,
        together: &[folder.id().to_owned()].into(),
    };
    let mut out = BufWriter::new(files::private_options().write(true).create_new(true).open(path)?);
    let damage = format.write_framed(folder, &context, &mut out)?;
    out.flush()?;
    Ok(damage.filter(|damage| !damage.is_torn_tail()))
}
