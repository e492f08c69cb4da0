//! The `read` tool.

use std::fs::File;

use omp_test_support::json;

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

#[test]
fn a_long_file_comes_in_pages_however_the_numbers_are_written() {
    let text: String = (1..=2500).map(|line| format!("line {line}\n")).collect();
    let omp = scenario([]).with_file("a.txt", text);
    let [first, middle, last, past, bad] = omp.results([
        ("read", json!({"path": "a.txt", "offset": 0, "limit": 0})),
        ("read", json!({"path": "a.txt", "offset": "7", "limit": 2.0})),
        ("read", json!({"path": "a.txt", "offset": 2500, "limit": ""})),
        ("read", json!({"path": "a.txt", "offset": u64::MAX, "limit": u64::MAX})),
        ("read", json!({"path": "a.txt", "offset": "soon"})),
    ]);
    assert!(first.starts_with("line 1\n"));
    assert!(first.ends_with("line 2500\n"));
    assert_eq!(middle, "line 7\nline 8\n[Lines 7-8 of 2500.]\n");
    assert_eq!(last, "line 2500\n[Lines 2500-2500, to the end.]\n");
    assert_says(&past, "is past its end, as it has 2500 lines");
    assert_says(&bad, "`offset` must be of type integer");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "é \x1b[1m\n\nb\n";
    let utf16 =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>();
    let omp = scenario([])
        .with_file("windows", format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .with_file("mac", text.replace('\n', "\r"))
        .with_file("utf16", utf16);
    let results =
        omp.results(["windows", "mac", "utf16"].map(|path| ("read", json!({"path": path}))));
    assert_eq!(results, [text; 3]);
}

#[test]
fn what_is_no_ordinary_text_neither_hangs_nor_floods() {
    let omp = scenario([])
        .with_file("odd/binary", b"\x7fELF\0\x01")
        .with_file("odd/empty", "")
        .with_file("odd/line", format!("{}\nnext\n", "界".repeat(2_000_000)))
        .with_file("odd/long/big", format!("{}\n", "x".repeat(99)).repeat(200_000));
    File::create(omp.path("sparse")).unwrap().set_len(8 << 30).unwrap();
    omp.start(omp.program("mkfifo").arg("odd/fifo")).wait().ok();
    std::os::unix::fs::symlink("loop", omp.path("odd/loop")).unwrap();

    let expected = [
        ("odd", "binary\nempty\nfifo\nline\nlong/\nloop -> loop\n"),
        ("odd/binary", "is a binary file"),
        ("sparse", "is a binary file"),
        ("odd/empty", "[The file is empty.]"),
        (
            "odd/line",
            "界[… 5983617 more bytes in this line; use `grep` or `bash` to see them]\nnext\n",
        ),
        ("odd/long/big", "x\n[Lines 1-409. No room for more: continue with :410-.]"),
        ("odd/fifo", "a pipe, a socket or a device"),
        ("/dev/zero", "a pipe, a socket or a device"),
        ("odd/loop", "symbolic links"),
        ("odd/Emty", "its folder has `empty`"),
        ("odd/\0", "Cannot read"),
        ("artifact://../meta", "There is no `artifact://../meta`"),
    ];
    let results = omp.results(expected.map(|(path, _)| ("read", json!({"path": path}))));
    for (result, (_, wanted)) in results.iter().zip(expected) {
        assert_says(result, wanted);
        assert!(result.len() < 42_000);
    }
}

#[test]
fn one_call_takes_several_files_ranges_and_names() {
    let code = "class A:\n    def f(self):\n        pass\n\n\ndef g():\n    pass\n";
    let omp = scenario([])
        .with_file("a.py", code)
        .with_file("b", "1\n2\n3\n4\n")
        .with_file("c:1", "odd\n");
    let [several, unknown, written] = omp.results([
        ("read", json!({"paths": ["a.py#A.f,g", "b:4-,1-2", "c:1", "absent"]})),
        ("read", json!({"paths": ["a.py#h"]})),
        ("write", json!({"path": "b", "content": ""})),
    ]);
    let expected = "== a.py#A.f,g\n    def f(self):\n        pass\n[Above: lines 2-3 of 7.]\ndef g():\n    pass\n\
        [Above: lines 6-7, to the end.]\n== b:4-,1-2\n1\n2\n[Above: lines 1-2 of 4.]\n4\n[Above: lines 4-4, to the end.]\n\
        == c:1\nodd\n== absent\nCannot read `absent`";
    assert!(several.starts_with(expected), "{several}");
    assert!(
        unknown.starts_with("[Found no definition of `h`.]") && unknown.ends_with("6-7 def g\n")
    );
    assert_says(&written, "nothing was written");
}

#[test]
fn a_long_file_gives_its_outline_and_many_files_share_one_page() {
    let body = "    step()\n".repeat(500);
    let code: String = ["a", "b", "c", "d"].map(|name| format!("def {name}():\n{body}")).concat();
    let omp = scenario([]).with_file("a.py", &code);
    let [outline, whole, many, by_cell] = omp.results([
        ("read", json!({"paths": ["a.py"]})),
        ("read", json!({"paths": ["a.py:1-"]})),
        ("read", json!({"paths": ["a.py:2-", "a.py:3-", "a.py:4-"]})),
        ("eval", json!({"input": "*** Cell py\ntool.read(path='a.py').count('step')"})),
    ]);
    assert!(
        outline.ends_with("]\n1-501 def a\n502-1002 def b\n1003-1503 def c\n1504-2004 def d\n")
    );
    assert!(whole == code);
    assert!(many.ends_with("-.]\n[No room for: a.py:4-.]"));
    assert_says(&by_cell, "2000");
}
