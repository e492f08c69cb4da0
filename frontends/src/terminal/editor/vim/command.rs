//! The grammar of vim's normal and visual modes: keys in, a command out.

/// A whole command, with the product of its counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Command {
    pub count: Option<usize>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Move(Motion),
    Operate(Operator, Target),
    /// One of `i`, `a`, `I`, `A`, `o` and `O`.
    Insert(char),
    Put {
        before: bool,
    },
    Replace(char),
    ToggleCase,
    Join,
    Undo,
    Redo,
    Repeat,
    Visual {
        lines: bool,
    },
    Select(Object),
    SwapEnds,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Delete,
    Change,
    Yank,
    Indent,
    Dedent,
    Lower,
    Upper,
    SwapCase,
    /// Every character becomes this one.
    Fill(char),
}

/// What an operator works on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Motion(Motion),
    Object(Object),
    /// As many lines as the count says.
    Lines,
    /// As many characters as the count says, line breaks included.
    Characters,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Left,
    Right,
    Up,
    Down,
    /// A `big` word ends only at white space.
    Word {
        big: bool,
    },
    WordBack {
        big: bool,
    },
    WordEnd {
        big: bool,
    },
    WordEndBack {
        big: bool,
    },
    LineStart,
    FirstText,
    LineEnd,
    FirstLine,
    LastLine,
    Paragraph {
        forward: bool,
    },
    Partner,
    Find(Find),
    FindAgain {
        reversed: bool,
    },
}

/// `f`, `F`, `t` or `T`, with its character.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Find {
    pub wanted: char,
    pub forward: bool,
    pub stops_short: bool,
}

/// A text object, such as `iw` or `a(`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Object {
    pub around: bool,
    pub kind: char,
}

/// Why keys are not a command.
#[derive(Debug, PartialEq)]
pub enum Unparsed {
    Incomplete,
    Invalid,
}

/// Stands for Ctrl+R among the keys.
pub const REDO: char = '\x12';
/// Larger counts are lowered to this, which bounds the work of one command.
const MAX_COUNT: usize = 10_000;

/// Parses the keys so far. In visual mode an operator needs no target, and gets a stand-in for the selection.
pub fn parse(keys: &str, is_visual: bool) -> Result<Command, Unparsed> {
    let mut keys = Keys { rest: keys, count: None };
    keys.read_count();
    let action = if is_visual { keys.visual_action() } else { keys.normal_action() }?;
    Ok(Command { count: keys.count, action })
}

struct Keys<'a> {
    rest: &'a str,
    count: Option<usize>,
}

