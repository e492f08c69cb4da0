use std::collections::BTreeMap;
use std::path::Path;

use omp_engine::ErrorKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::*;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
enum Door {
    /// Documented variants have another schema than bare ones.
    Shut,
    Ajar,
    Open,
}

const FRONT: Setting<Door> = Setting::new("house.front", || Door::Open, "")
    .project_may_tighten(Ord::min)
    .when_invalid(|_| json!("shut"));
const ROOMS: Setting<BTreeMap<String, Door>> = Setting::new("house.rooms", BTreeMap::new, "")
    .project_may_tighten(shut_more)
    .when_invalid(|_| json!("shut"));
const FLOORS: Setting<u32> = Setting::new("house.floors", || 1, "").project_may_set();
const OWNER: Setting<Option<String>> = Setting::new("owner", || None, "");
const GUESTS: Setting<Vec<String>> = Setting::new("party.guests", Vec::new, "");
const LIT: Setting<bool> = Setting::new("lit", || false, "");
const HOUSE: Registry =
    Registry(&[Area::new("House", &[&FRONT, &ROOMS, &FLOORS, &OWNER, &GUESTS, &LIT]).migrating(
        |layer| {
            if let Some(floors) = layer.remove("house.storeys") {
                layer.set(FLOORS.key, floors);
            }
        },
    )]);

fn shut_more(
    mut user: BTreeMap<String, Door>,
    project: BTreeMap<String, Door>,
) -> BTreeMap<String, Door> {
    user.extend(project.into_iter().filter(|(_, door)| *door == Door::Shut));
    user
}

fn layer(source: Source, text: &str) -> Layer {
    Layer::new(HOUSE, source, yaml::keys_of(Path::new("file"), text).unwrap())
}

fn user(yaml: &str) -> Layer {
    layer(Source::User("user.yml".into()), yaml)
}

fn project(yaml: &str) -> Layer {
    layer(Source::Project("project.yml".into()), yaml)
}

fn resolved(layers: &[Layer]) -> Settings {
    Settings::resolve(HOUSE, layers, false).unwrap()
}

#[test]
fn every_spelling_of_a_key_and_its_value_means_the_same() {
    for yaml in [
        "house:\n  floors: 3",
        "house.floors: 3",
        "House:\r\n\r\n  FLOORS: '3'\r\n",
        r#"{"house": {"floors": 3}}"#,
        "house: {storeys: 3}",
    ] {
        let settings = resolved(&[user(yaml)]);
        assert_eq!((settings.get(&FLOORS), settings.warnings()), (3, &[][..]), "{yaml}");
    }
    let settings = resolved(&[user("lit: on\nowner: 007x\nparty.guests: a, b\nhouse.front: AJAR")]);
    assert!(settings.get(&LIT));
    assert_eq!(settings.get(&GUESTS), ["a", "b"]);
    assert_eq!(settings.get(&FRONT), Door::Ajar);
}

#[test]
fn maps_merge_by_entry_and_lists_are_replaced() {
    let settings = resolved(&[
        user("house: {rooms: {hall: open, v1.2: open}}\nparty.guests: [a]"),
        layer(Source::Flag, "house.rooms.hall: ajar\nparty.guests: [b]"),
    ]);
    assert_eq!(settings.value(&ROOMS), json!({"hall": "ajar", "v1.2": "open"}));
    assert_eq!(settings.get(&GUESTS), ["b"]);
    assert_eq!(settings.source("house.rooms.hall"), Some(&Source::Flag));
}

#[test]
fn a_bad_value_is_ignored_or_taken_strictly_and_always_named() {
    let settings = resolved(&[
        user("house.floors: 2"),
        user("house: {floors: -1, front: opn, rooms: {hall: 3, den: open}, flors: 9}"),
    ]);
    assert_eq!((settings.get(&FLOORS), settings.get(&FRONT)), (2, Door::Shut));
    assert_eq!(settings.value(&ROOMS), json!({"hall": "shut", "den": "open"}));
    let warnings = settings.warnings();
    assert_eq!(
        warnings[0],
        "user.yml: bad value for `house.floors`: expected a whole number, 0 or more; it is ignored"
    );
    assert_eq!(
        warnings[1],
        "user.yml: bad value for `house.front`: expected one of `shut`, `ajar`, `open`; taking \"opn\" as \"shut\""
    );
    assert_eq!(
        warnings[3],
        "user.yml: unknown setting `house.flors`; did you mean `house.floors`?"
    );
}

#[test]
fn a_bad_flag_or_a_guard_that_cannot_be_read_stops_the_run() {
    let kind = |layer| Settings::resolve(HOUSE, &[layer], false).unwrap_err().kind;
    assert_eq!(kind(layer(Source::Flag, "house.front: opn")), ErrorKind::Usage);
    for yaml in [
        "house.rooms: [hall]",
        "house.fornt: shut",
        "front: shut",
        "house.room.den: shut",
        "house:\n  front:shut",
    ] {
        assert_eq!(kind(user(yaml)), ErrorKind::Failed, "{yaml}");
    }
}

