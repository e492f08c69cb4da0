//! The approval prompt. It never takes the draft's place, so the two share the keyboard by these rules:
//!
//! - It has the focus only once it has been in sight for a moment, and nothing has been typed for a second.
//! - Any key that is not its own goes to the draft, and takes the focus back. Enter is never its own.
//! - An answer waits an instant, or a second if there is a draft. If another key follows, both were the start of a word.

use crossterm::event::KeyEvent;
use omp_engine::approval::{Answer, Question, Standing};
use omp_engine::state::Call;
use omp_engine::{CallId, Command, Millis, ToolKind};

use super::App;
use crate::terminal::chord;
use crate::terminal::editor::is_typing;
use crate::terminal::panels::Ask;
use omp_draw as draw;
use omp_text::theme::Symbols;
use omp_text::{Line, Style, revealed};

const QUIET_MS: Millis = 1000;
const IN_SIGHT_MS: Millis = 400;
const WORD_GAP_MS: Millis = 300;

const REFUSE: Answer = Answer::Refuse { reason: String::new() };
const OWN_WORDS: Answer = Answer::Reply { text: String::new() };
const EDIT_RULE: Answer = Answer::Rule { rule: String::new(), always: false };

/// The state of the approval prompt.
#[derive(Default)]
pub struct Approval {
    typed_at: Millis,
    asked: Option<Asked>,
}

struct Asked {
    call: CallId,
    /// A call is asked about again if its file changes while the user decides.
    question: Question,
    since: Millis,
    /// An answer that may yet prove to be typing, with its key and the time at which it counts.
    pending: Option<(Answer, KeyEvent, Millis)>,
    answered: bool,
    /// What the user has made of the question's rule.
    edited_rule: Option<String>,
    /// The rows of the details, in the look given. A long diff is too dear to draw for every key.
    details: Option<(draw::RenderOptions, Vec<Line>)>,
    scroll: usize,
    page: usize,
}

impl Approval {
    /// Starts again the moment for which a question must be in sight before it has the focus.
    pub fn bring_into_sight(&mut self, now: Millis) {
        if let Some(asked) = &mut self.asked {
            asked.since = now;
        }
    }
}

impl App {
    pub(super) fn question(&self) -> Option<(CallId, &Call, &Question)> {
        self.state.calls_under_way().find_map(|(id, call)| Some((id, call, call.question()?)))
    }

    pub(super) fn follow_questions(&mut self) {
        let open = self.question().map(|(call, _, question)| (call, question));
        if open != self.approval.asked.as_ref().map(|asked| (asked.call, &asked.question)) {
            let since = self.now;
            self.approval.asked = open.map(|(call, question)| Asked {
                call,
                question: question.clone(),
                since,
                pending: None,
                answered: false,
                edited_rule: None,
                details: None,
                scroll: 0,
                page: 1,
            });
        }
    }

    fn focus_at(&self) -> Option<Millis> {
        if self.only_watches() {
            return None;
        }
        let asked =
            self.approval.asked.as_ref().filter(|asked| !asked.answered && self.panel.is_none())?;
        Some((asked.since + IN_SIGHT_MS).max(self.approval.typed_at + QUIET_MS))
    }

    pub(super) fn approval_has_focus(&self) -> bool {
        self.focus_at().is_some_and(|at| at <= self.now)
    }

    pub(super) fn approval_due(&self) -> Option<Millis> {
        let pending = self.approval.asked.as_ref()?.pending.as_ref().map(|(.., due)| *due);
        pending.or(self.focus_at().filter(|at| *at > self.now))
    }

    pub(super) fn note_typing(&mut self) {
        self.approval.typed_at = self.now;
        if let Some((_, key, _)) =
            self.approval.asked.as_mut().and_then(|asked| asked.pending.take())
        {
            self.draft_key(key);
        }
    }

