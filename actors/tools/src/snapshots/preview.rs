//! A plan as the user sees it, and the check that it is still the one that they agreed to.

use std::fmt::Debug;

use omp_engine::UserError;
use omp_engine::undo::{Basis, Preview};

use super::{GitRow, Plan, Row};

impl Plan {
    /// With `force`, it is the preview of the [forced](Self::forced) plan. The rows about git come first.
    pub fn preview(&self, force: bool) -> Preview {
        let forced = self.clone().forced();
        let shown = if force { &forced } else { self };
        let git = shown.git.rows();
        let rows = git.iter().map(GitRow::describe).chain(shown.rows.iter().map(Row::describe));
        Preview {
            subject: self.subject.clone(),
            rows: rows.map(|(verb, file)| (verb.to_owned(), file)).collect(),
            notes: self.notes.clone(),
            undone: shown.extent(),
            disputed: shown.disputed(),
            forced: forced.extent(),
            not_covered: self.not_covered(),
            basis: self.basis(),
        }
    }

    /// Takes out each file that is not as `seen` has it, and says so of each. Any other difference is an error.
    pub fn confirm(self, seen: &Basis, force: bool) -> Result<(Self, Vec<String>), UserError> {
        let now = self.basis();
        if now.changes != seen.changes {
            return Err(UserError::new("what there is to undo has changed since the preview")
                .hint("no file was changed; ask for the undo again"));
        }
        let mut plan = if force { self.forced() } else { self };
        let has_changed = |row: &mut Row| {
            let path = row.file.path.to_string();
            now.files.get(&path) != seen.files.get(&path)
        };
        let changed = plan.rows.extract_if(.., has_changed);
        let failures: Vec<_> = changed
            .map(|row| format!("{}: it has changed since the preview", row.file.path))
            .collect();
        plan.git.files_stay |= !failures.is_empty();
        Ok((plan, failures))
    }

    fn basis(&self) -> Basis {
        let file = |Row { file, .. }: &Row| {
            (file.path.to_string(), digest((&file.action, &file.present, &file.wanted)))
        };
        Basis {
            at: self.at,
            changes: digest((&self.spans, self.git.rows())),
            files: self.rows.iter().map(file).collect(),
        }
    }
}

fn digest(value: impl Debug) -> String {
    blake3::hash(format!("{value:?}").as_bytes()).to_hex()[..16].to_owned()
}
