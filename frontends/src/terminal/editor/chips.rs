//! Long pastes, each standing in the draft as one character of the last private-use plane.

const FIRST_HANDLE: u32 = 0x10_0000;
const MAX_LINES_IN_CLEAR: usize = 10;
const MAX_BYTES_IN_CLEAR: usize = 1000;
const PREVIEW_CHARACTERS: usize = 18;

/// The texts that a draft's handles stand for.
#[derive(Clone, Debug, Default)]
pub struct Chips(Vec<Chip>);

#[derive(Clone, Debug)]
struct Chip {
    text: String,
    label: Option<String>,
}

/// Whether the character is in the plane whose characters stand for chips.
pub fn is_handle(character: char) -> bool {
    character as u32 >= FIRST_HANDLE
}

impl Chips {
    /// A chip for a long text. A short one stays as it is.
    pub fn fold(&mut self, text: &str) -> String {
        let lines = text.lines().count();
        if lines <= MAX_LINES_IN_CLEAR && text.len() <= MAX_BYTES_IN_CLEAR {
            return self.escape(text);
        }
        let size = match lines {
            1 => format!("{} characters", text.chars().count()),
            _ => format!("{lines} lines"),
        };
        let words = text.split_whitespace().flat_map(|word| word.chars().chain([' ']));
        let preview: String = words.filter(|c| !c.is_control()).take(PREVIEW_CHARACTERS).collect();
        let label = format!("[{size}: {}…]", preview.trim_end());
        self.add(text, Some(label)).map_or_else(|| self.escape(text), String::from)
    }

    /// The text as it goes into the draft. Text of the user's own may use the handles' plane too. Each such character
    /// gets a handle that stands for it.
    pub fn escape(&mut self, text: &str) -> String {
        let mut handle_for = |character: char| {
            let text = character.to_string();
            match self.0.iter().position(|chip| chip.text == text) {
                Some(index) => handle(index),
                None => self.add(&text, None),
            }
        };
        text.chars().filter_map(|c| if is_handle(c) { handle_for(c) } else { Some(c) }).collect()
    }

    /// The text with each handle replaced by what it stands for.
    pub fn expand(&self, text: &str) -> String {
        let mut expanded = String::with_capacity(text.len());
        for character in text.chars() {
            match self.get(character) {
                Some(chip) => expanded.push_str(&chip.text),
                None => expanded.push(character),
            }
        }
        expanded
    }

    /// What is drawn for this grapheme, if it is a chip.
    pub fn label(&self, grapheme: &str) -> Option<&str> {
        self.get(grapheme.chars().next()?)?.label.as_deref()
    }

    fn get(&self, character: char) -> Option<&Chip> {
        self.0.get((character as u32).checked_sub(FIRST_HANDLE)? as usize)
    }

    fn add(&mut self, text: &str, label: Option<String>) -> Option<char> {
        let handle = handle(self.0.len())?;
        self.0.push(Chip { text: text.to_owned(), label });
        Some(handle)
    }
}

fn handle(index: usize) -> Option<char> {
    char::from_u32(FIRST_HANDLE + u32::try_from(index).ok()?)
}
