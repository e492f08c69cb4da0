//! Text objects: the word, the quotation, the brackets or the paragraph around a place.

use std::ops::Range;

use super::command::Object;
use super::text::{Class, Span, Text};

impl Text {
    /// What the object covers, if there is one at this place.
    pub fn object(&self, at: usize, Object { around, kind }: Object, count: usize) -> Option<Span> {
        let places = match kind {
            'w' | 'W' => self.words(at, kind == 'W', around, count),
            '"' | '\'' | '`' => self.quoted(at, kind, around)?,
            '(' | ')' | 'b' => return self.bracketed(at, ('(', ')'), around, count),
            '[' | ']' => return self.bracketed(at, ('[', ']'), around, count),
            '{' | '}' | 'B' => return self.bracketed(at, ('{', '}'), around, count),
            '<' | '>' => return self.bracketed(at, ('<', '>'), around, count),
            'p' => return Some(self.paragraph(at, around)),
            _ => return None,
        };
        Some(Span { places, is_lines: false })
    }

    fn words(&self, at: usize, big: bool, around: bool, count: usize) -> Range<usize> {
        let (first, last) = (self.line_start(at), self.line_end(at));
        let differs = |one: usize, other: usize| self.class(one, big) != self.class(other, big);
        let run_end = |from: usize| (from..last).find(|it| differs(*it, from)).unwrap_or(last);
        let start = (first..at).rfind(|it| differs(*it, at)).map_or(first, |it| it + 1);
        let mut end = start;
        for _ in 0..count {
            if around && self.class(end, big) == Class::Blank {
                end = run_end(end);
            }
            end = run_end(end);
        }
        if around && self.class(start, big) != Class::Blank {
            self.with_space(start..end)
        } else {
            start..end
        }
    }

    /// Adds the space that follows or, without any, the space before that is not indentation.
    fn with_space(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        let is_text = |it: &usize| !self.at(*it).is_whitespace();
        let last = self.line_end(end);
        match (end..last).find(is_text).unwrap_or(last) {
            after if after > end => start..after,
            _ => (self.line_start(start)..start).rfind(is_text).map_or(start, |it| it + 1)..end,
        }
    }

    fn quoted(&self, at: usize, quote: char, around: bool) -> Option<Range<usize>> {
        let is_quote = |it: &usize| self.at(*it) == quote && (*it == 0 || self.at(it - 1) != '\\');
        let quotes: Vec<_> = (self.line_start(at)..self.line_end(at)).filter(is_quote).collect();
        let before = quotes.partition_point(|it| *it < at);
        // Only a count from the line's start tells whether a quote under the caret opens or closes.
        let first = if is_quote(&at) { before - before % 2 } else { before.saturating_sub(1) };
        let (open, close) = (*quotes.get(first)?, *quotes.get(first + 1)?);
        Some(if around { self.with_space(open..close + 1) } else { open + 1..close })
    }

    fn bracketed(
        &self,
        at: usize,
        (open, close): (char, char),
        around: bool,
        count: usize,
    ) -> Option<Span> {
        let enclosing = |before: usize| self.unmatched((0..before).rev(), open, close);
        let next = || self.unmatched(at..self.end(), open, close);
        let mut start = if self.at(at) == open { at } else { enclosing(at).or_else(next)? };
        for _ in 1..count {
            start = enclosing(start)?;
        }
        let end = self.unmatched(start + 1..self.end(), close, open)?;
        let is_block = self.at(start + 1) == '\n'
            && self.first_text(end) == end
            && self.line_start(end) > start + 2;
        if is_block && !around {
            return Some(self.lines(start + 2, self.line_start(end) - 1));
        }
        Some(Span { places: if around { start..end + 1 } else { start + 1..end }, is_lines: false })
    }

    fn paragraph(&self, at: usize, around: bool) -> Span {
        let differs =
            |one: usize, other: usize| self.is_empty_line(one) != self.is_empty_line(other);
        let first = |of: usize| (0..of).rfind(|it| differs(*it, of)).map_or(0, |it| it + 1);
        let last = |of: usize| {
            (of..=self.end()).find(|it| differs(*it, of)).map_or(self.end(), |it| it - 1)
        };
        let (start, end) = (first(at), last(at));
        if around && end < self.end() {
            self.lines(start, last(end + 1))
        } else if around && start > 0 {
            self.lines(first(start - 1), end)
        } else {
            self.lines(start, end)
        }
    }
}
