//! The part of the system prompt that people write: context files with their imports, rules, and the list of skills.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use omp_engine::UserError;
use omp_engine::output::one_line;
use omp_host::Config;

use super::{MAX_BYTES, context_files};
use crate::permissions::Permissions;
use crate::skills::{self, Definition, Library, Owner};
use crate::triggers::Trigger;

const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILES: usize = 200;
/// The limit that skills are written to.
const ABOUT_CHARACTERS: usize = 1024;

/// People's instructions, as they are gathered into one text.
pub struct Instructions<'a> {
    config: &'a Config,
    warnings: &'a mut Vec<String>,
    text: String,
    /// Real paths. A file counts once, which also ends a cycle of imports.
    seen: HashSet<PathBuf>,
    /// Those that `text` holds, in order.
    files: Vec<PathBuf>,
    /// How much more rules and imports may add.
    room: usize,
    permissions: OnceCell<Permissions>,
}

impl<'a> Instructions<'a> {
    fn new(config: &'a Config, warnings: &'a mut Vec<String>) -> Self {
        let (text, seen, files, permissions) = Default::default();
        Self { config, warnings, text, seen, files, permissions, room: MAX_BYTES as usize }
    }

    /// A subfolder's context file with its imports, as a message. It is empty if the file says nothing.
    pub fn of_subfolder(file: &Path, config: &'a Config, warnings: &'a mut Vec<String>) -> String {
        let mut all = Self::new(config, warnings);
        all.text.push_str("These instructions hold for work in their folder.");
        all.import(file, Owner::Project, 0);
        if all.files.is_empty() { String::new() } else { all.text }
    }

    /// A rule with its imports, as a message. It is empty if the rule may not be shown.
    pub fn of_rule(rule: &Definition, config: &'a Config, warnings: &'a mut Vec<String>) -> String {
        let mut all = Self::new(config, warnings);
        let globs = one_line(&rule.globs().unwrap_or_default().join(", "), ABOUT_CHARACTERS);
        all.text = format!("These instructions hold for work on {globs}.");
        if all.denial_of(&rule.path).is_none() && all.is_new(&rule.path, rule.owner) {
            all.add(&rule.path, &rule.document.body, rule.owner, 0);
        }
        if all.files.is_empty() { String::new() } else { all.text }
    }

    /// Gathers the instructions, the rules that have a condition, and the files that were added. Only a context file that cannot be read is an
    /// error. All else that is wrong is left out, with a warning.
    pub fn gather(
        config: &'a Config,
        can_read: bool,
        warnings: &'a mut Vec<String>,
    ) -> Result<(String, Vec<Trigger>, Vec<PathBuf>), UserError> {
        let mut all = Self::new(config, warnings);
        for file in context_files::find(config) {
            let owner = Owner::of(&file, config);
            let denial = (owner == Owner::Project).then(|| all.denial_of(&file)).flatten();
            if let Some(why) = denial {
                all.leave_out(&file, &why);
            } else if all.is_new(&file, owner) {
                let text = super::read(&file, all.warnings)?;
                // People keep a copy of one text for each agent.
                if !all.text.contains(&format!(">\n{}\n</instructions>", text.trim())) {
                    all.add(&file, &text, owner, 0);
                }
            }
        }
        let rules = all.open(Library::of_rules(config));
        let (mut always, on_demand): (Vec<_>, Vec<_>) =
            rules.partition(|(_, rule)| applies_always(rule));
        let triggers = Trigger::all_of(&on_demand, all.warnings);
        always.sort_by_key(|(_, rule)| rule.owner == Owner::Project);
        for (_, Definition { path, owner, document }) in always {
            if all.is_new(&path, owner) && all.fits(&path, &document.body) {
                all.add(&path, &document.body, owner, 0);
            }
        }
        if can_read {
            all.list("Rules. Read one before you work on what it covers:", on_demand);
            let is_hidden = |skill: &Definition| {
                skill.document.flag("hide") || skill.document.flag("disableModelInvocation")
            };
            let skills = all.open(Library::of_skills(config));
            all.list(
                "Skills. When a task fits one, read its file first and follow it. Its paths start at its folder:",
                skills.filter(|(_, skill)| !is_hidden(skill)).collect(),
            );
        }
        Ok((all.text, triggers, all.files))
    }

