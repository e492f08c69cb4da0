//! The secrets in an address: its password, a token in the user's place, and the path of a webhook.

use std::ops::Range;

use bstr::ByteSlice;

use super::names::Kind;
use super::values::{Syntax, is_among, is_scrambled, is_secret, words};
use super::{Reader, is_name_byte};

const URL_ENDS: &[u8] = b"\"'`<>";
/// After a part of this name, a random part of the path is all that it takes to post.
const HOOK_PARTS: &[&str] = &["hook", "hooks", "webhook", "webhooks", "webhookb2", "telegram"];
const MIN_TOKEN: usize = 20;
/// The most bytes in a password that is left unescaped, with the host after it.
const MAX_UNESCAPED: usize = 128;

/// The secrets of the URL whose `://` is at `at`. Those in its query have names, and so another rule.
pub(super) fn secrets(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let url = reader.word(at + "://".len(), URL_ENDS);
    let mut secrets = credentials(reader, &url).unwrap_or_default();
    secrets.extend(unescaped_password(reader, url.start));
    let path = reader.slice(&url).split_str("?").next()?;
    let (mut start, mut is_hook) = (url.start, is_named_a_webhook(reader.line_before(at)));
    for part in path.split_str("/") {
        let token = part.trim_end_with(|letter| ".,;)]}".contains(letter));
        if is_hook && is_token(token) && !token.contains(&b'.') {
            secrets.push(start..start + token.len());
        }
        is_hook |= part.split_str(".").any(|label| is_among(label, HOOK_PARTS));
        start += part.len() + 1;
    }
    Some(secrets)
}

/// Whether the text before a `://` ends as `WEBHOOK_URL=https` does.
fn is_named_a_webhook(before: &[u8]) -> bool {
    let before = before.trim_end_with(char::is_alphabetic);
    let before = before.trim_end_with(|letter| " \"'".contains(letter));
    let [name @ .., b'=' | b':'] = before else { return false };
    let name = name.trim_ascii_end().rsplit(|byte| b" ,".contains(byte)).next().unwrap_or_default();
    words(name).any(|word| is_among(word, &["webhook"]))
}

/// The password in `DSN=user:password@tcp(host)/name`, which has no scheme.
pub(super) fn data_source_password(reader: &Reader, at: usize) -> Option<Vec<Range<usize>>> {
    let name_end = reader.after_any(at, &["dsn", "_url"])?;
    let start = reader.skip(name_end, 8, |byte| b" \"':=".contains(&byte));
    let address = reader.word(start, URL_ENDS);
    let text = reader.slice(&address);
    if text.contains_str("://") || text.starts_with(b"mailto:") {
        return None;
    }
    credentials(reader, &address)
}

/// A generated password with punctuation that would end an address. It reaches to the first `@` that a host follows.
fn unescaped_password(reader: &Reader, user: usize) -> Option<Range<usize>> {
    let start = reader.after(reader.skip(user, MAX_UNESCAPED, is_name_byte), ":")?;
    let port_end = reader.skip(start, 5, |byte| byte.is_ascii_digit());
    if port_end > start + 1 && !reader.byte(port_end).is_ascii_alphanumeric() {
        return None;
    }
    let rest = reader.slice(&(start..reader.skip(start, MAX_UNESCAPED, |byte| byte > b' ')));
    let is_before_host = |at: &usize| {
        let host =
            rest[at + 1..].split(|byte| b"/:?,\"'".contains(byte)).next().unwrap_or_default();
        host.len() >= 2 && host.iter().all(|it| is_name_byte(*it) && !it.is_ascii_uppercase())
    };
    let length = rest.find_iter("@").find(is_before_host)?;
    let password = &rest[..length];
    (is_scrambled(password) && !password.contains_str("://")).then_some(start..start + length)
}

/// What is secret before the `@` of an address.
fn credentials(reader: &Reader, address: &Range<usize>) -> Option<Vec<Range<usize>>> {
    let text = reader.slice(address);
    let first = text.find_byte(b'@')?;
    // People leave `@`, `/` and `#` in a password unescaped.
    let end_at = |ends| text[first..].find_byteset(ends).map_or(text.len(), |end| first + end);
    let is_host =
        text[first..end_at("/?,")].find_byteset(".:").is_some() || text.contains_str("/@");
    let host_end = end_at(if is_host { "/?," } else { "?," });
    let info = &text[..text[..host_end].rfind_byte(b'@')?];
    let (user, password) = info.split_once_str(":").unwrap_or((info, b""));
    let port = password.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_port = port > 0 && matches!(password.get(port), Some(b'/' | b'?' | b','));
    if user.find_byteset("/?[").is_some() || is_port {
        return None;
    }
    let start = address.start;
    if password != user && is_secret(password, Kind::Password, Syntax::Setting) {
        return Some(std::iter::once(start + user.len() + 1..start + info.len()).collect());
    }
    is_token(user).then(|| std::iter::once(start..start + user.len()).collect())
}

fn is_token(text: &[u8]) -> bool {
    text.len() >= MIN_TOKEN
        && !text.contains(&b'%')
        && is_secret(text, Kind::Doubtful, Syntax::Setting)
}
