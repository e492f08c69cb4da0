//! A name with its value, in the syntaxes of settings, headers, command lines and programs.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::{KINDS_OF_KEY, Kind, kind_of};
use super::values::{Syntax, is_among, is_plain_password, is_scrambled, is_secret, words};
use super::{
    MAX_REACH, MAX_VALUE_BYTES, OPENING, QUOTES, Reader, is_line_end, is_name_byte, multiline,
};

const MAX_NAME: usize = 80;
const MAX_PHRASE: usize = 64;
/// How far the `value` of a pair may lie from its `name`.
const MAX_PAIR_GAP: usize = 240;
/// What may stand before the credential in a header.
const SCHEMES: &[&str] = &["Bearer ", "Basic ", "Token ", "Bot ", "ApiKey ", "OAuth "];

struct Name<'a> {
    text: &'a [u8],
    kind: Kind,
    /// What precedes it in its line.
    before: &'a [u8],
    is_quoted: bool,
}

impl Name<'_> {
    fn is_flag(&self) -> bool {
        self.text.starts_with(b"-") && self.before.last().is_some_and(|it| b" \t\"'".contains(it))
    }

    /// Whether it starts its line. A line's number or a file's name may stand before it.
    fn starts_line(&self) -> bool {
        self.before.trim_ascii_end().last().is_none_or(|last| !last.is_ascii_alphabetic())
    }

    /// Whether it is not indented. A line's number or a diff's sign may stand before it.
    fn is_at_margin(&self) -> bool {
        self.before.last().is_none_or(|last| b"\t:+".contains(last))
    }

    fn is_variable(&self) -> bool {
        !self.text.iter().any(u8::is_ascii_lowercase)
    }

    /// Whether it is written as in a properties file, and unlike a field in minified code.
    fn is_property(&self) -> bool {
        let is_in_code = self.before.last().is_some_and(|last| b"(){},;&|".contains(last));
        self.text.contains(&b'.') && !is_in_code && !self.text.starts_with(b"self.")
    }

    fn is_in_query(&self) -> bool {
        matches!(self.before, [.., b'?' | b'&']) || self.before.ends_with(b"&amp;")
    }

    fn is_in_connection_string(&self) -> bool {
        let before = self.before.trim_end_with(|letter| letter == ' ');
        before.ends_with(b";") && before.contains(&b'=')
    }

    /// The bytes that end a value without quotes. In a file of settings, only a space does.
    fn terminators(&self) -> Vec<u8> {
        let outside = &self.before[..self.before.len() - usize::from(self.is_quoted)];
        let is_open = |quote: u8| outside.iter().filter(|it| **it == quote).count() % 2 == 1;
        let mut ends: Vec<u8> = b"\"'`".iter().copied().filter(|quote| is_open(*quote)).collect();
        if self.before.contains_str("\\n") || self.before.len() >= super::MAX_LOOK_BEHIND / 4 {
            ends.push(b'"');
        }
        if self.is_in_query() {
            ends.extend(b"&#\"'<>)");
        } else if self.is_in_connection_string() {
            ends.extend(b";\"");
        } else if self.before.ends_with(b"${") {
            ends.push(b'}');
        }
        ends
    }
}

/// The secret that belongs to the name in which `keyword` lies.
pub(super) fn value(reader: &Reader, keyword: usize) -> Option<Vec<Range<usize>>> {
    let end = reader.skip(keyword, MAX_NAME, is_name_byte);
    if !b" \t:=\"'\\>&<]*\r\n".contains(&reader.byte(end)) {
        return None;
    }
    let word_start = |within: usize| {
        let earlier = reader.text[..within].iter().rev().take(MAX_NAME);
        within - earlier.take_while(|byte| is_name_byte(**byte)).count()
    };
    let mut start = word_start(keyword);
    // Programs and notes write `API key` as two words.
    if is_among(reader.slice(&(start..end)), &["key"]) && reader.text[..start].ends_with(b" ") {
        let earlier = word_start(start - 1);
        if is_among(reader.slice(&(earlier..start - 1)), KINDS_OF_KEY) {
            start = earlier;
        }
    }
    let text = reader.slice(&(start..end));
    let is_signature = is_among(text, &["sig", "signature", "X-Amz-Signature", "X-Goog-Signature"]);
    let kind = if is_signature { Kind::Doubtful } else { kind_of(text)? };
    let before = reader.line_before(start);
    let is_quoted = b"\"'".contains(&reader.byte(end)) && before.last() == Some(&reader.byte(end));
    let name = Name { text, kind, before, is_quoted };
    // Data is full of entries that are called `key`, and tests print `PASS`.
    let is_plain_key =
        is_among(text, &["key", "keys"]) && reader.byte(reader.skip_blanks(end)) != b'=';
    let is_verdict = text == b"PASS" && reader.byte(end) != b'=';
    let is_label = name.before.ends_with_str(OPENING);
    if is_plain_key || is_verdict || is_label || is_signature && !name.is_in_query() {
        return None;
    }
    let is_entry = name.is_at_margin() || name.before.ends_with(b"export ");
    if is_entry && let Some(lines) = multiline::quoted(reader, name.kind, end) {
        return Some(lines);
    }
    if let Some(items) = multiline::list(reader, end) {
        return Some(items);
    }
    let value = fallback(reader, &name, end)
        .or_else(|| after_name(reader, &name, end))
        .or_else(|| of_pair(reader, &name, end))?;
    // `POSTGRES_PASSWORD=postgres` keeps no secret.
    let is_its_name = words(text).any(|word| word.eq_ignore_ascii_case(reader.slice(&value)));
    (!is_its_name).then(|| multiline::block(reader, value))
}

