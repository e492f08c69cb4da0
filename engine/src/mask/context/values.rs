//! Tells a secret from the code, prose and stand-ins that follow the same names.

use bstr::ByteSlice;

use super::names::{Kind, PASSWORD_WORDS};

const MIN_PASSWORD: usize = 6;
const MIN_TOKEN: usize = 10;
/// What has nothing but its look, or nothing but its name, to speak for it must be this long.
const MIN_DOUBTFUL: usize = 16;

/// Passwords that every manual uses, and values that are no password.
const COMMON_VALUES: &[&str] = &[
    "password",
    "passwd",
    "secret",
    "postgres",
    "mariadb",
    "mongodb",
    "rabbitmq",
    "minioadmin",
    "default",
    "required",
    "optional",
    "enabled",
    "disabled",
    "string",
    "hidden",
    "masked",
    "undefined",
    "prompt",
    "mypassword",
    "testpass",
    "x-oauth-basic",
    "HTTP/1.0",
    "HTTP/1.1",
];
/// Where a word of small letters might be a password, these are a type, a variable or a verdict.
const PROGRAM_WORDS: &str = "boolean number object unknown integer varchar config options params response result \
    request credentials hashed encrypted current existing generated passed failed correct incorrect invalid missing \
    present absent changed unchanged always inherit environment keychain keyring passphrase secrets";
/// A value with one of these words is a blank to fill in.
const TEMPLATE_WORDS: &[&str] = &[
    "your",
    "changeme",
    "change",
    "example",
    "placeholder",
    "replace",
    "redacted",
    "todo",
    "here",
    "dummy",
    "fake",
    "mock",
    "sample",
    "test",
    "xxx",
];
/// A value of plain words with one of these names a secret, and is none.
const NAMING_WORDS: &[&str] = &["password", "passwords", "passphrase", "secret", "token", "key"];
/// A value with spaces and one of these words is a message.
const MESSAGE_WORDS: &[&str] = &[
    "the",
    "must",
    "required",
    "invalid",
    "not",
    "enter",
    "please",
    "to",
    "be",
    "of",
    "or",
    "least",
    "characters",
    "de",
];
const TYPE_WORDS: &[&str] = &["int", "uint", "float", "base", "sha", "utf", "bytes", "argon"];

/// How sure the syntax makes it that a value is plain text, and no expression.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    /// Only settings are written so: `NAME=value`, `--flag=value`, a URL, an XML element.
    Setting,
    /// A string, which may also be a name or a message in a program.
    Quoted,
    /// The rest of a line after `name: ` or `name = `, which is a setting or a program's expression.
    Line,
    /// A word among others.
    Word,
}

/// Whether a value is a secret, given the kind of its name and how it was written.
pub(super) fn is_secret(value: &[u8], kind: Kind, syntax: Syntax) -> bool {
    let is_slight = value.len() < MIN_PASSWORD || words(value).map(<[u8]>::len).sum::<usize>() < 3;
    if is_slight
        || is_among(value, COMMON_VALUES)
        || is_stand_in(value)
        || is_location(value)
        || is_version(value)
    {
        return false;
    }
    let has_spaces = value.contains(&b' ');
    let is_expression = matches!(syntax, Syntax::Line | Syntax::Word) && is_expression(value);
    match kind {
        _ if is_expression || is_template(value) => false,
        _ if syntax != Syntax::Word && is_complex(value) => true,
        Kind::Doubtful => is_generated(value),
        Kind::Token if value.len() < MIN_TOKEN || has_spaces || !value.is_ascii() => false,
        Kind::Token if syntax == Syntax::Word => is_generated(value),
        _ if is_random(value) && !has_spaces => value.len() >= 8 || has_digit(value),
        Kind::Token => {
            let is_one_word = value.len() >= 12 && value.iter().all(u8::is_ascii_alphanumeric);
            let is_long = syntax == Syntax::Setting || value.len() >= MIN_DOUBTFUL || is_one_word;
            is_long && has_digit(value) && is_no_identifier(value, syntax)
        }
        Kind::Password => is_chosen_password(value, syntax),
    }
}

