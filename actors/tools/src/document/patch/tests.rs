use omp_engine::Api;

use super::*;
use crate::document::Document;

fn patched(file: impl AsRef<[u8]>, hunks: &str) -> Result<Vec<u8>, String> {
    let patch = format!("*** Begin Patch\n*** Update File: a\n{hunks}\n*** End Patch");
    let files = parse(&patch).map_err(|error| error.to_string())?;
    let Action::Update { hunks, .. } = &files[0].action else { panic!("{files:?}") };
    let document = Document::parse(file.as_ref()).unwrap();
    Ok(document.save(apply(&document, hunks).map_err(|error| error.to_string())?))
}

const TWINS: &str = "class A:\n  def f():\n    pass\nclass B:\n  def f():\n    pass\n";

#[test]
fn a_hunk_lands_in_its_place_and_all_else_stays() {
    let second = "class A:\n  def f():\n    pass\nclass B:\n  def f():\n    go\n";
    for (file, hunks, expected) in [
        ("a\nb\nc\n", "@@\n a\n-b\n+B\n c", "a\nB\nc\n"),
        ("foo\r\nbar\r\n", "-foo\n+FOO", "FOO\r\nbar\r\n"),
        ("\u{feff}foo\nbar", "-foo\n+FOO", "\u{feff}FOO\nbar"),
        ("a\r\nb\nc\r\n", "-b\n+B", "a\r\nB\nc\r\n"),
        ("a\nb", " b\n+c", "a\nb\nc"),
        ("a  \nb\n", " a\n-b\n+界", "a  \n界\n"),
        ("e\u{301}\no\u{308} 1\n", " é\n-ö 1\n+ö 2", "e\u{301}\no\u{308} 2\n"),
        ("a\n\nb\n", " a\n\n-b", "a\n\n"),
        ("x\ny\nx\n", "-x\n+z\n*** End of File", "x\ny\nz\n"),
        ("a\nb\n", "+c", "a\nb\nc\n"),
        ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        ("", "+a", "a\n"),
        ("a\nb\n", "@@ -2 +2 @@\n-b\n+B\n@@\n-a\n+A", "A\nB\n"),
        ("a\nb\nc\n", "-a\n b\n@@\n b\n-c", "b\n"),
        (TWINS, "@@ class B\n@@ def f():\n-    pass\n+    go", second),
        (TWINS, "@@ class B:\n class B:\n   def f():\n-    pass\n+    go", second),
        (TWINS, " class B:\n@@\n-    pass\n+    go", second),
    ] {
        assert_eq!(patched(file, hunks), Ok(expected.into()), "{hunks:?}");
    }
    assert_eq!(patched(b"caf\xE9\na\n", "-a\n+b"), Ok(b"caf\xE9\nb\n".into()));
}

