//! A paragraph, a heading, a rule or a table, parsed by pulldown-cmark.

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::outline::Outline;
use super::table::Table;
use crate::RenderOptions;
use crate::{Line, Style};

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH);
const RULE_COLUMNS: usize = 40;

/// Lines, or `None` for the space that sets a block apart.
type Drawn = Vec<Option<Line>>;

/// Writes the lines of one leaf.
pub fn draw(source: &str, outline: &mut Outline, options: &RenderOptions) {
    let literal = || source.lines().map(|line| Some(Line::plain(line))).collect();
    for line in parsed(source, outline.room(options), options).unwrap_or_else(literal) {
        match line {
            Some(line) => outline.prose(line, options),
            None => outline.space(),
        }
    }
}

/// The leaf's lines, or `None` for what is best shown as it was written: HTML, and the definition of a link, which the
/// parser swallows.
fn parsed(source: &str, columns: usize, options: &RenderOptions) -> Option<Drawn> {
    let parser = Parser::new_ext(source, OPTIONS);
    if parser.reference_definitions().iter().next().is_some() {
        return None;
    }
    let mut events = parser.into_offset_iter().map(|(event, at)| keep_name(event, &source[at]));
    let (theme, mut drawn) = (&options.theme, Drawn::new());
    while let Some(event) = events.next() {
        let (space_before, lines, space_after) = match event {
            Event::Start(Tag::Paragraph) => {
                (false, inline(&mut events, Style::PLAIN, options), false)
            }
            Event::Start(Tag::Heading { level, .. }) => {
                let style = if level <= HeadingLevel::H2 {
                    theme.heading.underline()
                } else {
                    theme.heading
                };
                (true, inline(&mut events, style, options), false)
            }
            Event::Rule => {
                let rule = theme.symbols.horizontal.repeat(columns.min(RULE_COLUMNS));
                (true, vec![options.muted(rule)], true)
            }
            Event::Start(Tag::Table(alignments)) => {
                let table = Table { alignments, rows: rows(&mut events, options) };
                (true, table.draw(columns, options), true)
            }
            _ => return None,
        };
        drawn.extend(space_before.then_some(None));
        drawn.extend(lines.into_iter().map(Some));
        drawn.extend(space_after.then_some(None));
    }
    Some(drawn)
}

/// `__init__` is a name, though Markdown takes it for a bold word.
fn keep_name<'a>(event: Event<'a>, source: &str) -> Event<'a> {
    let is_of_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
    match event {
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong)
            if source.chars().all(is_of_name) =>
        {
            Event::Text("__".into())
        }
        event => event,
    }
}

fn rows<'a>(
    events: &mut impl Iterator<Item = Event<'a>>,
    options: &RenderOptions,
) -> Vec<Vec<Vec<Line>>> {
    let (mut rows, mut row) = (Vec::new(), Vec::new());
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::TableCell) => {
                let style = if rows.is_empty() { options.theme.strong } else { Style::PLAIN };
                row.push(inline(events, style, options));
            }
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(std::mem::take(&mut row)),
            Event::End(TagEnd::Table) => break,
            _ => {}
        }
    }
    rows
}

/// Reads to the end of the element that has just started.
fn inline<'a>(
    events: &mut impl Iterator<Item = Event<'a>>,
    base: Style,
    options: &RenderOptions,
) -> Vec<Line> {
    let theme = &options.theme;
    let (mut lines, mut line) = (Vec::new(), Line::default());
    let (mut style, mut outer) = (base, Vec::new());
    for event in events {
        match event {
            Event::Start(tag) => {
                let (inner, address) = match tag {
                    Tag::Emphasis => (style.italic(), None),
                    Tag::Strong => (style.bold(), None),
                    Tag::Strikethrough => (style.strike(), None),
                    Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                        (style.and(theme.link), Some(dest_url))
                    }
                    _ => (style, None),
                };
                outer.push((std::mem::replace(&mut style, inner), address));
            }
            Event::End(_) => {
                let Some((before, address)) = outer.pop() else { break };
                // The address is always in sight: the text of a link is the model's to choose.
                let said = |address: &str| {
                    let last = line.spans().last().map_or("", |span| span.text());
                    address.is_empty() || last == address
                };
                if let Some(address) = address.filter(|address| !said(address)) {
                    line.push(format!(" ({address})"), before.and(theme.muted));
                }
                style = before;
            }
            Event::Code(code) => line.push(&*code, style.and(theme.code)),
            Event::InlineHtml(html) if matches!(&*html, "<br>" | "<br/>" | "<br />") => {
                lines.push(std::mem::take(&mut line))
            }
            Event::Text(text) | Event::InlineHtml(text) => line.push(&*text, style),
            Event::SoftBreak | Event::HardBreak => lines.push(std::mem::take(&mut line)),
            _ => {}
        }
    }
    lines.push(line);
    lines
}