/// What a program takes when a variable is not set, as in `env.API_KEY || "…"` and `getenv("API_KEY") or "…"`.
fn fallback(reader: &Reader, name: &Name, end: usize) -> Option<Range<usize>> {
    let sign = reader.skip(end, 4, |byte| b"\"')] ".contains(&byte));
    let start = reader.skip_blanks(reader.after_any(sign, &["||", "??", "?:", "or "])?);
    let value = reader.quoted(start)?;
    let variable = Name { text: name.text.rsplit_str(".").next()?, ..*name };
    let kind = if variable.is_variable() { name.kind } else { Kind::Doubtful };
    is_secret(reader.slice(&value), kind, Syntax::Quoted).then_some(value)
}

fn after_name(reader: &Reader, name: &Name, end: usize) -> Option<Range<usize>> {
    let tag = name.before.rsplit_once_str("<").map(|(_, tag)| tag);
    let is_tag = tag.is_some_and(|tag| tag.iter().all(|it| is_name_byte(*it) || *it == b':'));
    if is_tag && b" >".contains(&reader.byte(end)) {
        let close = reader.skip(end, MAX_PAIR_GAP, |byte| byte != b'>');
        return in_element(reader, name.kind, reader.after(close, ">")?);
    }
    if let Some(text) = reader.after(end, "\">").filter(|_| tag.is_some()) {
        return in_element(reader, name.kind, text);
    }
    let closed = reader.after_any(end, QUOTES).map(|at| reader.after(at, "]").unwrap_or(at));
    let sign = reader.skip_blanks(closed.or(reader.after(end, "**")).unwrap_or(end));
    if reader.after_any(sign, &["::", "== ", "==="]).is_some() {
        return None;
    }
    if let Some(after) = reader.after_any(sign, &["=>", ":=", "?=", ":-", "=", ":"]) {
        let start = reader.skip_blanks(after);
        let is_tight = start == end + (after - sign);
        let is_setting = name.is_variable()
            || name.is_flag()
            || name.is_in_query()
            || name.is_in_connection_string()
            || name.is_property()
            || name.is_at_margin();
        let syntax = match reader.byte(sign) {
            // `NAME= command` gives the name no value.
            b'=' if sign == end && start > after && name.is_variable() => return None,
            b':' if is_tight && !name.before.ends_with(b"${") => Syntax::Word,
            _ if is_tight && is_setting => Syntax::Setting,
            _ => Syntax::Line,
        };
        return on_next_line(reader, name, start)
            .or_else(|| phrase(reader, name, start))
            .or_else(|| assigned(reader, name, start, syntax))
            .or_else(|| after_type(reader, name, start))
            .or_else(|| whole_entry(reader, name, sign, start));
    }
    if closed.is_some() {
        // As in `define('DB_PASSWORD', '…')` and `["--password", "…"]`.
        let value = reader.quoted(reader.skip_blanks(reader.after(sign, ",")?))?;
        let is_sure = name.is_flag() || name.is_variable() && name.before.contains_str("define");
        let is_argument = name.before.trim_end_with(|it| "\"'".contains(it)).ends_with(b"(");
        if !is_sure && !is_argument {
            return None;
        }
        let kind = if is_sure { name.kind } else { Kind::Doubtful };
        return is_secret(reader.slice(&value), kind, Syntax::Quoted).then_some(value);
    }
    if sign == end || name.kind == Kind::Doubtful && !is_among(name.text, &["bearer"]) {
        return None;
    }
    after_space(reader, name, reader.after_any(sign, &["is ", "by "]).unwrap_or(sign))
}