    /// Offers a key to the question. False if the key is the draft's.
    pub(super) fn approval_key(&mut self, key: KeyEvent) -> bool {
        let has_focus = self.approval_has_focus();
        let has_draft = !self.draft.is_empty();
        let has_rule = self.question().is_some_and(|(.., question)| question.rule.is_some());
        let can_edit = self.can_edit_rule();
        let options = self.question().and_then(|(.., question)| question.choices.clone());
        let Some(asked) = &mut self.approval.asked else { return false };
        let is = |names| chord::is(key, names);
        if asked.pending.is_some() {
            // Many people follow `y` with Enter, and Esc thinks better of it.
            asked.pending.take_if(|_| is("esc ctrl+c"));
            return is("enter") && !has_draft;
        }
        let due = self.now + if has_draft { QUIET_MS } else { WORD_GAP_MS };
        let choose = |answer| Some((answer, key, due));
        match () {
            () if is("pageup") => asked.scroll = asked.scroll.saturating_sub(asked.page),
            () if is("pagedown") => asked.scroll += asked.page,
            () if !has_focus => return false,
            () if is("up") => asked.scroll = asked.scroll.saturating_sub(1),
            () if is("down") => asked.scroll += 1,
            () if options.is_some() && is("t") => asked.pending = choose(OWN_WORDS),
            () if options.is_some() => {
                let digit = is_typing(key).and_then(|key| key.to_digit(10)?.checked_sub(1));
                let option = digit.and_then(|index| options?.into_iter().nth(index as usize));
                let Some(text) = option else { return false };
                asked.pending = choose(Answer::Reply { text });
            }
            () if is("y") => asked.pending = choose(Answer::Once),
            () if is("a") && has_rule => asked.pending = choose(Answer::Session),
            () if is("p") && has_rule => asked.pending = choose(Answer::Always),
            () if is("e") && can_edit => asked.pending = choose(EDIT_RULE),
            () if is("n") => asked.pending = choose(REFUSE),
            () => return false,
        }
        true
    }

    pub(super) fn send_due_answer(&mut self) {
        if let Some(asked) = &mut self.approval.asked
            && let Some((answer, ..)) = asked.pending.take_if(|(.., due)| *due <= self.now)
        {
            let call = asked.call;
            if answer == REFUSE {
                let refuse =
                    move |app: &mut App, reason| app.answer(call, Answer::Refuse { reason });
                self.open(Ask::new("Refuse. What should the model do instead? (optional)", refuse));
            } else if answer == OWN_WORDS {
                let reply = move |app: &mut App, text| app.answer(call, Answer::Reply { text });
                self.open(Ask::new("Your answer. With none, the model decides", reply));
            } else if answer == EDIT_RULE {
                let rule = self.shown_rule().unwrap_or_default().to_owned();
                self.edit_rule(call, &rule);
            } else if let (Answer::Session | Answer::Always, Some(rule)) =
                (&answer, asked.edited_rule.clone())
            {
                self.answer(call, Answer::Rule { rule, always: answer == Answer::Always });
            } else {
                self.answer(call, answer);
            }
        }
    }

    /// Whether the question has a rule to edit. Only those for shell commands are patterns.
    fn can_edit_rule(&self) -> bool {
        self.question().is_some_and(|(_, call, question)| {
            question.rule.is_some() && call.profile().kind == ToolKind::Shell
        })
    }

    /// The rule that `a` and `p` would allow.
    fn shown_rule(&self) -> Option<&str> {
        let asked = self.approval.asked.as_ref()?;
        asked.edited_rule.as_deref().or(asked.question.rule.as_deref())
    }

    /// Lets the user rewrite the rule. That answers nothing: the question comes back with the new rule.
    fn edit_rule(&mut self, call: CallId, text: &str) {
        let edited = move |app: &mut App, text: String| {
            let Some(asked) = app.approval.asked.as_mut().filter(|it| it.call == call) else {
                return;
            };
            match Standing::edited(asked.question.rule.as_deref().unwrap_or_default(), &text) {
                Ok(rule) => {
                    asked.edited_rule = Some(rule.to_string());
                    asked.details = None;
                }
                Err(error) => {
                    app.fail(&error);
                    app.edit_rule(call, &text);
                }
            }
        };
        let question =
            r#"The rule. Each quoted pattern, such as "make test *", covers one command"#;
        self.open(Ask::new(question, edited).starting_with(text));
    }

    fn answer(&mut self, call: CallId, answer: Answer) {
        if let Some(asked) = self.approval.asked.as_mut().filter(|asked| asked.call == call) {
            asked.answered = true;
        }
        self.send(Command::Answer { call, answer });
    }
}

