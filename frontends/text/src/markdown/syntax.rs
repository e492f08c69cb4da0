//! What can be told about Markdown from one line.

/// The line of backticks or tildes that opened a block of code.
#[derive(Clone, Copy)]
pub struct Fence {
    mark: char,
    length: usize,
    pub indent: usize,
}

impl Fence {
    /// The fence and its language, from such lines as `rust,ignore` and `py:src/calc.py`.
    pub fn opened_by(line: &str) -> Option<(Self, &str)> {
        let text = line.trim_start();
        let mark = text.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let info = text.trim_start_matches(mark);
        let length = text.len() - info.len();
        let language = info.trim().split([' ', ',', ':', '{']).next().unwrap_or_default();
        (length >= 3 && !info.contains('`'))
            .then_some((Self { mark, length, indent: indent(line) }, language))
    }

    pub fn is_closed_by(&self, line: &str) -> bool {
        let text = line.trim();
        indent(line) < self.indent + 4
            && text.len() >= self.length
            && text.chars().all(|mark| mark == self.mark)
    }
}

/// A line's indentation in columns, with four to a tab.
pub fn indent(line: &str) -> usize {
    line.bytes().map_while(blank_columns).sum()
}

/// The line without up to `columns` of its indentation.
pub fn unindent(line: &str, columns: usize) -> &str {
    let mut removed = 0;
    let bytes = line.bytes().map_while(blank_columns).take_while(|width| {
        removed += width;
        removed - width < columns
    });
    &line[bytes.count()..]
}

fn blank_columns(byte: u8) -> Option<usize> {
    match byte {
        b' ' => Some(1),
        b'\t' => Some(4),
        _ => None,
    }
}

/// The `-` or `12.` that starts a list item.
pub fn list_marker(text: &str) -> Option<&str> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (marker, rest) = text.split_at_checked(digits + 1)?;
    let ends =
        if digits == 0 { marker.ends_with(['-', '+', '*']) } else { marker.ends_with(['.', ')']) };
    (ends && digits < 10 && (rest.is_empty() || rest.starts_with([' ', '\t'])) && !is_rule(text))
        .then_some(marker)
}

/// Whether the line starts something other than a paragraph.
pub fn opens_block(text: &str) -> bool {
    let title = text.trim_start_matches('#');
    let heading = (1..=6).contains(&(text.len() - title.len())) && title.starts_with([' ', '\t']);
    heading
        || text.starts_with('>')
        || is_rule(text)
        || list_marker(text).is_some()
        || Fence::opened_by(text).is_some()
}

fn is_rule(text: &str) -> bool {
    let marks = || text.chars().filter(|mark| !mark.is_whitespace());
    ['-', '*', '_'].iter().any(|&wanted| marks().all(|mark| mark == wanted)) && marks().count() >= 3
}

/// Whether the line makes a heading of the one above.
pub fn is_underline(text: &str) -> bool {
    ['=', '-']
        .iter()
        .any(|&mark| text.trim_end().len() >= 3 && text.trim_end().trim_matches(mark).is_empty())
}

/// Whether the line is the row of dashes under a table's head.
pub fn is_table_rule(text: &str) -> bool {
    text.contains('|') && text.contains('-') && text.chars().all(|mark| "|-: \t".contains(mark))
}

/// A table's row, with the bars inside its code escaped. Models seldom do it, and the row would lose its last cells.
pub fn with_code_guarded(row: &str) -> String {
    let pieces: Vec<_> = row.split('`').collect();
    let guard = |(index, piece): (usize, &&str)| {
        if index % 2 == 1 && pieces.len() % 2 == 1 {
            piece.replace("\\|", "|").replace('|', "\\|")
        } else {
            (*piece).to_owned()
        }
    };
    pieces.iter().enumerate().map(guard).collect::<Vec<_>>().join("`")
}

/// Whether an emphasis, code or a link may go on in the next line.
pub fn is_unfinished(source: &str) -> bool {
    let odd = |mark: &str| source.matches(mark).count() % 2 == 1;
    odd("`") || odd("**") || odd("*") || source.matches('[').count() > source.matches(']').count()
}

/// Closes the code, the bold text or the link that the last line leaves open.
pub fn complete(source: &mut String) {
    let last_line = source.rfind('\n').map_or(0, |at| at + 1);
    if source[last_line..].matches('`').count() % 2 == 1 {
        if source.ends_with('`') { source.truncate(source.len() - 1) } else { source.push('`') }
    } else if let Some(address) = source[last_line..].rfind("](").map(|at| last_line + at + 2)
        && !source[address..].contains([')', ' '])
    {
        source.replace_range(address.., ")");
    }
    let bare = source.trim_end_matches(['*', ' ']).len();
    let outside_code = source[last_line.min(bare)..bare].split('`').step_by(2);
    let bold = outside_code.map(|text| text.matches("**").count()).sum::<usize>() % 2 == 1;
    // Stars that follow a word may close an emphasis. Any others are the start of one.
    if bold || source[bare..].starts_with(' ') {
        source.replace_range(bare.., if bold { "**" } else { "" });
    }
}