impl Keys<'_> {
    fn next(&mut self) -> Result<char, Unparsed> {
        let key = self.rest.chars().next().ok_or(Unparsed::Incomplete)?;
        self.rest = &self.rest[key.len_utf8()..];
        Ok(key)
    }

    fn take(&mut self, keys: &str) -> bool {
        self.rest.strip_prefix(keys).inspect(|rest| self.rest = rest).is_some()
    }

    fn read_count(&mut self) {
        if self.rest.starts_with(|key| matches!(key, '1'..='9')) {
            let rest = self.rest.trim_start_matches(|key: char| key.is_ascii_digit());
            let count = self.rest[..self.rest.len() - rest.len()].parse().unwrap_or(MAX_COUNT);
            self.count = Some(count.saturating_mul(self.count.unwrap_or(1)).min(MAX_COUNT));
            self.rest = rest;
        }
    }

    /// An operator, and the key that doubles it.
    fn operator(&mut self) -> Option<(Operator, &'static str)> {
        use Operator::*;
        let all = [
            ("d", Delete),
            ("c", Change),
            ("y", Yank),
            (">", Indent),
            ("<", Dedent),
            ("gu", Lower),
            ("gU", Upper),
            ("g~", SwapCase),
        ];
        let (keys, operator) = all.into_iter().find(|(keys, _)| self.take(keys))?;
        Some((operator, &keys[keys.len() - 1..]))
    }

    fn normal_action(&mut self) -> Result<Action, Unparsed> {
        use Operator::*;
        if let Some((operator, doubled)) = self.operator() {
            self.read_count();
            let target = match self.next()? {
                key if doubled.starts_with(key) => Target::Lines,
                key @ ('i' | 'a') => Target::Object(self.object(key)?),
                key => Target::Motion(self.motion(key)?),
            };
            return Ok(Action::Operate(operator, target));
        }
        let over = |operator, motion| Action::Operate(operator, Target::Motion(motion));
        Ok(match self.next()? {
            'x' => over(Delete, Motion::Right),
            'X' => over(Delete, Motion::Left),
            's' => over(Change, Motion::Right),
            'D' => over(Delete, Motion::LineEnd),
            'C' => over(Change, Motion::LineEnd),
            'S' => Action::Operate(Change, Target::Lines),
            'Y' => Action::Operate(Yank, Target::Lines),
            key @ ('i' | 'a' | 'I' | 'A' | 'o' | 'O') => Action::Insert(key),
            'r' => Action::Replace(self.next()?),
            '~' => Action::ToggleCase,
            'u' => Action::Undo,
            REDO => Action::Redo,
            '.' => Action::Repeat,
            key => self.common_action(key)?,
        })
    }

    fn visual_action(&mut self) -> Result<Action, Unparsed> {
        use Operator::*;
        let selection = |operator| Action::Operate(operator, Target::Characters);
        if let Some((operator, _)) = self.operator() {
            return Ok(selection(operator));
        }
        Ok(match self.next()? {
            'x' => selection(Delete),
            's' => selection(Change),
            'u' => selection(Lower),
            'U' => selection(Upper),
            '~' => selection(SwapCase),
            'r' => selection(Fill(self.next()?)),
            'D' | 'X' => Action::Operate(Delete, Target::Lines),
            'C' | 'S' => Action::Operate(Change, Target::Lines),
            'Y' => Action::Operate(Yank, Target::Lines),
            'o' => Action::SwapEnds,
            key @ ('i' | 'a') => Action::Select(self.object(key)?),
            key => self.common_action(key)?,
        })
    }

    fn common_action(&mut self, key: char) -> Result<Action, Unparsed> {
        Ok(match key {
            'p' | 'P' => Action::Put { before: key == 'P' },
            'v' | 'V' => Action::Visual { lines: key == 'V' },
            'J' => Action::Join,
            _ => Action::Move(self.motion(key)?),
        })
    }

    fn object(&mut self, key: char) -> Result<Object, Unparsed> {
        Ok(Object { around: key == 'a', kind: self.next()? })
    }

    fn motion(&mut self, key: char) -> Result<Motion, Unparsed> {
        let big = key.is_ascii_uppercase();
        Ok(match key {
            'h' => Motion::Left,
            'l' | ' ' => Motion::Right,
            'k' => Motion::Up,
            'j' => Motion::Down,
            'w' | 'W' => Motion::Word { big },
            'b' | 'B' => Motion::WordBack { big },
            'e' | 'E' => Motion::WordEnd { big },
            '0' => Motion::LineStart,
            '^' => Motion::FirstText,
            '$' => Motion::LineEnd,
            'G' => Motion::LastLine,
            '{' | '}' => Motion::Paragraph { forward: key == '}' },
            '%' => Motion::Partner,
            ';' | ',' => Motion::FindAgain { reversed: key == ',' },
            'f' | 'F' | 't' | 'T' => Motion::Find(Find {
                wanted: self.next()?,
                forward: !big,
                stops_short: matches!(key, 't' | 'T'),
            }),
            'g' => match self.next()? {
                'g' => Motion::FirstLine,
                key @ ('e' | 'E') => Motion::WordEndBack { big: key == 'E' },
                _ => return Err(Unparsed::Invalid),
            },
            _ => return Err(Unparsed::Invalid),
        })
    }
}
