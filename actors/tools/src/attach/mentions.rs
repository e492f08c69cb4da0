//! `@path` and `@"a path"`, in a prompt or in a Markdown file.

use pulldown_cmark::{Event, Parser, Tag};

const CLOSING_MARKS: [char; 10] = ['.', ',', ';', ':', '!', '?', ')', ']', '\'', '`'];

/// What follows an `@` that starts a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention<'a>(&'a str);

impl<'a> Mention<'a> {
    /// The paths that it may mean, the longest first: a line number or the end of a sentence may follow the name.
    pub fn readings(self) -> [&'a str; 3] {
        let bare = self.0.trim_end_matches(CLOSING_MARKS);
        [self.0, bare, bare.split(':').next().unwrap_or(bare)]
    }
}

/// The mentions in a prompt.
pub fn in_prompt(text: &str) -> impl Iterator<Item = Mention<'_>> {
    placed(text).map(|(_, mention)| mention)
}

/// The mentions in Markdown, outside code and comments.
pub fn in_markdown(text: &str) -> Vec<Mention<'_>> {
    if placed(text).next().is_none() {
        return Vec::new();
    }
    let is_quoted = |event: &Event, source: &str| match event {
        Event::Code(_) | Event::Start(Tag::CodeBlock(_)) => true,
        Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => {
            source.trim_start().starts_with("<!--")
        }
        _ => false,
    };
    let quoted: Vec<_> = Parser::new(text)
        .into_offset_iter()
        .filter_map(|(event, span)| is_quoted(&event, &text[span.clone()]).then_some(span))
        .collect();
    let is_prose = |at: usize| {
        quoted.get(quoted.partition_point(|span| span.end <= at)).is_none_or(|span| span.start > at)
    };
    placed(text).filter_map(|(at, mention)| is_prose(at).then_some(mention)).collect()
}

fn placed(text: &str) -> impl Iterator<Item = (usize, Mention<'_>)> {
    let starts_word =
        |at: &usize| text[..*at].chars().next_back().is_none_or(|c| c.is_whitespace() || c == '(');
    text.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(|at| {
        // No path is longer, and a text of one endless word then costs no more than any other.
        let rest = &text[at + 1..text.floor_char_boundary(at + 1024)];
        let word = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split(['"', '\n']).next(),
            None => rest.split(char::is_whitespace).next(),
        };
        Some((at, Mention(word?)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_starts_a_word_and_may_be_quoted() {
        let found = in_prompt(r#"@a.rs:7, me@example.com (@b) and @"my notes.md""#);
        assert_eq!(
            found.map(|it| it.readings()[2]).collect::<Vec<_>>(),
            ["a.rs", "b", "my notes.md"]
        );
    }

    #[test]
    fn code_and_comments_mention_nothing() {
        let text = "@a `x @no` ``y ` @no``\n\n- @my_own_b\n  ```\n  @no\n  ```\n\n~~~\n@no\n~~~\n\n    @no\n\n\
                    <!--\n@no\n-->\n\nSee <!-- @no --> @c\n\n<rules>\n@d\n</rules>\n\n```\n@no";
        assert_eq!(in_markdown(text), ["a", "my_own_b", "c", "d"].map(Mention));
    }
}
