//! Reading `models.yml`. A fault in one provider's entry puts that provider out of use, and no other.

use std::collections::BTreeMap;
use std::path::Path;

use omp_engine::UserError;
use omp_engine::wire::Compat;
use serde::de::{self, DeserializeOwned};
use serde_json::{Map, Value};

use super::keys;
use super::platforms::chatgpt::Account;
use super::spec::{Cost, ModelSpec, ProviderSpec, ThinkingSpec};
use crate::settings::{in_plain_words, merge, nearest, other_readings, yaml};

const MAX_PROVIDERS: usize = 256;
const MAX_MODELS: usize = 2000;

/// Fields of oh-my-pi's that mean nothing here.
const IGNORED_FIELDS: &[&str] =
    &["name", "disableStrictTools", "contextPromotionTarget", "supportsToolChoice"];

/// What the user's `models.yml` and saved keys say.
#[derive(Default)]
pub(super) struct ModelsFile {
    /// Each provider's id with its entry or its fault, in the order of the files.
    pub providers: Vec<(String, Result<ProviderSpec, UserError>)>,
    /// The keys of `omp login`, by the provider's id in lower case.
    pub saved_keys: BTreeMap<String, String>,
    pub chatgpt: Account,
    pub warnings: Vec<String>,
}

impl ModelsFile {
    pub fn read(home: &Path) -> Result<Self, UserError> {
        let mut entries = Vec::<(String, Result<Value, UserError>)>::new();
        let mut warnings = Vec::new();
        for (name, is_own) in [("models.yml", true), ("agent/models.yml", false)] {
            let path = home.join(name);
            let mut found = Vec::new();
            for (id, entry) in providers_in(&path, is_own, &mut found)? {
                let place = format!("{}: providers.{id}", path.display());
                let entry = checked_provider(entry, &place, &mut found).map_err(|problem| {
                    found.push(problem.clone());
                    UserError::new(problem).hint("correct the entry to use this provider")
                });
                match entries.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(&id)) {
                    Some((_, Ok(own))) => {
                        if let Ok(mut inherited) = entry {
                            merge(&mut inherited, own.take());
                            *own = inherited;
                        }
                    }
                    Some((_, Err(_))) => {}
                    None => entries.push((id, entry)),
                }
            }
            if is_own {
                warnings = found;
            }
        }
        let typed = |entry: Value| parse(&entry, "models.yml").map_err(UserError::new);
        let providers =
            entries.into_iter().map(|(id, entry)| (id, entry.and_then(typed))).collect();
        Ok(Self {
            providers,
            saved_keys: keys::read_saved(home)?,
            chatgpt: Account::read(home),
            warnings,
        })
    }
}

fn providers_in(
    path: &Path,
    is_own: bool,
    warnings: &mut Vec<String>,
) -> Result<Map<String, Value>, UserError> {
    let read = if is_own { yaml::read_expected } else { yaml::read };
    let mut tree = Value::Object(read(path)?.unwrap_or_default());
    respell(&mut tree, &["providers"], &path.display().to_string(), warnings);
    match tree["providers"].take() {
        Value::Object(providers) if providers.len() > MAX_PROVIDERS => Err(UserError::new(
            format!("{} is over the limit of {MAX_PROVIDERS} providers", path.display()),
        )
        .hint("keep those that you use")),
        Value::Object(providers) => Ok(providers),
        Value::Null => Ok(Map::new()),
        _ => Err(UserError::new(format!("{}: `providers` is not a map", path.display()))
            .hint("give each provider a line `name:`, with its fields indented below it")),
    }
}

/// The entry with its keys spelled as the schema spells them, or what is wrong with it.
pub(super) fn checked_provider(
    mut entry: Value,
    place: &str,
    warnings: &mut Vec<String>,
) -> Result<Value, String> {
    if entry.is_null() {
        entry = Map::new().into();
    }
    let address = (entry.as_object().into_iter().flatten())
        .find(|(_, value)| value.as_str().is_some_and(|text| text.starts_with("http")))
        .map(|(key, _)| key.clone());
    respell(&mut entry, fields::<ProviderSpec>(), place, warnings);
    // Otherwise the key and the code would go to the built-in address, which the user meant to replace.
    if let Some(key) = address.filter(|_| entry.get("baseUrl").is_none()) {
        return Err(format!("{place}: the address must be in `baseUrl`, not `{key}`"));
    }
    respell_part::<Compat>(&mut entry, "compat", place, warnings);
    let listed = entry.get_mut("models").and_then(Value::as_array_mut).into_iter().flatten();
    for (index, model) in listed.enumerate() {
        if index == MAX_MODELS {
            return Err(format!("{place}.models is over the limit of {MAX_MODELS} models"));
        }
        if let Some(id) = model.as_str() {
            *model = serde_json::json!({"id": id});
        }
        let place = format!("{place}.models[{index}]");
        if checked_model(model, &place, warnings)?.id.is_empty() {
            return Err(format!("{place}: a model needs an `id`"));
        }
    }
    let overrides = entry.get_mut("modelOverrides").and_then(Value::as_object_mut);
    for (id, model) in overrides.into_iter().flatten() {
        checked_model(model, &format!("{place}.modelOverrides.{id}"), warnings)?;
    }
    mend::<ProviderSpec>(&mut entry, place)?;
    if let Some(compat) = entry.get_mut("compat") {
        mend::<Compat>(compat, &format!("{place}.compat"))?;
    }
    Ok(entry)
}

