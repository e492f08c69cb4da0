//! The draft: what it means, sending it, and the prompts before it.

use crossterm::event::KeyEvent;
use futures_util::FutureExt;
use futures_util::future::ready;
use omp_engine::request::{
    ListCommands, RunInTerminal, SlashMeaning, Submission, Submit, TerminalOffer,
};
use omp_engine::{Command, Delivery, Message, UserError};
use omp_tools::skills::template::invocation;
use serde_json::json;

use super::{App, Effect, session_request, update};
use crate::terminal::commands::Slash;
use crate::terminal::handover::Invitation;
use crate::terminal::panels::{Item, Picker};
use crate::terminal::{chord, clipboard, commands, external_editor, history, mentions};

const MAX_WORDS_SEARCHED: usize = 200;

#[derive(Clone, PartialEq)]
struct Past(String);

/// What a draft does when it is sent.
#[derive(Debug, PartialEq)]
pub enum Intent<'a> {
    Prompt,
    Slash { name: &'a str, arguments: &'a str },
    Shell { command: &'a str, shared: bool },
    Python { code: &'a str, shared: bool },
}

impl<'a> Intent<'a> {
    /// Tells the intent by the draft's prefix. A space before that makes it plain text.
    pub fn of(text: &'a str) -> Self {
        let unshared = |prefix: char| {
            let rest = text.strip_prefix(prefix)?;
            Some(rest.strip_prefix(prefix).map_or((rest, true), |rest| (rest, false)))
        };
        // `$HOME is unset` and `$5 a month` are sentences, and `/etc/hosts` is a path.
        let is_code = |(code, _): &(&str, bool)| {
            let after_amount =
                code.trim_start_matches(|c: char| c.is_ascii_digit() || ".,".contains(c));
            let is_price = after_amount.len() < code.len()
                && after_amount.trim_start().starts_with(char::is_alphabetic);
            !is_price && !code.starts_with(|c: char| c.is_ascii_uppercase() || c == '{')
        };
        if let Some((command, shared)) = unshared('!') {
            Self::Shell { command: command.trim(), shared }
        } else if let Some((code, shared)) = unshared('$').filter(is_code) {
            Self::Python { code: code.trim(), shared }
        } else if let Some((name, arguments)) = invocation(text) {
            Self::Slash { name, arguments }
        } else {
            Self::Prompt
        }
    }
}

/// The draft that sends this text as a prompt.
pub fn literal(text: &str) -> String {
    format!("{}{text}", if Intent::of(text) == Intent::Prompt { "" } else { " " })
}

fn typed(draft: &str, delivery: Delivery, slash: SlashMeaning) -> Submit {
    Submit { slash, mentions: true, ..Submit::new(Message::from_user(draft.trim()), delivery) }
}

impl App {
    pub(super) fn submit(&mut self, delivery: Delivery) {
        // For terminals in which Shift+Enter is only Enter.
        if self.draft.before_caret().ends_with('\\') {
            return self.draft.replace_before_caret(1, "\n");
        }
        self.restart_vim();
        // What a chip holds is never a prefix.
        let is_prompt = Intent::of(self.draft.typed()) == Intent::Prompt;
        let text = if is_prompt { literal(&self.draft.text()) } else { self.draft.text() };
        let run =
            |name: &str, arguments, shared| Command::Run { name: name.into(), arguments, shared };
        let command = match Intent::of(&text) {
            _ if text.trim().is_empty() => return,
            Intent::Shell { command: "", .. } | Intent::Python { code: "", .. } => return,
            Intent::Slash { name, .. } => {
                self.draft.reset("");
                return match commands::find(name) {
                    Ok(command) if commands::is_reserved(name) => self.run_slash(&text, command),
                    Ok(command) => self.run_unless_defined(text.clone(), command, delivery),
                    Err(unknown) => self.run_defined(text.clone(), delivery, unknown),
                };
            }
            Intent::Shell { command, shared } => match Invitation::new() {
                Ok(invitation) => return self.run_in_terminal(&text, command, shared, invitation),
                // Without a folder for the socket, the command can still run with no keyboard.
                Err(_) => run("bash", self.shell_arguments(command), shared),
            },
            Intent::Python { code, shared } => {
                run("eval", json!({ "input": format!("*** Cell py\n{code}") }), shared)
            }
            Intent::Prompt => {
                self.draft.reset("");
                self.remember(&text);
                return self.send_text(text, delivery);
            }
        };
        self.draft.reset("");
        self.remember(&text);
        self.send_then(command, move |app, result| app.hand_back(&text, result));
    }

    /// Runs a `!` command, and lends it the terminal if it asks for the keyboard.
    fn run_in_terminal(
        &mut self,
        draft: &str,
        command: &str,
        shared: bool,
        invitation: Invitation,
    ) {
        self.draft.reset("");
        self.remember(draft);
        let terminal = TerminalOffer {
            socket: invitation.path(),
            term: self.host.workspace.variable("TERM").unwrap_or("xterm").to_owned(),
            columns: self.output_columns().try_into().unwrap_or(u16::MAX),
            rows: self.size.rows.try_into().unwrap_or(u16::MAX),
        };
        let draft = draft.to_owned();
        self.try_ask(
            RunInTerminal { command: command.to_owned(), shared, terminal },
            move |app, sent| {
                if sent.is_err() {
                    return app.hand_back(&draft, sent);
                }
                app.spawn(invitation.wanted(), |app, handover| {
                    if let Some(handover) = handover {
                        app.say("The command has the keyboard until it ends.");
                        app.lend_terminal(handover.run(), |_, ()| {});
                    }
                });
            },
        );
    }

    /// Sends a draft as a prompt, with the files that it mentions.
    pub fn send_text(&mut self, draft: String, delivery: Delivery) {
        self.submit_or_hand_back(typed(&draft, delivery, SlashMeaning::Text), draft);
    }

    pub(super) fn submit_or_hand_back(&mut self, prompt: Submit, draft: String) {
        self.try_ask(prompt, move |app, result| app.hand_back(&draft, result.map(drop)));
    }

    /// If sending has failed, shows the error and puts the text back in the draft.
    fn hand_back(&mut self, draft: &str, result: Result<(), UserError>) {
        if let Err(error) = result {
            self.draft.prepend(draft);
            self.fail(&error);
        }
    }

    /// Runs one of omp's own commands, or else the file's command that has taken its name.
    fn run_unless_defined(&mut self, text: String, command: &'static Slash, delivery: Delivery) {
        self.request(Effect::Query(session_request(ListCommands {}, move |app, defined| {
            let (name, _) = invocation(&text).unwrap_or_default();
            if defined.iter().flatten().any(|it| it.name.eq_ignore_ascii_case(name)) {
                let gone = UserError::new(format!("the file of `/{name}` is gone"));
                app.run_defined(text, delivery, gone);
            } else {
                app.run_slash(&text, command);
            }
        })));
    }

    fn run_slash(&mut self, text: &str, command: &Slash) {
        let (name, arguments) = invocation(text).unwrap_or_default();
        // The words may be a message, so they return to the draft.
        if command.arguments.is_empty() && !arguments.is_empty() {
            let error = UserError::usage(format!("`/{name}` takes nothing after its name"));
            return self.hand_back(text, Err(error));
        }
        if !command.secret {
            self.history.add(text);
        }
        let result = (command.run)(self, arguments);
        self.report(result);
    }

    /// Has the session run a command that a file or an MCP server defines. `unknown` is the error if none does.
    fn run_defined(&mut self, text: String, delivery: Delivery, unknown: UserError) {
        let prompt = typed(&text, delivery, SlashMeaning::Command);
        let submit = session_request(prompt, move |app, submitted| match submitted {
            Ok(Submission::Sent) => app.remember(&text),
            Ok(Submission::NoSuchCommand) => app.hand_back(&text, Err(unknown)),
            Err(error) => app.hand_back(&text, Err(error)),
        });
        // It follows what was sent before it. But it may wait for a server to start, so Esc does not wait for it.
        let when_due = update(|app| app.request(Effect::Query(submit)));
        self.request(Effect::SessionRequest(Box::new(|_| ready(when_due).boxed_local())));
    }

    pub(super) fn edit_draft_outside(&mut self) {
        let (workspace, draft) = (self.host.workspace.clone(), self.draft.text());
        let edited = async move { external_editor::edit(&workspace, &draft).await };
        self.lend_terminal(edited, |app, text| {
            app.draft.set_text(text.replace("\r\n", "\n").trim_end());
        });
    }

    pub(super) fn paste_into_draft(&mut self, text: &str) {
        if Intent::of(self.draft.typed()) == Intent::Prompt
            && let Some(mentions) = mentions::of_dropped_images(text)
        {
            return self.insert_mentions(&mentions);
        }
        // A pasted shell transcript or Markdown image is something to talk about.
        if self.draft.is_empty() && (text.starts_with('$') || text.starts_with("![")) {
            self.draft.insert(" ");
        }
        self.draft.paste(text);
        self.dismiss_completion();
    }

    pub(super) fn paste_image(&mut self) {
        let workspace = self.host.workspace.clone();
        self.spawn(async move { clipboard::save_image(&workspace).await }, |app, saved| {
            app.on_success(saved, |app, path| {
                app.insert_mentions(&(mentions::write(&path.to_string_lossy()) + " "));
                app.pasted_images.push(path);
            });
        });
    }

    fn insert_mentions(&mut self, mentions: &str) {
        let in_word = self.draft.before_caret().ends_with(|c: char| !c.is_whitespace());
        self.draft.insert(&format!("{}{mentions}", if in_word { " " } else { "" }));
    }

    /// Clears the draft. ↑ recalls it until omp ends, but it is not stored.
    pub(super) fn discard_draft(&mut self) {
        self.restart_vim();
        self.history.add(&self.draft.text());
        self.draft.set_text("");
    }

    fn remember(&mut self, text: &str) {
        self.history.add(text);
        if self.unsaved {
            return;
        }
        let text = text.to_owned();
        self.off_thread(move |host| history::keep(host, &text), App::report);
    }

    pub(super) fn load_history(&mut self) {
        self.off_thread(
            |host| history::load(&history::file(host)),
            |app, stored| {
                app.history.add_stored(stored);
                // Ctrl+R may have come first.
                let items = app.panel::<Picker<Past>>().is_some().then(|| app.past_prompts());
                if let (Some(items), Some(picker)) = (items, app.panel::<Picker<Past>>()) {
                    picker.refill(0, items);
                }
            },
        );
    }

    /// Steps through the past prompts, for ↑ and ↓ at the edge of the draft.
    pub(super) fn history_key(&mut self, key: KeyEvent) {
        let entry = match key {
            _ if chord::is(key, "up") => self.history.older(&self.draft.text()),
            _ if chord::is(key, "down") => self.history.newer(),
            _ => None,
        };
        if let Some(entry) = entry {
            self.recall(&entry);
        }
    }

    pub(super) fn search_history(&mut self) {
        let picker = Picker::new("Past prompts", |app, Past(text)| {
            if !app.draft.is_empty() {
                app.discard_draft();
            }
            app.recall(&text);
        });
        self.open(picker.items(self.past_prompts()));
    }

    fn past_prompts(&self) -> Vec<Item<Past>> {
        let item = |text: &str| {
            let words: Vec<_> = text.split_whitespace().take(MAX_WORDS_SEARCHED).collect();
            Item::new(words.join(" "), Past(text.to_owned()))
        };
        self.history.newest_first().map(item).collect()
    }

    /// Makes a past prompt the draft. A long one returns as a chip.
    fn recall(&mut self, text: &str) {
        self.draft.set_text("");
        if Intent::of(text) == Intent::Prompt {
            self.draft.paste(text)
        } else {
            self.draft.insert(text)
        }
        self.dismiss_completion();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_counts_only_where_it_cannot_be_prose() {
        assert_eq!(Intent::of("! ls"), Intent::Shell { command: "ls", shared: true });
        assert_eq!(Intent::of("!!ls"), Intent::Shell { command: "ls", shared: false });
        assert_eq!(Intent::of("$$ X = 1"), Intent::Python { code: "X = 1", shared: false });
        assert_eq!(Intent::of("/rename  a b "), Intent::Slash { name: "rename", arguments: "a b" });
        assert_eq!(Intent::of("$2 ** 10"), Intent::Python { code: "2 ** 10", shared: true });
        for prose in ["$HOME is unset", "$5 a month", "/etc/hosts is wrong", " !important", "wow!"]
        {
            assert_eq!(Intent::of(prose), Intent::Prompt, "{prose}");
        }
    }
}