/// Whether a value that has small letters alone is a password, where nothing else tells it from a program's word.
pub(super) fn is_plain_password(value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_lowercase)
        && !PROGRAM_WORDS.split(' ').any(|word| word.as_bytes() == value)
        && is_secret(value, Kind::Password, Syntax::Setting)
}

/// Whether a value is a jumble of both letter cases, whatever quotes, brackets and operators it has by chance.
pub(super) fn is_scrambled(value: &[u8]) -> bool {
    let (count, letters) = (words(value).count(), words(value).map(<[u8]>::len).sum::<usize>());
    let closes = |end: &&str| value.contains_str(end);
    value.len() >= 12
        && count >= 5
        && count * 3 > letters
        && !["\")", "')", "\"]", "']", "}}"].iter().any(closes)
        && value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase)
        && !words(value).any(|word| is_among(word, NAMING_WORDS) || is_among(word, PASSWORD_WORDS))
        && !value.starts_with(b"${")
}

/// Whether a value has all that rules for passwords ask for, which no name, path or address does.
fn is_complex(value: &[u8]) -> bool {
    value.len() >= 8
        && has_digit(value)
        && value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase)
        && value[1..].find_byteset("!@#$^&*").is_some()
        && value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"!@#$%^&*_-+".contains(byte))
}

/// Whether a value's look alone speaks for it. Dates and long names are made of short parts.
fn is_generated(value: &[u8]) -> bool {
    let is_long = value.len() >= MIN_DOUBTFUL && !value.contains(&b' ');
    let is_url_safe = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte));
    let is_mixed = has_digit(value)
        && value.iter().any(u8::is_ascii_lowercase)
        && value.iter().any(u8::is_ascii_uppercase);
    let is_token = value.len() >= 24 && is_url_safe && is_mixed && is_random(value);
    is_long && (has_random_part(value, 12) || is_token || is_noise(value))
}

fn has_random_part(value: &[u8], min_length: usize) -> bool {
    let mut parts = value.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'+');
    parts.any(|part| part.len() >= min_length && is_random(part))
}

/// Whether a value that is made of words or numbers is a password.
fn is_chosen_password(value: &[u8], syntax: Syntax) -> bool {
    let is_naming = || words(value).any(|word| is_among(word, NAMING_WORDS));
    let is_phrase = || value.len() >= MIN_DOUBTFUL && !is_naming();
    // A program's pointer or negation starts with a symbol.
    let has_symbol = value[1..].find_byteset("!@#$%^&*+~").is_some();
    let has_letter = value.iter().any(u8::is_ascii_alphabetic);
    match syntax {
        Syntax::Setting => !is_constant_name(value),
        _ if value.contains(&b' ') => {
            let is_sentence = !value[0].is_ascii_lowercase() || !value.is_ascii();
            let is_message = words(value).any(|word| is_among(word, MESSAGE_WORDS))
                || is_sentence && is_naming();
            !is_message && (has_digit(value) || has_symbol || !is_sentence && is_phrase())
        }
        Syntax::Quoted if has_digit(value) || has_symbol => !is_constant_name(value),
        Syntax::Quoted if is_plain_password(value) => true,
        Syntax::Quoted => is_phrase() && !is_constant_name(value) && !value.contains(&b'.'),
        Syntax::Line if has_digit(value) || has_symbol => {
            let is_long_number = value.len() >= 8 && value.iter().all(u8::is_ascii_digit);
            is_long_number || has_letter && is_no_identifier(value, syntax)
        }
        Syntax::Line => value.contains(&b'-') && is_phrase(),
        Syntax::Word => has_digit(value) && has_letter && has_symbol,
    }
}