/// The value that follows its name after a space, as in `.netrc`, `redis.conf`, a Dockerfile's `ENV` and `--password
/// VALUE`.
fn after_space(reader: &Reader, name: &Name, start: usize) -> Option<Range<usize>> {
    let first = reader.byte(start);
    let is_verb = is_among(name.text, &["pass"]);
    let is_path = name.before.ends_with(b"/");
    if first == b'-' && name.is_flag() || b"(`".contains(&first) || is_verb || is_path {
        return None;
    }
    let is_netrc = name.before.contains_str("login ") && name.before.contains_str("machine ");
    let syntax = if is_netrc && name.text == b"password" {
        Syntax::Setting
    } else if name.starts_line() || name.is_flag() || name.is_variable() {
        Syntax::Line
    } else {
        Syntax::Word
    };
    let value = assigned(reader, name, start, syntax)?;
    // In prose, a quoted phrase or a commit's id may follow `secret` too.
    let text = reader.slice(&value);
    let is_hex = text.iter().all(u8::is_ascii_hexdigit) && text.len() < 16;
    let is_prose = syntax == Syntax::Word && (text.contains(&b' ') || is_hex);
    (!is_prose).then_some(value)
}

/// The value at `start`, with or without quotes.
fn assigned(reader: &Reader, name: &Name, start: usize, syntax: Syntax) -> Option<Range<usize>> {
    let has_prefix = b"b@".contains(&reader.byte(start));
    reader.consider(start);
    let prefixed = || has_prefix.then(|| reader.quoted(start + 1)).flatten();
    let ends = name.terminators();
    // In `print("Password: " + name + "!")`, the quote closes a string.
    if ends.contains(&reader.byte(start)) && b" ),;".contains(&reader.byte(start + 1)) {
        return None;
    }
    if let Some(mut value) = reader.quoted(start).or_else(prefixed) {
        value.start = reader.after_any(value.start, SCHEMES).unwrap_or(value.start);
        let syntax = if syntax == Syntax::Setting { syntax } else { Syntax::Quoted };
        return is_secret(reader.slice(&value), name.kind, syntax).then_some(value);
    }
    let start = reader.after_any(start, SCHEMES).unwrap_or(start);
    let mut value = reader.word(start, &ends);
    let word = reader.slice(&value);
    // The next field of a connection string, a form or compact JSON.
    if let Some(field) = word.find_byteset(";,&").filter(|at| is_field(&word[at + 1..])) {
        value.end = start + field;
    }
    let is_setting = syntax == Syntax::Setting;
    let closers = if is_setting { ",;" } else { ",;.)]}:" };
    let trimmed = reader.slice(&value).trim_end_with(|letter| closers.contains(letter));
    let next = reader.byte(reader.skip_blanks(value.end));
    let ends_line = is_line_end(next) || b"#\"'\\".contains(&next) || name.is_flag();
    let syntax = match syntax {
        Syntax::Line if trimmed.len() < value.len() || !ends_line => Syntax::Word,
        // As in a compose file. A program's constant would have a dot, an underscore or a call.
        Syntax::Line if name.is_variable() && word.iter().all(u8::is_ascii_lowercase) => {
            Syntax::Setting
        }
        // A program's `TOKEN=os.getenv("TOKEN")` or `PASSWORD=password,`.
        Syntax::Setting if word.ends_with(b")") || word.ends_with(b"]") || word.ends_with(b",") => {
            Syntax::Word
        }
        Syntax::Setting if word.contains_str("(\"") || word.contains_str("('") => Syntax::Word,
        syntax => syntax,
    };
    is_secret(trimmed, name.kind, syntax).then_some(start..start + trimmed.len())
}

/// A password that looks like code, but is the whole of an entry in a dotenv, YAML or INI file.
///
/// In a program, a comma or a semicolon would follow it, or the assignment would be indented.
fn whole_entry(reader: &Reader, name: &Name, sign: usize, start: usize) -> Option<Range<usize>> {
    let is_entry = match reader.byte(sign) {
        b':' => name.starts_line() && start > sign + 1 && reader.byte(sign + 1) != b'=',
        _ => name.is_at_margin() && !name.text.starts_with(b"self."),
    };
    if name.kind != Kind::Password || !is_entry {
        return None;
    }
    let value = start..reader.skip(start, MAX_PHRASE, |byte| byte > b' ');
    let next = reader.byte(reader.skip_blanks(value.end));
    let (text, ends_line) = (reader.slice(&value), is_line_end(next) || next == b'#');
    (ends_line && (is_plain_password(text) || is_scrambled(text))).then_some(value)
}

