//! The list under the draft, for the `/command` or `@file` at the caret.
//!
//! Invariant: no key waits for files. At most one search is under way, and the next starts from the draft as it is then.

use std::sync::Arc;

use crossterm::event::KeyEvent;
use omp_engine::request::{ListCommands, SlashCommand};
use omp_host::Host;

use super::App;
use super::draft::Intent;
use crate::terminal::files::{self, Files};
use crate::terminal::panels::{Item, List};
use crate::terminal::{chord, commands, mentions};
use omp_text::Line;

const MAX_ROWS: usize = 8;

/// The state of the list under the draft.
#[derive(Default)]
pub struct Completion {
    /// The word before the caret, with its `/` or `@`, and where in the draft it starts.
    word: Option<(usize, String)>,
    /// The word that `list` is for.
    listed: String,
    /// The values replace the word.
    list: List<String>,
    dismissed: bool,
    /// Built anew for each mention, since files come and go.
    files: Option<Arc<Files>>,
    searching: bool,
    /// The commands that files and servers define, looked up anew for each `/`. Empty until they have come.
    defined: Option<Vec<SlashCommand>>,
}

impl App {
    /// Brings the list up to date with the draft.
    pub(super) fn complete(&mut self) {
        let word = self.word_at_caret();
        let completion = &mut self.completion;
        if word == completion.word {
            return;
        }
        let place = |word: &Option<(usize, String)>| {
            word.as_ref().map(|(start, word)| (*start, word.starts_with('/')))
        };
        if place(&word) != place(&completion.word) {
            *completion = Completion { searching: completion.searching, ..Completion::default() };
        }
        completion.word = word.clone();
        match word {
            Some((_, word)) if word.starts_with('/') => self.list_commands(word),
            _ => self.search_files(),
        }
    }

    /// Gets the commands that files and servers define, without those whose names are reserved.
    pub fn look_up_commands(&mut self, then: impl FnOnce(&mut App, Vec<SlashCommand>) + 'static) {
        self.query(ListCommands {}, |app, mut listed| {
            listed.retain(|command| !commands::is_reserved(&command.name));
            then(app, listed);
        });
    }

    fn list_commands(&mut self, word: String) {
        if self.completion.defined.is_none() {
            self.look_up_commands(|app, defined| {
                let word = app.completion.word.clone().map(|(_, word)| word);
                if let Some(word) = word.filter(|word| word.starts_with('/') && !defined.is_empty())
                {
                    app.completion.defined = Some(defined);
                    app.list_commands(word);
                }
            });
        }
        let own = commands::matching(self, &word[1..]);
        let defined = self.completion.defined.get_or_insert_default();
        self.completion.list = List::new(commands::defined::among(own, defined, &word[1..]));
        self.completion.listed = word;
    }

    pub(super) fn dismiss_completion(&mut self) {
        self.completion.word = self.word_at_caret();
        self.completion.dismissed = true;
    }

    fn word_at_caret(&self) -> Option<(usize, String)> {
        let before = self.draft.before_caret();
        let word = before.rsplit(char::is_whitespace).next()?;
        let start = before.len() - word.len();
        let is_command =
            start == 0 && word.strip_prefix('/').is_some_and(|name| !name.contains('/'));
        // In a command or in Python, `@` is that language's.
        let is_mention = word.starts_with('@') && Intent::of(before) == Intent::Prompt;
        (is_command || is_mention).then(|| (start, word.to_owned()))
    }

    fn search_files(&mut self) {
        let completion = &mut self.completion;
        let Some((start, word)) = completion.word.clone() else { return };
        let is_new_mention = word.starts_with('@') && word != completion.listed;
        if completion.dismissed || completion.searching || !is_new_mention {
            return;
        }
        completion.searching = true;
        let mut files = completion.files.clone();
        let query = word[1..].trim_matches('"').to_owned();
        let search = move |host: &Host| {
            let found = files::beside(&query, |path| host.workspace.resolve(path));
            let index = || Arc::new(Files::under(&host.workspace.cwd));
            (found.unwrap_or_else(|| files.get_or_insert_with(index).search(&query)), files)
        };
        self.off_thread(search, move |app, (found, files)| {
let completion = &mut app.completion;
completion.searching = false;
if matches!(&completion.word, Some((now, word)) if *now == start && word.starts_with('@')) {
completion.list = List::new(found.iter().map(|path| Item::new(path, mentions::write(path))));
completion.listed = word;
completion.files = files;
}
app.search_files();
});
    }

    fn is_completing(&self) -> bool {
        self.completion.word.is_some()
            && !self.completion.dismissed
            && !self.completion.list.is_empty()
    }

    pub(super) fn completion_key(&mut self, key: KeyEvent) -> bool {
        if !self.is_completing() {
            return false;
        }
        if chord::is(key, "esc") {
            self.completion.dismissed = true;
            return true;
        }
        if !chord::is(key, "tab enter") {
            return self.completion.list.key(key);
        }
        let Completion { word: Some((_, word)), listed, list, .. } = &self.completion else {
            return false;
        };
        let Some(chosen) =
            list.selected().filter(|_| word == listed).map(|item| item.value.clone())
        else {
            // The list is for an earlier word. Enter means the draft as it stands.
            return chord::is(key, "tab");
        };
        // Enter runs a command, and sends a draft whose last word is whole already.
        let goes_on = chord::is(key, "enter") && (word.starts_with('/') || *word == chosen);
        let space = if goes_on || chosen.ends_with('/') { "" } else { " " };
        self.draft.replace_before_caret(word.len(), &format!("{chosen}{space}"));
        !goes_on
    }

    pub(super) fn tab(&mut self) {
        if !self.draft.open_chip() {
            self.completion =
                Completion { searching: self.completion.searching, ..Completion::default() };
        }
    }

    pub(super) fn completion_rows(&self, height: usize) -> Vec<Line> {
        if !self.is_completing() {
            return Vec::new();
        }
        self.completion.list.rows(&self.look.theme, self.size.columns, height.min(MAX_ROWS))
    }
}