#[test]
fn a_hunk_without_one_plain_place_is_refused() {
    for (file, hunks, expected) in [
        (TWINS, "-    pass\n+    go", "fits at lines 3, 6"),
        (TWINS, "@@ def f():\n-    pass\n+    go", "fits at lines 3, 6"),
        (TWINS, "@@ class C:\n-    pass", "no line `class C:`"),
        (TWINS, "@@ class B:\n-class A:", "below the `@@` line"),
        ("一二三\n四五六\n", "-一二四\n+x", "Lines 1-2 are now:\n一二三"),
        ("  a\n", "-a\n+b", "not in the file"),
        ("a\nb\n", "-a\n*** End of File", "at its end"),
        ("a\nb\n", "-a\n@@\n-a", "Hunk 2 removes"),
        ("a\n", " a", "no `+` or `-` line"),
        ("a\n", "界\n+b", "Line 3 of the patch must start with a space"),
    ] {
        let error = patched(file, hunks).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(patched(b"caf\xE9\na\n", "-a\n+é").unwrap_err().contains("not UTF-8"));
}

#[test]
fn a_patch_reads_the_same_however_it_is_wrapped() {
    let patch = "*** Begin Patch\n*** Add File: a b\n+x\n\n+y\n\n*** Delete File: c\n\
                 *** Update File: d\n*** Move to: e\n*** End Patch\n";
    let expected = [
        ("a b", Action::Add { content: "x\n\ny\n".into() }),
        ("c", Action::Delete),
        ("d", Action::Update { move_to: Some("e".into()), hunks: vec![] }),
    ]
    .map(|(path, action)| FilePatch { path: path.into(), action });
    let fenced = format!("\n```patch\n{patch}```\n");
    for text in [patch, &patch.replace('\n', "\r\n"), &format!("\u{feff}{patch}"), &fenced] {
        assert_eq!(parse(text).unwrap(), expected);
    }
    for (end, _) in patch.trim_end().char_indices() {
        assert!(parse(&patch[..end]).is_err(), "a patch that was cut at {end} is taken");
    }
    assert!(parse(&patch.repeat(2)).is_err());
    assert_eq!(parse("*** Begin Patch\n*** End Patch"), Err(SyntaxError::Empty));
}

#[test]
fn only_openais_hosted_models_patch_natively() {
    let is_native = |id| is_native_to(&Model::new("any", id, Api::OpenAiCompletions));
    assert!(["gpt-5.2", "openai/gpt-4.1", "o3", "codex-mini-latest"].into_iter().all(is_native));
    assert!(!["gpt-oss-20b", "claude-opus-4", "olmo-3"].into_iter().any(is_native));
}

#[test]
fn a_fuzzed_patch_changes_just_the_lines_that_it_marks() {
    let samples = [
        "@@ class B\n@@ def f():\n-    pass\n+    go\n*** End of File",
        "*** Move to: b\n@@ -1 +1 @@\n class A:\n+  x = 1\n   def f():\n@@\n-class B:\n+class 界:",
        "+last\n\n*** Add File: c\n+x\n*** Delete File: d",
    ]
    .map(|rest| format!("*** Begin Patch\n*** Update File: a\n{rest}\n*** End Patch\n"));
    let document = Document::parse(TWINS.as_bytes()).unwrap();
    omp_test_support::fuzz::fuzz(3_000, &samples, |case| {
        let patch = case.text().replace('\r', "");
        assert_eq!(parse(&patch.replace('\n', "\r\n")), parse(&patch));
        let Ok(files) = parse(&patch) else { return };
        assert!(
            files.iter().map(|file| &*file.path).eq(omp_engine::patch::paths(&patch)),
            "the gate is told of other files"
        );
        for file in files {
            let Action::Update { hunks, .. } = file.action else { continue };
            let Ok(changed) = apply(&document, &hunks) else { continue };
            let marked = |wanted| {
                hunks
                    .iter()
                    .flat_map(|hunk| &hunk.lines)
                    .filter(move |(mark, _)| *mark == wanted)
                    .map(|(_, line)| &**line)
            };
            let sorted = |lines: &mut dyn Iterator<Item = &str>| {
                let mut lines: Vec<_> =
                    lines.map(|line| line.trim_ascii_end().to_owned()).collect();
                lines.sort();
                lines
            };
            assert_eq!(
                sorted(&mut str::from_utf8(&changed).unwrap().lines().chain(marked(Mark::Removed))),
                sorted(&mut TWINS.lines().chain(marked(Mark::Added)))
            );
        }
    });
}

#[test]
fn the_diff_to_a_fuzzed_file_gives_that_file_or_is_refused() {
    omp_test_support::fuzz::fuzz(1_000, &[TWINS], |case| {
        let wanted = case.text().replace('\r', "");
        let (old, new): (Vec<_>, Vec<_>) = (TWINS.lines().collect(), wanted.lines().collect());
        let before = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
        let ends = old[before..].iter().rev().zip(new[before..].iter().rev());
        let after = old.len() - ends.take_while(|(old, new)| old == new).count();
        let context = case.random.usize(1..4);
        let stretches = [
            (' ', &old[before.saturating_sub(context)..before]),
            ('-', &old[before..after]),
            ('+', &new[before..new.len() + after - old.len()]),
            (' ', &old[after..old.len().min(after + context)]),
        ];
        let lines = stretches
            .iter()
            .flat_map(|(mark, lines)| lines.iter().map(move |line| format!("{mark}{line}\n")));
        match patched(TWINS, &lines.collect::<String>()) {
            Ok(result) => {
                assert_eq!(String::from_utf8(result).unwrap().lines().collect::<Vec<_>>(), new)
            }
            Err(error) => assert!(error.contains("fits at lines") || old == new, "{error}"),
        }
    });
}
