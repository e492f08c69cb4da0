use omp_engine::UserError;
use omp_engine::request::{PreviewUndo, Undo};
use omp_engine::undo::{Preview, Restored};

use super::{Slash, require_idle};
use crate::terminal::app::App;
use crate::terminal::panels::{Choice, Item, undo_table};
use omp_text::figures::extent;

pub const COMMAND: Slash = Slash::new("undo", "Put back the files that the last turn changed", run);

const MAX_SHOWN: usize = 200;

fn run(app: &mut App, _: &str) -> Result<(), UserError> {
    app.access.require_write_access().and(require_idle(app))?;
    app.query(PreviewUndo { at: None, force: false }, offer);
    Ok(())
}

fn offer(app: &mut App, preview: Preview) {
    let Preview { subject, rows, notes, undone, disputed, forced, basis, .. } = preview;
    if !subject.is_empty() {
        app.say(&format!("To undo {subject}:"));
        app.print(undo_table(&rows, MAX_SHOWN, &app.look.theme, app.size.columns));
        for note in notes.iter() {
            app.say(note);
        }
    }
    if undone.is_empty() && disputed.is_empty() {
        let hint = if rows.is_empty() {
            "there is nothing to undo"
        } else {
            "none of that can be put back"
        };
        return app.hint(hint);
    }
    let choices = [
        (!undone.is_empty())
            .then(|| ('y', Item::new(format!("Put back {}", extent(undone)), Some(false)))),
        Some(('n', Item::new("Leave everything as it is", None))),
        (!disputed.is_empty()).then(|| {
            let all = Item::new(format!("Put back {}", extent(forced)), Some(true));
            ('a', all.about("also those changed since"))
        }),
    ];
    let chosen = move |app: &mut App, force: Option<bool>| match (force, require_idle(app)) {
        (None, _) => {}
        (Some(force), Ok(())) => app.ask(Undo { basis, force }, report),
        (_, Err(error)) => app.fail(&error),
    };
    app.open(Choice::new("Undo", choices.into_iter().flatten(), chosen));
}

fn report(app: &mut App, Restored { extent, failures }: Restored) {
    for failure in failures.iter() {
        app.warn(failure);
    }
    if !extent.is_empty() {
        app.hint("/undo takes that back");
    }
}