fn is_no_identifier(value: &[u8], syntax: Syntax) -> bool {
    let is_numbered = matches!(value, [.., b'a'..=b'z', b'1'..=b'2'])
        && words(value).any(|word| is_among(word, NAMING_WORDS));
    let is_type = words(value).next().is_some_and(|word| is_among(word, TYPE_WORDS));
    let is_joined = value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte))
        && value.find_byteset("_.").is_some()
        && words(value).all(|word| !word[0].is_ascii_digit() || word.len() < 4);
    !is_constant_name(value) && (syntax != Syntax::Line || !(is_numbered || is_type || is_joined))
}

/// Whether the value is written as `DB_PASSWORD` is.
fn is_constant_name(value: &[u8]) -> bool {
    value.contains(&b'_') && !value.iter().any(u8::is_ascii_lowercase) && !is_random(value)
}

/// A reference to a secret that is kept elsewhere, a pattern, or one that has been blanked out.
fn is_stand_in(value: &[u8]) -> bool {
    let is_between =
        |(start, end): (&str, &str)| value.starts_with_str(start) && value.ends_with_str(end);
    let is_variable = matches!(value, [b'$', name @ ..] | [b'@', name @ ..]
        if name[0].is_ascii_alphabetic() && !is_random(name)
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.:/-".contains(byte)));
    let marks = [
        "${", "$(", "{{", "#{", "<%", "%(", "***", "...", "…", "xxxx", "XXXX", "ENC[", "-9]", "\\x",
    ];
    let pairs = [("<", ">"), ("{", "}"), ("[", "]"), ("%", "%"), ("__", "__"), ("^", "$")];
    let is_marked =
        marks.iter().any(|mark| value.contains_str(mark)) || pairs.into_iter().any(is_between);
    // A generated password may hold `${` by chance, but then seldom closes it.
    let is_closed = value.find("${").is_some_and(|start| value[start..].contains(&b'}'));
    is_variable
        || is_marked && (is_closed || !is_noise(value))
        || value.iter().all(|byte| *byte == value[0])
}

/// Whether the value is a blank to fill in, as `your-key-here` is. A sandbox's `sk_test_` with a real key after it is
/// none.
fn is_template(value: &[u8]) -> bool {
    words(value).any(|word| is_among(word, TEMPLATE_WORDS))
        && value.find_byteset("!@#$%^&*").is_none()
        && !has_random_part(value, MIN_DOUBTFUL)
}

/// What a manifest or a lock file says of a package such as `registry-auth-token`.
fn is_version(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"npm:").unwrap_or(value);
    let mut parts = value.trim_start_with(|letter| "^~<>=v ".contains(letter)).split_str(".");
    let is_number =
        |part: &[u8]| (1..=4).contains(&part.len()) && part.iter().all(u8::is_ascii_digit);
    parts.next().is_some_and(is_number) && parts.next().is_some_and(is_number)
}

/// A path, or a URL, whose own rule finds what is secret in it.
fn is_location(value: &[u8]) -> bool {
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.starts_with_str(start));
    // Base64 may start with a slash too.
    let is_encoded = || {
        is_random(value)
            && value.find_byteset("._-").is_none()
            && value.iter().filter(|byte| byte.is_ascii_uppercase()).count() * 6 > value.len()
    };
    is_path && !is_encoded() && !is_noise(value)
        || value.contains_str("://")
        || value.starts_with(b"arn:")
}

/// A call, an index, a list, a generic type or a chain of fields.
fn is_expression(value: &[u8]) -> bool {
    let operators = ["::", "()", "&&", "||", "=>"];
    let has_operator = operators.iter().any(|operator| value.contains_str(operator));
    if is_noise(value) && (!has_operator || value.len() <= 32) {
        return false;
    }
    let is_number = value.starts_with(b"0x") && value.len() <= 10;
    if has_operator || b"([{".contains(&value[0]) || is_number {
        return true;
    }
    let value = value.trim_start_with(|letter| "&*!$@:<-".contains(letter));
    let is_in_chain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.:?!->".contains(byte);
    let (chain, rest) = value.split_at(value.iter().take_while(|it| is_in_chain(it)).count());
    let has_fields = [".", "::", "->"].iter().any(|joint| chain.contains_str(joint));
    let mut links = chain.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    let is_chain = links.all(|link| {
        let is_noise = has_random_part(link, if has_digit(link) { 7 } else { 12 });
        !link.first().is_some_and(u8::is_ascii_digit) && !is_noise
    });
    match rest.first() {
        None => is_chain && has_fields && chain.first().is_some_and(|first| *first != b'.'),
        Some(b'(' | b'[' | b'<' | b'{' | b'"' | b'\'' | b',' | b')' | b']' | b'|' | b'\\') => {
            is_chain && (has_fields || !has_digit(value) || rest.find_byteset("@#%^~$").is_none())
        }
        Some(_) => false,
    }
}

