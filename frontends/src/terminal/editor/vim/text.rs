//! The draft as vim sees it, and where motions lead in it. A *place* is the number of a grapheme.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::command::{Find, Motion};

pub const BRACKETS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

/// A text by graphemes. It ends in a line break that the draft does not have, so every line has one.
pub struct Text {
    /// Each grapheme's offset and first character.
    cells: Vec<(usize, char)>,
}

/// What a word is made of. Neighbours of one class belong to one word.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Blank,
    Word,
    Other,
}

/// The places that an operator works on. Whole lines are given without their last line break.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub places: Range<usize>,
    pub is_lines: bool,
}

impl Text {
    pub fn new(text: &str) -> Self {
        let first = |grapheme: &str| grapheme.chars().next().filter(|_| grapheme != "\r\n");
        let cells = text.grapheme_indices(true).map(|(at, it)| (at, first(it).unwrap_or('\n')));
        Self { cells: cells.chain([(text.len(), '\n')]).collect() }
    }

    /// The place after the draft's last grapheme.
    pub fn end(&self) -> usize {
        self.cells.len() - 1
    }

    pub fn place(&self, offset: usize) -> usize {
        self.cells.partition_point(|(at, _)| *at < offset).min(self.end())
    }

    pub fn offset(&self, place: usize) -> usize {
        self.cells[place.min(self.end())].0
    }

    pub fn bytes(&self, places: &Range<usize>) -> Range<usize> {
        self.offset(places.start)..self.offset(places.end)
    }

    pub fn at(&self, place: usize) -> char {
        self.cells[place.min(self.end())].1
    }

    pub fn class(&self, place: usize, big: bool) -> Class {
        match self.at(place) {
            character if character.is_whitespace() => Class::Blank,
            character if big || character.is_alphanumeric() || character == '_' => Class::Word,
            _ => Class::Other,
        }
    }

    pub fn line_start(&self, place: usize) -> usize {
        (0..place).rfind(|it| self.at(*it) == '\n').map_or(0, |it| it + 1)
    }

    pub fn line_end(&self, place: usize) -> usize {
        (place..self.end()).find(|it| self.at(*it) == '\n').unwrap_or(self.end())
    }

    pub fn first_text(&self, place: usize) -> usize {
        let end = self.line_end(place);
        (self.line_start(place)..end).find(|it| !self.at(*it).is_whitespace()).unwrap_or(end)
    }

    pub fn is_empty_line(&self, place: usize) -> bool {
        self.at(place) == '\n' && (place == 0 || self.at(place - 1) == '\n')
    }

    /// In normal mode the caret is on a character, never after a line's last.
    pub fn on_character(&self, place: usize) -> usize {
        if self.at(place) == '\n' && !self.is_empty_line(place) { place - 1 } else { place }
    }

    /// The whole lines that these two places are in, and those between.
    pub fn lines(&self, one: usize, other: usize) -> Span {
        Span {
            places: self.line_start(one.min(other))..self.line_end(one.max(other)),
            is_lines: true,
        }
    }

    /// The start of the line that is `count` lines further down, or else of the last.
    pub fn down(&self, from: usize, count: usize) -> usize {
        let starts = (from..self.end()).filter(|it| self.at(*it) == '\n').map(|it| it + 1);
        starts.take(count).last().unwrap_or_else(|| self.line_start(from))
    }

    fn up(&self, from: usize, count: usize) -> usize {
        (0..from).rev().filter(|it| self.at(*it) == '\n').nth(count).map_or(0, |it| it + 1)
    }

    fn starts_word(&self, place: usize, big: bool) -> bool {
        let class = self.class(place, big);
        self.is_empty_line(place)
            || (class != Class::Blank && (place == 0 || self.class(place - 1, big) != class))
    }

    pub fn ends_word(&self, place: usize, big: bool) -> bool {
        let class = self.class(place, big);
        class != Class::Blank && self.class(place + 1, big) != class
    }