fn checked_model(
    model: &mut Value,
    place: &str,
    warnings: &mut Vec<String>,
) -> Result<ModelSpec, String> {
    respell(model, fields::<ModelSpec>(), place, warnings);
    respell_part::<Compat>(model, "compat", place, warnings);
    respell_part::<ThinkingSpec>(model, "thinking", place, warnings);
    respell_part::<Cost>(model, "cost", place, warnings);
    if let Some(cost) = model.get_mut("cost") {
        respell_part::<super::spec::LongContextCost>(
            cost,
            "longContext",
            &format!("{place}.cost"),
            warnings,
        );
    }
    mend(model, place)
}

fn respell_part<T: DeserializeOwned>(
    parent: &mut Value,
    key: &str,
    place: &str,
    warnings: &mut Vec<String>,
) {
    if let Some(part) = parent.get_mut(key) {
        respell(part, fields::<T>(), &format!("{place}.{key}"), warnings);
    }
}

/// Takes `baseURL` and `base_url` for `baseUrl`, drops keys without a value, and warns of those that it does not know.
fn respell(value: &mut Value, known: &[&str], place: &str, warnings: &mut Vec<String>) {
    let Value::Object(map) = value else { return };
    for (key, value) in std::mem::take(map) {
        let squashed = key.replace(['_', '-'], "");
        match known.iter().find(|field| field.eq_ignore_ascii_case(&squashed)) {
            _ if value.is_null() => {}
            Some(&field) => drop(map.insert(field.to_owned(), value)),
            None if IGNORED_FIELDS.contains(&key.as_str()) => {}
            None => {
                let next = nearest(&key, known.iter().copied()).map_or_else(
                    || format!("the keys here are `{}`", known.join("`, `")),
                    |field| format!("did you mean `{field}`?"),
                );
                warnings.push(format!("{place}: unknown key `{key}`; {next}"));
            }
        }
    }
}

/// As [`parse`], after rewriting the values that were plainly meant as another type, such as `"8192"`.
fn mend<T: DeserializeOwned>(value: &mut Value, place: &str) -> Result<T, String> {
    let fault = |value: &Value| {
        let error = serde_path_to_error::deserialize::<_, T>(value).err()?;
        let steps = error.path().iter().map(|step| step.to_string().replace(['[', ']'], ""));
        Some(steps.map(|step| format!("/{step}")).collect::<String>())
    };
    while let Some(pointer) = fault(value) {
        let readings = value.pointer(&pointer).map(other_readings).unwrap_or_default();
        let mended = readings.into_iter().find_map(|reading| {
            let mut mended = value.clone();
            *mended.pointer_mut(&pointer)? = reading;
            let is_past =
                |next: String| next != pointer && !next.starts_with(&format!("{pointer}/"));
            fault(&mended).is_none_or(is_past).then_some(mended)
        });
        match mended {
            Some(mended) => *value = mended,
            None => break,
        }
    }
    parse(value, place)
}

/// Reads a value as `T`. An error names the faulty key, below `place`.
pub(super) fn parse<T: DeserializeOwned>(value: &Value, place: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let place = format!("{place}.{}", error.path());
        format!("{}: {}", place.trim_end_matches('.'), in_plain_words(&error.inner().to_string()))
    })
}

/// A struct's keys. Serde hands them to whatever it is asked to read from, which is far cheaper than a schema.
fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Listener<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Listener<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: de::Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only listening"))
        }

        fn deserialize_struct<V: de::Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
            newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields: &[&str] = &[];
    let _ = T::deserialize(Listener(&mut fields));
    fields
}
