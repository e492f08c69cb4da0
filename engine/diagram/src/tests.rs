use super::*;

const WIDE: Options = Options { ascii: false, columns: 1000 };

fn drawn(source: &str) -> String {
    draw(source, WIDE).unwrap().join("\n")
}

#[test]
fn a_loop_keeps_each_label_on_its_own_edge() {
    let source =
        "flowchart TD\nA([Start]) --> B{Passes?}\nB -->|yes| C[出荷]\nB -- no --> D[Fix]\nD -.-> B";
    insta::assert_snapshot!("loop", drawn(source));
    let saved_on_windows = format!("\u{feff}\n%% a comment\n{source}\n\n").replace('\n', "\r\n");
    assert_eq!(drawn(&saved_on_windows), drawn(source));
}

#[test]
fn states_run_sideways_where_there_is_room() {
    let source = "stateDiagram-v2\ndirection LR\n[*] --> Idle\nIdle --> Busy: prompt\nBusy --> Busy: step\n\
                  Busy --> Idle: done";
    let narrow = draw(source, Options { ascii: true, columns: 40 }).unwrap().join("\n");
    assert!(narrow.is_ascii());
    insta::assert_snapshot!("states", format!("{}\n\n{narrow}", drawn(source)));
}

#[test]
fn a_sequence_has_its_messages_notes_and_blocks() {
    let source = "sequenceDiagram\nautonumber\nactor U as 利用者\nU->>+API: GET /a\nalt cached\nAPI-->>U: 304\n\
                  else\nAPI->>API: think\nU-xDB: never\nend\nNote over API,DB: warm\nNote left of U: hm";
    insta::assert_snapshot!("sequence", drawn(source));
}

#[test]
fn source_that_is_not_wholly_understood_is_not_drawn() {
    for source in [
        "",
        "pie\n\"a\": 1",
        "graph TD",
        "graph XY\nA --> B",
        "graph TD\nA -> B",
        "graph TD\nA -->",
        "graph TD\nA[open --> B[shut]",
        "graph TD\nA -->|yes B",
        "graph TD\nA -- B",
        "graph TD\nthis is prose",
        "graph TD\nsubgraph one\nA\nend",
        "stateDiagram\nstate A {\nB\n}",
        "sequenceDiagram\nA->>B",
        "sequenceDiagram\nA->>B: x; B->>A: y",
        "sequenceDiagram\nloop\nA->>B: x",
        "sequenceDiagram\nA->>B: x\nend",
    ] {
        assert!(draw(source, WIDE).is_err(), "{source:?}");
    }
    let narrow = draw("graph TD\nA[long label]", Options { columns: 9, ..WIDE });
    assert_eq!(narrow, Err(DiagramError::TooWide { needed: 14, columns: 9 }));
}

/// Follows each arrow back from its head as a reader would: its source, its label and its target.
fn read_back(rows: &[String]) -> Vec<(char, Option<char>, char)> {
    let grid: Vec<Vec<char>> = rows.iter().map(|row| row.chars().collect()).collect();
    let at = |(x, y): (i32, i32)| {
        *grid.get(y as usize).and_then(|row| row.get(x as usize)).unwrap_or(&' ')
    };
    let cells = || (0..).zip(&grid).flat_map(|(y, row)| (0..row.len() as i32).map(move |x| (x, y)));
    let boxes: Vec<_> = cells()
        .filter(|&corner| at(corner) == '╔')
        .map(|(left, top)| {
            let right = (left..).find(|&x| at((x, top)) == '╗').unwrap();
            let bottom = (top..).find(|&y| at((left, y)) == '╚').unwrap();
            let mut inside = (left..right).flat_map(|x| (top..bottom).map(move |y| at((x, y))));
            (left..=right, top..=bottom, inside.find(char::is_ascii_uppercase).unwrap())
        })
        .collect();
    let name =
        |(x, y)| boxes.iter().find(|it| it.0.contains(&x) && it.1.contains(&y)).map(|it| it.2);
    let follow = |(mut x, mut y)| {
        let (mut dx, mut dy) = [(-1, 0), (1, 0), (0, -1), (0, 1)]["►◄▼▲".find(at((x, y)))? / 3];
        let (target, mut label) = (name((x - dx, y - dy)).unwrap(), None);
        while name((x, y)).is_none() {
            x += dx;
            y += dy;
            assert!(x >= 0 && y >= 0 && x < 1000 && y < 1000, "an edge leads nowhere");
            match at((x, y)) {
                '╭' | '╯' => (dx, dy) = (-dy, -dx),
                '╮' | '╰' => (dx, dy) = (dy, dx),
                letter @ 'a'..='z' => assert_eq!(label.replace(letter), None),
                _ => {}
            }
        }
        Some((name((x, y))?, label, target))
    };
    cells().filter_map(follow).collect()
}

