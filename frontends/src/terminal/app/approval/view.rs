//! The approval prompt's rows: the details, the rule, and the keys that answer.

use omp_engine::approval::Answer;

use super::{OWN_WORDS, REFUSE};
use crate::terminal::app::App;
use omp_draw as draw;
use omp_text::{Line, Style, revealed};

/// A longer rule scrolls with the details.
const MAX_RULE_ROWS: usize = 3;

impl App {
    /// At most `height` rows, if that leaves one for the details.
    pub(in crate::terminal::app) fn approval_rows(&mut self, height: usize) -> Vec<Line> {
        let theme = self.look.theme;
        let mut choices = self.rule_rows();
        let long_rule =
            if choices.len() > MAX_RULE_ROWS { std::mem::take(&mut choices) } else { Vec::new() };
        choices.extend(self.choices().into_iter().filter(|_| !self.only_watches()));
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
            let (up, down, separator) =
                (theme.symbols.up, theme.symbols.down, theme.symbols.separator);
            let place = format!(
                "  rows {}-{last} of {}{separator}{up} {down} pgup pgdn",
                first + 1,
                details.len()
            );
            rows.push(Line::new(
                place,
                if last < details.len() { theme.warning } else { theme.muted },
            ));
        }
        asked.details = Some((self.look, details));
        rows.extend(choices);
        rows
    }

    fn rule_rows(&self) -> Vec<Line> {
        let rule = self.question().and_then(|(.., question)| question.rule.as_deref());
        let line = rule.map(|rule| {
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
        let (approves, margin) = (options.is_none(), Line::plain("  "));
        let choices = [
            approves.then_some(("y", "once", Some(Answer::Once))),
            rule.map(|_| ("a", "this session", Some(Answer::Session))),
            rule.map(|_| ("p", "this project", Some(Answer::Always))),
            Some(match approves {
                true => ("n", "refuse, say why", Some(REFUSE)),
                false => ("t", "type an answer", Some(OWN_WORDS)),
            }),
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
