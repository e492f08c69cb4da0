//! Formats in which a secret's place tells what it is, as it has no name of its own.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::Kind;
use super::values::{Syntax, is_secret};
use super::{Reader, is_line_end, is_name_byte};

/// Programs, each with what stands before a password among its arguments.
const SHORT_FLAGS: &[(&str, &str)] = &[
    ("mysql", " -p"),
    ("mariadb", " -p"),
    ("sshpass", " -p "),
    ("sshpass", " -p"),
    (" login", " -p "),
    ("mongo", " -p "),
    ("redis-cli", " -a "),
    ("valkey-cli", " -a "),
    ("sqlcmd", " -P "),
    ("ldap", " -w "),
];

fn password(reader: &Reader, value: Range<usize>) -> Option<Vec<Range<usize>>> {
    is_secret(reader.slice(&value), Kind::Password, Syntax::Setting).then(|| vec![value])
}

fn shell_word(reader: &Reader, start: usize) -> Range<usize> {
    reader.quoted(start).unwrap_or_else(|| reader.word(start, b"\"'`;"))
}

/// The password in `CREATE USER app IDENTIFIED BY '…'`.
pub(super) fn sql_password(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let quote = reader.after(at, "identified by ").filter(|at| reader.byte(*at) == b'\'')?;
    password(reader, reader.quoted(quote)?)
}

/// The password in `curl -u user:password`.
pub(super) fn curl_password(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    reader.command_before(at).find("curl")?;
    let word = shell_word(reader, reader.after_any(at, &[" -u ", " --user ", " --user="])?);
    password(reader, word.start + reader.slice(&word).find_byte(b':')? + 1..word.end)
}

/// The password in `mysql -pPASSWORD` or `docker login -p PASSWORD`.
pub(super) fn short_flag_password(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let command = reader.command_before(at).rsplit(|byte| b";|&".contains(byte)).next()?;
    let is_here = |flag: &str| flag.bytes().zip(at..).all(|(letter, at)| reader.byte(at) == letter);
    let (_, flag) = SHORT_FLAGS
        .iter()
        .find(|(program, flag)| command.contains_str(program) && is_here(flag))?;
    let value = shell_word(reader, at + flag.len());
    // The `-p` of `docker run` takes ports.
    let text = reader.slice(&value);
    if text.first().is_some_and(u8::is_ascii_digit) && text.contains(&b':') {
        return None;
    }
    password(reader, value)
}

/// The last field of `host:port:database:user:password`, where `at` is the colon before the port.
pub(super) fn pgpass_password(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let port = at + 1..reader.skip(at + 1, 5, |byte| byte.is_ascii_digit() || byte == b'*');
    let is_port = reader.slice(&port) == b"*"
        || port.len() == 5
        || port.len() == 4 && reader.byte(port.start) >= b'5';
    let mut start = reader.after(port.end, ":").filter(|_| is_port)?;
    for _ in ["database", "user"] {
        let end = reader.skip(start, 64, |byte| is_name_byte(byte) || b"*@".contains(&byte));
        start = reader.after(end, ":").filter(|_| end > start)?;
    }
    let value = reader.word(start, b"");
    // With a line's number before it, as in `12:*:5432:app:me:…`, the fields are counted from the later colon.
    let text = reader.slice(&value);
    let has_fields = text.find_iter(":").count() > text.find_iter("\\:").count();
    let is_last = is_line_end(reader.byte(value.end)) && !has_fields;
    password(reader, value).filter(|_| is_last)
}