#[test]
fn any_flowchart_reads_back_as_its_source() {
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..200 {
        let mut edges: Vec<_> = ('a'..random.char('c'..='m'))
            .map(|label| {
                (random.char('A'..='F'), random.bool().then_some(label), random.char('A'..='F'))
            })
            .filter(|(from, _, to)| from != to)
            .collect();
        let mut source = format!("graph {}\nZ{{Z}}\n", ["TD", "LR", "BT", "RL"][round % 4]);
        for (from, label, to) in &edges {
            let label = label.map(|label| format!("|{label}|")).unwrap_or_default();
            source += &format!("{from}{{{from}}} -->{label} {to}{{{to}}}\n");
        }
        let rows = draw(&source, WIDE).unwrap_or_else(|error| panic!("{error}\n{source}"));
        let mut found = read_back(&rows);
        found.sort();
        edges.sort();
        assert_eq!(found, edges, "{source}\n{}", rows.join("\n"));
    }
}

#[test]
fn a_long_label_on_a_hundred_edges_is_refused_before_it_is_drawn() {
    let names = |letter| (0..10).map(|it| format!("{letter}{it}")).collect::<Vec<_>>().join(" & ");
    let source = format!("graph TD\n{} -->|{}| {}", names('a'), "x".repeat(7_800), names('b'));
    assert!(matches!(draw(&source, WIDE), Err(DiagramError::TooWide { needed: 780_000.., .. })));
}

#[test]
fn fuzzed_source_gives_a_picture_that_fits_or_none() {
    let samples = [
        "flowchart TD\nA([Start]) --> B{Passes?}\nB -->|yes| C[出荷]\nB -- no --> D[\"Fix<br>it\"]\nD -.-> B\nD ==> D",
        "graph LR\nA & B <--> C & D((d)) --x E[/e/]:::c\nE -. a #quot;b .-> A; style A fill:#fff\nC --o F{{f}} --- A",
        "stateDiagram-v2\ndirection RL\nstate \"Long\" as A\nstate C <<choice>>\n[*] --> A\nA --> C: go\nC --> C\nC --> [*]\nA: more",
        "sequenceDiagram\nautonumber\nactor U as 利用者\nU->>+API: GET /a\nalt cached\nAPI-->>U: 304\nelse\nloop\n\
         API->>API: think\nend\nU-xDB: never\nend\nNote over API,DB: warm\nNote left of U: hm<br>so",
    ];
    omp_test_support::fuzz::fuzz(1_500, &samples, |case| {
        let options = Options { ascii: case.random.bool(), columns: case.random.usize(20..200) };
        let source = case.text();
        let picture = draw(&source, options);
        let on_windows = source.replace('\n', "\r\n");
        assert!(on_windows.len() > MAX_SOURCE_BYTES || draw(&on_windows, options) == picture);
        for row in picture.unwrap_or_default() {
            assert!(!row.contains(char::is_control), "{row:?}");
            // A joiner or a variation selector can change the width of its neighbour.
            let has_marks = row.chars().any(|letter| width(&letter.to_string()) == 0);
            assert!(has_marks || width(&row) as usize <= options.columns, "{row:?}");
        }
    });
}