    /// Where a motion leads, or `None` if it fails. Up and down lead to a line's start.
    pub fn moved(&self, from: usize, motion: Motion, count: Option<usize>) -> Option<usize> {
        let (times, start, end) = (count.unwrap_or(1), self.line_start(from), self.line_end(from));
        let ahead = |is_stop: &dyn Fn(usize) -> bool| {
            (from + 1..=self.end()).filter(|it| is_stop(*it)).nth(times - 1).unwrap_or(self.end())
        };
        let back = |is_stop: &dyn Fn(usize) -> bool| {
            (from > 0)
                .then(|| (0..from).rev().filter(|it| is_stop(*it)).nth(times - 1).unwrap_or(0))
        };
        Some(match motion {
            Motion::Left => from.saturating_sub(times).max(start),
            Motion::Right => (from + times).min(end),
            Motion::Up => (start > 0).then(|| self.up(from, times))?,
            Motion::Down => (end < self.end()).then(|| self.down(from, times))?,
            Motion::Word { big } => ahead(&|it| self.starts_word(it, big)),
            Motion::WordEnd { big } => ahead(&|it| self.ends_word(it, big)),
            Motion::WordBack { big } => back(&|it| self.starts_word(it, big))?,
            Motion::WordEndBack { big } => {
                back(&|it| self.ends_word(it, big) || self.is_empty_line(it))?
            }
            Motion::LineStart => start,
            Motion::FirstText => self.first_text(from),
            Motion::LineEnd => self.line_end(self.down(from, times - 1)),
            Motion::LastLine if count.is_none() => self.first_text(self.end()),
            Motion::FirstLine | Motion::LastLine => self.first_text(self.down(0, times - 1)),
            Motion::Paragraph { forward: true } => {
                ahead(&|it| self.is_empty_line(it) && !self.is_empty_line(it - 1))
            }
            Motion::Paragraph { forward: false } => {
                back(&|it| self.is_empty_line(it) && !self.is_empty_line(it + 1))?
            }
            Motion::Partner => (from..end).find_map(|it| self.partner(it))?,
            Motion::Find(find) => self.find(from, find, times)?,
            // The caller knows the last search, and puts that in its place.
            Motion::FindAgain { .. } => return None,
        })
    }

    fn find(&self, from: usize, find: Find, times: usize) -> Option<usize> {
        let is_wanted = |it: &usize| self.at(*it) == find.wanted;
        let short = usize::from(find.stops_short);
        if find.forward {
            Some((from + 1..self.line_end(from)).filter(is_wanted).nth(times - 1)? - short)
        } else {
            Some((self.line_start(from)..from).rev().filter(is_wanted).nth(times - 1)? + short)
        }
    }

    fn partner(&self, place: usize) -> Option<usize> {
        BRACKETS.into_iter().find_map(|(open, close)| match self.at(place) {
            it if it == open => self.unmatched(place + 1..self.end(), close, open),
            it if it == close => self.unmatched((0..place).rev(), open, close),
            _ => None,
        })
    }

    /// The first `wanted` among the places that no `other` before it pairs with.
    pub fn unmatched(
        &self,
        places: impl Iterator<Item = usize>,
        wanted: char,
        other: char,
    ) -> Option<usize> {
        let mut depth = 0;
        for place in places {
            match self.at(place) {
                it if it == wanted && depth == 0 => return Some(place),
                it if it == wanted => depth -= 1,
                it if it == other => depth += 1,
                _ => {}
            }
        }
        None
    }

    /// What an operator takes of a motion from one place to another.
    pub fn span(&self, from: usize, to: usize, motion: Motion) -> Span {
        let (start, mut end) = (from.min(to), from.max(to));
        match motion {
            Motion::Up | Motion::Down | Motion::FirstLine | Motion::LastLine => {
                return self.lines(from, to);
            }
            Motion::WordEnd { .. }
            | Motion::WordEndBack { .. }
            | Motion::Partner
            | Motion::Find(Find { forward: true, .. }) => end = (end + 1).min(self.line_end(end)),
            Motion::LineEnd => {}
            // The last word of a line is taken without the line break.
            Motion::Word { .. }
                if self.line_start(end) > start
                    && end == self.first_text(end)
                    && !self.is_empty_line(start) =>
            {
                end = self.line_start(end) - 1
            }
            // So is a line's rest, by a motion that ends at the start of another. If that is all of its text, it goes whole.
            _ if end > start && end == self.line_start(end) => {
                end -= 1;
                if start <= self.first_text(start) {
                    return self.lines(start, end);
                }
            }
            _ => {}
        }
        Span { places: start..end, is_lines: false }
    }
}