/// Whether a value looks generated: little of it is in words that could be spoken.
pub fn is_random(value: &[u8]) -> bool {
    let has_small_letters = value.iter().any(u8::is_ascii_lowercase);
    let (mut count, mut numbers, mut all, mut spoken) = (0, 0, 0, 0);
    for word in words(value) {
        count += 1;
        all += word.len();
        if word[0].is_ascii_digit() {
            numbers += 1;
            spoken += if word.len() <= 5 { word.len() / 2 } else { 0 };
        } else if can_be_spoken(word) {
            let is_acronym = has_small_letters && word[1].is_ascii_uppercase();
            spoken += if is_acronym { word.len() / 2 } else { word.len() };
        }
    }
    let symbols = b"@#%^~$&*+!".iter().filter(|symbol| value.contains(symbol)).count();
    let is_mixed = numbers > 0 || count >= 4 || all >= 16 || symbols >= 3;
    let is_choppy = count >= 6 && count * 3 > all || numbers >= 3 || symbols >= 3;
    numbers < count && is_mixed && (spoken * 3 < all * 2 || is_choppy)
}

fn can_be_spoken(word: &[u8]) -> bool {
    let count = |letters: &[u8]| word.iter().filter(|it| letters.contains(it)).count();
    let vowels = b"aeiouyAEIOUY";
    let consonants = || word.split(|letter| vowels.contains(letter)).map(<[u8]>::len);
    (3..16).contains(&word.len())
        && count(vowels) * 7 >= word.len()
        && count(b"jqxzJQXZ") < 2
        && consonants().next() < Some(4)
        && consonants().all(|run| run < 6)
}

/// Whether a value looks like the work of a generator that uses punctuation, whatever brackets it has by chance.
fn is_noise(value: &[u8]) -> bool {
    let inner = value.get(1..value.len().saturating_sub(1)).unwrap_or_default();
    let is_misbracketed = has_digit(value)
        && value
            .windows(2)
            .any(|pair| b")]}".contains(&pair[0]) && pair[1].is_ascii_alphanumeric())
        && !value.contains_str("[]");
    value.len() >= MIN_TOKEN
        && (inner.find_byteset("@#%^~$&*+!;").is_some() || is_misbracketed)
        && value.find_byteset("\"'\\ ").is_none()
        && value.iter().any(u8::is_ascii_uppercase)
        && value.iter().any(u8::is_ascii_lowercase)
        && is_random(value)
}

fn has_digit(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit)
}

pub(super) fn is_among(word: &[u8], listed: &[&str]) -> bool {
    listed.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}

/// The words and numbers of a name in any style: `APIKey_v2` has `API`, `Key`, `v` and `2`.
pub(super) fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = name;
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(u8::is_ascii_alphanumeric)?..];
        let run = |from: usize, belongs: fn(&u8) -> bool| {
            rest[from..].iter().take_while(|byte| belongs(byte)).count()
        };
        let capitals = run(0, u8::is_ascii_uppercase);
        let length = match (capitals, run(capitals, u8::is_ascii_lowercase)) {
            (0, 0) => run(0, u8::is_ascii_digit),
            (0 | 1, small) | (_, small @ 0) => capitals + small,
            _ => capitals - 1,
        };
        let (word, after) = rest.split_at(length);
        rest = after;
        Some(word)
    })
}