/// Whether a text starts as `Database=app` does.
fn is_field(text: &[u8]) -> bool {
    let name = text.iter().take_while(|byte| byte.is_ascii_alphabetic() || **byte == b'_').count();
    name >= 3 && matches!(text.get(name), Some(b'=' | b':')) || text.starts_with(b"\"")
}

/// The value that follows a type, as in `password: str = "…"`.
fn after_type(reader: &Reader, name: &Name, start: usize) -> Option<Range<usize>> {
    let sign = reader.skip(start, 24, |byte| byte.is_ascii_alphabetic() || b"&' ".contains(&byte));
    let value = reader.quoted(reader.after(sign, "= ")?)?;
    is_secret(reader.slice(&value), name.kind, Syntax::Quoted).then_some(value)
}

/// A value that has the next line to itself: a YAML block of one word, or a string that a formatter has moved down.
fn on_next_line(reader: &Reader, name: &Name, start: usize) -> Option<Range<usize>> {
    let block = reader.after_any(start, &["|-", ">-", "|", ">"]);
    let (word, _) = multiline::lone_word(reader, block.unwrap_or(start))?;
    let value = if block.is_some() { word } else { reader.quoted(word.start)? };
    is_secret(reader.slice(&value), name.kind, Syntax::Word).then_some(value)
}

/// A password with spaces and no quotes, which YAML and INI allow. Unlike prose, it has a word such as `9x`.
fn phrase(reader: &Reader, name: &Name, start: usize) -> Option<Range<usize>> {
    if name.kind != Kind::Password || !name.starts_line() || name.is_variable() || name.is_quoted {
        return None;
    }
    reader.consider(start);
    let end = reader.skip(start, MAX_PHRASE, |byte| !b"()[]{}<>\"'`,;:=|#.".contains(&byte));
    let text = reader.slice(&(start..end)).trim_ascii_end();
    let is_mixed = |word: &[u8]| {
        word.iter().any(u8::is_ascii_digit) && word.iter().any(u8::is_ascii_alphabetic)
    };
    let is_phrase = is_line_end(reader.byte(end))
        && text.contains(&b' ')
        && text.split_str(" ").all(|word| word.len() > 1)
        && text.split_str(" ").any(is_mixed);
    (is_phrase && is_secret(text, name.kind, Syntax::Quoted)).then_some(start..start + text.len())
}

/// The text of an XML element, from `start` on.
fn in_element(reader: &Reader, kind: Kind, start: usize) -> Option<Range<usize>> {
    reader.consider(start);
    if let Some((word, _)) = multiline::lone_word(reader, start) {
        let text = reader.slice(&word);
        return (!text.contains(&b'<') && is_secret(text, kind, Syntax::Word)).then_some(word);
    }
    // The next tag does not end a CDATA section, so each of a flood is read to its limit.
    let (start, limit, closer, closing) = match reader.after(start, "<![CDATA[") {
        Some(start) => (start, MAX_REACH, b']', "]]>"),
        None => (start, MAX_VALUE_BYTES, b'<', "</"),
    };
    let value = start..reader.skip(start, limit, |byte| byte != closer);
    reader.after(value.end, closing)?;
    is_secret(reader.slice(&value), kind, Syntax::Quoted).then_some(value)
}

/// The value of a name that is itself a value: `name: DB_PASSWORD` and then `value: …`, as in Kubernetes, .NET, a
/// property list or Terraform.
fn of_pair(reader: &Reader, name: &Name, end: usize) -> Option<Range<usize>> {
    let role = name.before.trim_end_with(|letter| " \"'\\:=>".contains(letter));
    let role = words(role).last().filter(|_| role.len() < name.before.len())?;
    if !is_among(role, &["name", "key", "variable"]) {
        return None;
    }
    let mut lines_left = if role == b"variable" { 4 } else { 1 };
    for at in end..end + MAX_PAIR_GAP {
        match reader.byte(at) {
            b'}' => return None,
            b'\n' if lines_left == 0 || at >= reader.text.len() => return None,
            b'\n' => lines_left -= 1,
            _ if is_name_byte(reader.text[at - 1]) => {}
            _ => {
                let Some(after) = reader.after_any(at, &["value", "default", "<string"]) else {
                    continue;
                };
                if reader.byte(after) == b'>' {
                    return in_element(reader, name.kind, after + 1);
                }
                let sign = reader.skip_blanks(reader.after_any(after, QUOTES).unwrap_or(after));
                let start = reader.skip_blanks(reader.after_any(sign, &["=", ":"])?);
                return assigned(
                    reader,
                    &Name { before: b"", is_quoted: false, ..*name },
                    start,
                    Syntax::Line,
                );
            }
        }
    }
    None
}