    fn add(&mut self, path: &Path, text: &str, owner: Owner, depth: usize) {
        if text.trim().is_empty() {
            return;
        }
        self.files.push(path.to_owned());
        if self.text.is_empty() {
            self.text.push_str("\n\nFollow these instructions from the user and the project. Where they differ, the later wins.");
        }
        let _ =
            write!(self.text, "\n\n<instructions path={path:?}>\n{}\n</instructions>", text.trim());
        // In source code and data, `@` is that language's.
        let is_markdown = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("md"));
        let (Some(folder), true) = (path.parent(), depth == 0 || is_markdown) else { return };
        for import in skills::imports(text, folder, self.config) {
            self.import(&import, owner, depth + 1);
        }
    }

    fn import(&mut self, path: &Path, owner: Owner, depth: usize) {
        if depth > MAX_IMPORT_DEPTH {
            if !path.canonicalize().is_ok_and(|real| self.seen.contains(&real)) {
                self.leave_out(path, &format!("imports go {MAX_IMPORT_DEPTH} deep at most"));
            }
        } else if let Some(why) = self.denial_of(path) {
            self.leave_out(path, &why);
        } else if self.is_new(path, owner) {
            let read = if path.is_file() {
                super::read(path, self.warnings).map_err(|error| error.with_hint())
            } else {
                Err(format!("`{}` is imported, and is not a file", path.display()))
            };
            match read {
                Ok(text) if self.fits(path, &text) => self.add(path, &text, owner, depth),
                Ok(_) => {}
                Err(warning) => self.warnings.push(warning),
            }
        }
    }

    fn denial_of(&self, path: &Path) -> Option<String> {
        let permissions =
            self.permissions.get_or_init(|| Permissions::load(self.config).unwrap_or_default());
        permissions.denial_of(path, self.config)
    }

    /// Whether the file may be added, and has not been.
    fn is_new(&mut self, path: &Path, owner: Owner) -> bool {
        let real = owner.admit(path, self.config).map_err(|warning| self.warnings.push(warning));
        real.is_ok_and(|real| self.seen.insert(real))
    }

    fn fits(&mut self, path: &Path, text: &str) -> bool {
        let fits = text.len() <= self.room && self.seen.len() <= MAX_FILES;
        if fits {
            self.room -= text.len();
        } else {
            let limit = format!("{MAX_FILES} files and {} KiB", MAX_BYTES >> 10);
            self.leave_out(path, &format!("rules and imports are limited to {limit}"));
        }
        fits
    }

    fn leave_out(&mut self, path: &Path, why: &str) {
        self.warnings.push(format!("`{}` is left out of the instructions: {why}", path.display()));
    }

    fn open(&mut self, library: Library) -> impl Iterator<Item = (String, Definition)> + use<> {
        self.warnings.extend(library.warnings.into_iter().map(|(_, warning)| warning));
        library.found.into_iter()
    }

    fn list(&mut self, heading: &str, definitions: Vec<(String, Definition)>) {
        if !definitions.is_empty() {
            let _ = write!(self.text, "\n\n{heading}");
        }
        for (name, definition) in definitions {
            let (path, about) = (&definition.path, definition.about(ABOUT_CHARACTERS));
            let path = path.strip_prefix(&self.config.workspace.cwd).unwrap_or(path).display();
            let _ = write!(self.text, "\n- {name} ({path}): {about}");
            if let Some(globs) = definition.globs() {
                let _ = write!(self.text, " For {}", one_line(&globs.join(", "), ABOUT_CHARACTERS));
            }
        }
    }
}

/// A rule that does not say when it applies, applies always.
pub(super) fn applies_always(rule: &Definition) -> bool {
    let has = |key| rule.document.text(key).is_some();
    if has("alwaysApply") {
        rule.document.flag("alwaysApply")
    } else {
        rule.globs().is_none() && !has("description") && !has("condition")
    }
}
