//! Which keys the actions have: their defaults, with the `keys` setting laid over them.

use std::collections::BTreeMap;

use crossterm::event::KeyEvent;
use omp_host::settings::nearest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::chord::Chord;
use super::{app, editor};

/// The word that leaves an action without a key.
const NONE: &str = "none";

/// Something that a key can do.
#[derive(Clone, Copy, Debug)]
pub struct Action {
    /// Its name under `keys` in the settings.
    pub name: &'static str,
    /// Its default keys, as [`Chord::named`] reads them, with spaces between.
    pub keys: &'static str,
    pub about: &'static str,
}

impl Action {
    /// Every action, in the order in which they are offered a key.
    pub fn all() -> impl Iterator<Item = Self> {
        let own = app::keys::BINDINGS.iter().map(|binding| binding.action);
        own.chain(editor::BINDINGS.iter().map(|binding| binding.action))
    }

    fn defaults(&self) -> impl Iterator<Item = Chord> {
        self.keys.split(' ').filter_map(Chord::named)
    }

    /// Actions that share a default key apply at different moments, so they can share any other.
    fn may_share_with(&self, other: &Self) -> bool {
        self.defaults().any(|chord| other.defaults().any(|it| it == chord))
    }

    /// Reads this action's entry of the setting: one key, several with spaces between, or a list.
    fn read(&self, value: &Value) -> Result<Vec<Chord>, String> {
        let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut chords = Vec::new();
        for entry in entries {
            let names = entry.as_str().ok_or("expected a key such as `ctrl+s`, or a list")?;
            for name in names.split_whitespace().filter(|name| !name.eq_ignore_ascii_case(NONE)) {
                let name = name.strip_suffix(',').filter(|it| !it.ends_with('+')).unwrap_or(name);
                let chord = Chord::named(name).ok_or_else(|| {
                    format!("`{name}` is not a key; write it as `ctrl+s`, `alt+enter` or `f2`")
                })?;
                if chord.is_typing() && !self.defaults().any(Chord::is_typing) {
                    return Err(format!("`{name}` is needed for typing; add `ctrl+` or `alt+`"));
                }
                chords.push(chord);
            }
        }
        Ok(chords)
    }
}

/// The value of the `keys` setting. Each of its entries names an action and keys that exist.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Rebindings(BTreeMap<String, Value>);

impl TryFrom<BTreeMap<String, Value>> for Rebindings {
    type Error = String;

    fn try_from(entries: BTreeMap<String, Value>) -> Result<Self, String> {
        for (name, value) in &entries {
            let Some(action) = Action::all().find(|it| it.name.eq_ignore_ascii_case(name)) else {
                let next = match nearest(name, Action::all().map(|action| action.name)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "`/help` lists them".to_owned(),
                };
                return Err(format!("there is no action `{name}` ({next})"));
            };
            action.read(value)?;
        }
        Ok(Self(entries))
    }
}

impl Rebindings {
    fn of(&self, action: &Action) -> Option<Vec<Chord>> {
        let (_, value) = self.0.iter().find(|(name, _)| name.eq_ignore_ascii_case(action.name))?;
        action.read(value).ok()
    }
}

/// The keys in force.
#[derive(Debug)]
pub struct Keymap {
    keys: BTreeMap<&'static str, Vec<Chord>>,
    /// The clashes in the setting, each with how it was settled.
    pub problems: Vec<String>,
}

