//! The `read` tool, and what all the tools have in common.

use std::fs::File;

use omp_test_support::{json, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

#[test]
fn the_six_tools_take_little_of_a_request_and_keep_their_old_names() {
    let omp = scenario([says("hi"), says("hi")]);
    omp.prompt("hello");
    let request = omp.last_request();
    let size = |name| request.tool(name).unwrap().to_string().len();
    let bytes: usize = ["read", "write", "edit", "bash", "grep", "glob"].map(size).iter().sum();
    assert!(bytes < 3500, "{bytes}");

    omp.run(["--tools", "search,find", "-p", "hello"]).ok();
    assert_eq!(omp.last_request().tool_names(), ["grep", "glob"]);
}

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
    assert!(first.ends_with("line 2000\n[Lines 1-2000 of 2500. Continue with offset 2001.]"));
    assert_eq!(middle, "line 7\nline 8\n[Lines 7-8 of 2500. Continue with offset 9.]");
    assert_eq!(last, "line 2500\n[Lines 2500-2500, to the end.]");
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
        ("odd/long/big", "x\n[Lines 1-409. Continue with offset 410.]"),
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