/// A longer rule scrolls with the details.
const MAX_RULE_ROWS: usize = 3;

impl App {
    /// At most `height` rows, if that leaves one for the details.
    pub(super) fn approval_rows(&mut self, height: usize) -> Vec<Line> {
        let theme = self.look.theme;
        let mut choices = self.rule_rows();
        let long_rule =
            if choices.len() > MAX_RULE_ROWS { std::mem::take(&mut choices) } else { Vec::new() };
        // An open panel has the keys, and its own `y` means something else.
        if !self.only_watches() && self.panel.is_none() {
            choices.extend(self.choices());
        }
        let Some(asked) = &mut self.approval.asked else { return Vec::new() };
        let details = match asked.details.take() {
            Some((look, rows)) if look == self.look => rows,
            _ => [draw::question(&self.state, asked.call, &self.look), long_rule].concat(),
        };

        let room = height.saturating_sub(choices.len()).max(2);
        asked.page = if details.len() > room { room - 1 } else { details.len() };
        asked.scroll = asked.scroll.min(details.len() - asked.page);
        let (first, last) = (asked.scroll, asked.scroll + asked.page);
        let mut rows = details[first..last].to_vec();
        if asked.page < details.len() {
            let Symbols { up, down, separator, .. } = theme.symbols;
            let total = details.len();
            let place =
                format!("  rows {}-{last} of {total}{separator}{up} {down} pgup pgdn", first + 1);
            rows.push(Line::new(place, if last < total { theme.warning } else { theme.muted }));
        }
        asked.details = Some((self.look, details));
        rows.extend(choices);
        rows
    }

    fn rule_rows(&self) -> Vec<Line> {
        let line = self.shown_rule().map(|rule| {
            Line::new("a and p allow: ", self.look.theme.muted).with(revealed(rule), Style::PLAIN)
        });
        line.map(|line| line.hang(&Line::plain("  "), self.size.columns)).unwrap_or_default()
    }

    fn choices(&self) -> Vec<Line> {
        let pending = self.approval.asked.as_ref().and_then(|asked| asked.pending.as_ref());
        let chosen = pending.map(|(answer, ..)| answer.clone());
        let (theme, columns) = (&self.look.theme, self.size.columns);
        let rule = self.question().and_then(|(.., question)| question.rule.as_deref());
        let (key_style, text_style) = if self.approval_has_focus() {
            (theme.accent.bold(), Style::PLAIN)
        } else {
            (theme.muted, theme.muted)
        };
        let options = self.question().and_then(|(.., question)| question.choices.as_deref());
        let option_rows = (1..).zip(options.unwrap_or_default()).flat_map(|(number, text)| {
            let is_chosen = matches!(&chosen, Some(Answer::Reply { text: reply }) if reply == text);
            let style = if is_chosen { text_style.reverse() } else { text_style };
            Line::new(text, style).hang(&Line::new(format!("  {number} "), key_style), columns)
        });
        let approves = options.is_none();
        let margin = Line::plain("  ");
        let choices = [
            approves.then_some(("y", "once", Some(Answer::Once))),
            rule.map(|_| ("a", "this session", Some(Answer::Session))),
            rule.map(|_| ("p", "this project", Some(Answer::Always))),
            self.can_edit_rule().then_some(("e", "edit the rule", Some(EDIT_RULE))),
            approves.then_some(("n", "refuse, say why", Some(REFUSE))),
            options.map(|_| ("t", "type an answer", Some(OWN_WORDS))),
            Some(("esc", "stop", None)),
        ];
        let mut rows = vec![margin.clone()];
        for (key, text, answer) in choices.into_iter().flatten() {
            let choice = Line::new(key, key_style).with(format!(" {text}"), text_style);
            let choice = if answer.is_some() && answer == chosen {
                choice.over(Style::PLAIN.reverse())
            } else {
                choice
            };
            match rows.last_mut() {
                Some(row) if *row == margin => row.append(&choice),
                Some(row) if row.width() + 3 + choice.width() <= columns => {
                    row.append(&Line::plain("   ").then(&choice))
                }
                _ => rows.push(margin.clone().then(&choice)),
            }
        }
        option_rows.chain(rows).collect()
    }
}