#[test]
fn inherited_keys_that_omp_lacks_pass_in_silence() {
    let settings = resolved(&[layer(Source::Inherited("old.yml".into()), "a: {b: 1}\nlit: true")]);
    assert!(settings.get(&LIT) && settings.warnings().is_empty());
}

#[test]
fn an_untrusted_project_changes_only_what_each_setting_allows() {
    let layers = [
        user("house: {front: ajar, rooms: {safe: shut}}"),
        project("owner: me\nhouse: {front: open, floors: 5, rooms: {safe: open, den: shut}}"),
    ];
    let untrusted = resolved(&layers);
    assert_eq!((untrusted.get(&OWNER), untrusted.get(&FRONT)), (None, Door::Ajar));
    assert_eq!(untrusted.get(&FLOORS), 5);
    assert_eq!(untrusted.value(&ROOMS), json!({"safe": "shut", "den": "shut"}));
    assert!(untrusted.warnings()[0].contains("`house.front`, `house.rooms.safe`, `owner`"));

    let trusted = Settings::resolve(HOUSE, &layers, true).unwrap();
    assert_eq!((trusted.get(&OWNER), trusted.get(&FRONT)), (Some("me".into()), Door::Open));
    assert_eq!(trusted.guarded(), untrusted.guarded());
    assert!(trusted.warnings().is_empty());
}

#[test]
fn a_project_that_only_tightens_needs_no_trust() {
    let settings = resolved(&[project("house: {front: shut, floors: 2}")]);
    assert_eq!(settings.get(&FRONT), Door::Shut);
    assert!(settings.guarded().is_empty() && settings.warnings().is_empty());
}

#[test]
fn choices_come_from_the_type() {
    for setting in [&FRONT as &dyn Definition, &ROOMS] {
        let mut options = setting.options();
        options.sort();
        assert_eq!(options, ["ajar", "open", "shut"]);
    }
    assert_eq!(LIT.options(), ["true", "false"]);
    assert!(OWNER.options().is_empty());
}

#[track_caller]
fn check_edit(before: &str, key: &str, value: Option<Value>, after: &str) {
    let key = HOUSE.require(key).unwrap();
    assert_eq!(edit::edited(Path::new("file"), before, &key, value.as_ref()).unwrap(), after);
}

#[test]
fn setting_a_key_changes_nothing_else() {
    let set = |before, after| check_edit(before, "house.floors", Some(json!(3)), after);
    set("", "house:\n  floors: 3\n");
    set("# mine", "# mine\nhouse:\n  floors: 3\n");
    set("# top\nhouse:\n  floors: 1 # why\n# end\n", "# top\nhouse:\n  floors: 3 # why\n# end\n");
    set("house.floors: 1\nlit: true\n", "house.floors: 3\nlit: true\n");
    set(
        "house:\n    front: open\nlit: true\n",
        "house:\n    front: open\n    floors: 3\nlit: true\n",
    );
    set("lit: true", "lit: true\nhouse:\n  floors: 3\n");
    set("house:\nlit: true\n", "house:\n  floors: 3\nlit: true\n");
    set("house.floors: 1\nHouse:\n  floors: 2\n", "house.floors: 3\n");
    set("{\"lit\": true}\n", "{\"lit\": true, \"house\": {\"floors\":3}}\n");
    check_edit(
        "house:\n  floors: 1\n",
        "house.rooms.v1.2",
        Some(json!("shut")),
        "house:\n  floors: 1\n  rooms:\n    v1.2: shut\n",
    );
    check_edit(
        "party:\n  guests:\n    - a\nlit: true\n",
        "party.guests",
        Some(json!(["b c"])),
        "party:\n  guests: [\"b c\"]\nlit: true\n",
    );
    check_edit("owner: a\n", "owner", Some(json!("true")), "owner: \"true\"\n");
    check_edit("owner: a\n", "owner", Some(json!("x: #y\nz")), "owner: \"x: #y\\nz\"\n");
}

#[test]
fn resetting_a_key_keeps_the_comments_around_it() {
    let reset = |before, after| check_edit(before, "house.floors", None, after);
    reset("# top\nhouse:\n  floors: 2\n# next\nlit: true\n", "# top\n# next\nlit: true\n");
    reset("house:\n  floors: 2\n  # door\n  front: open\n", "house:\n  # door\n  front: open\n");
    reset("# nothing\n", "# nothing\n");
    reset("house:\n  floors: 2\n", "");
    reset("# top\nhouse:\n  floors: 2\n# end\n", "# top\n# end\n");
}

#[test]
fn an_edit_that_would_reach_further_is_refused() {
    let key = HOUSE.require("house.floors").unwrap();
    let shared = "house: &both\n  floors: 1\nshed: *both\n";
    assert!(edit::edited(Path::new("file"), shared, &key, Some(&json!(3))).is_err());
}