impl Keymap {
    /// A key that the user gives to an action is taken from the one that has it by default.
    pub fn new(rebindings: &Rebindings) -> Self {
        let mut chosen: Vec<(Action, Chord)> = Vec::new();
        let mut keymap = Self { keys: BTreeMap::new(), problems: Vec::new() };
        let holder = |chosen: &[(Action, Chord)], action: &Action, chord: Chord| {
            let clashes = |other: &Action| !other.may_share_with(action);
            chosen.iter().find(|(other, it)| *it == chord && clashes(other)).map(|it| it.0.name)
        };
        for action in Action::all() {
            let Some(chords) = rebindings.of(&action) else { continue };
            let keys = keymap.keys.entry(action.name).or_default();
            for chord in chords {
                if let Some(first) = holder(&chosen, &action, chord) {
                    keymap.problems.push(format!(
                        "`keys.{first}` and `keys.{}` both name `{chord}`, so only `{first}` has it; change one of them",
                        action.name
                    ));
                } else {
                    chosen.push((action, chord));
                    keys.push(chord);
                }
            }
        }
        for action in Action::all().filter(|action| rebindings.of(action).is_none()) {
            let taken = |chord: Chord| Some((chord, holder(&chosen, &action, chord)?));
            let left: Vec<_> = action.defaults().filter(|chord| taken(*chord).is_none()).collect();
            if left.is_empty()
                && let Some((chord, taker)) = action.defaults().find_map(taken)
            {
                keymap.problems.push(format!(
                    "`keys.{taker}` takes `{chord}`, which leaves `{0}` without a key; set `keys.{0}` to another, or to `{NONE}`",
                    action.name
                ));
            }
            keymap.keys.insert(action.name, left);
        }
        keymap
    }

    /// The keys of the action of this name.
    pub fn keys(&self, action: &str) -> &[Chord] {
        self.keys.get(action).map_or(&[], Vec::as_slice)
    }

    /// Whether the key is one of the action's.
    pub fn is(&self, key: KeyEvent, action: &str) -> bool {
        self.keys(action).contains(&key.into())
    }

    /// The action's first key, as hints name it. It is empty if there is none.
    pub fn name(&self, action: &str) -> String {
        self.keys(action).first().map(Chord::to_string).unwrap_or_default()
    }

    /// A hint such as `esc stop`. It is empty if the action has no key.
    pub fn hint(&self, action: &str, does: &str) -> String {
        self.keys(action).first().map(|key| format!("{key} {does}")).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::terminal::commands;

    fn keymap(setting: Value) -> Keymap {
        Keymap::new(&serde_json::from_value(setting).unwrap())
    }

    #[test]
    fn each_action_has_a_name_of_its_own_and_commands_name_only_actions() {
        let defaults = keymap(json!({}));
        assert_eq!(defaults.keys.len(), Action::all().count());
        for action in Action::all() {
            let names: Vec<_> = defaults.keys(action.name).iter().map(Chord::to_string).collect();
            assert_eq!(names.join(" "), action.keys);
        }
        for action in commands::ALL.iter().flat_map(|command| command.key.split_whitespace()) {
            assert!(defaults.keys.contains_key(action), "{action}");
        }
    }

    #[test]
    fn a_chosen_key_replaces_the_defaults_and_leaves_its_former_action() {
        let keys =
            keymap(json!({"Send": "Ctrl+Enter, F2", "newLine": ["enter"], "suspend": "none"}));
        assert_eq!(keys.keys("send"), ["ctrl+enter", "f2"].map(|it| Chord::named(it).unwrap()));
        assert_eq!(keys.keys("queue"), [Chord::named("ctrl+q").unwrap()]);
        assert_eq!(keys.hint("newLine", "breaks"), "enter breaks");
        assert_eq!(keys.hint("suspend", "suspends"), "");
        assert_eq!(keys.problems, [""; 0]);
    }

    #[test]
    fn a_clash_names_both_actions() {
        let keys = keymap(json!({"send": "ctrl+s", "queue": "ctrl+s", "model": "ctrl+r"}));
        assert_eq!(keys.keys("queue"), []);
        assert!(keys.problems[0].starts_with("`keys.send` and `keys.queue` both name `ctrl+s`"));
        assert!(keys.problems[1].contains("`keys.model` takes `ctrl+r`, which leaves `history`"));
        assert_eq!(keymap(json!({"stop": "f4", "goBack": "f4"})).problems, [""; 0]);
    }

    #[test]
    fn a_bad_entry_says_what_is_wrong_with_it() {
        for (setting, problem) in [
            (json!({"sned": "f2"}), "did you mean `send`?"),
            (json!({"send": "ctlr+s"}), "`ctlr+s` is not a key"),
            (json!({"send": "s"}), "`s` is needed for typing"),
            (json!({"send": true}), "expected a key"),
        ] {
            let error = serde_json::from_value::<Rebindings>(setting).unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }
}
