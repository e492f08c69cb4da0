//! The HTML export in headless Chromium, with hostile markup wherever a session holds text.

use std::process::Command;

use omp_test_support::{Scenario, Value, calls, json, thinks};

use crate::{file, scenario, succeed};

/// Debian's, installed if it is missing.
fn chromium() -> &'static str {
    if Command::new("chromium").arg("--version").output().is_err() {
        let install = "apt-get update && apt-get install --yes --no-install-recommends chromium";
        let script = format!("[ $(id -u) = 0 ] || sudo=sudo; $sudo sh -c '{install}'");
        succeed(Command::new("sh").args(["-c", &script]));
    }
    "chromium"
}

fn inspect(omp: &Scenario, page: &str, text: &str) -> Value {
    let mut node = omp.program("node");
    node.arg(file("page/inspect.mjs")).arg(chromium()).arg(omp.path(page)).arg(text);
    serde_json::from_str(&succeed(&mut node)).unwrap()
}

#[test]
fn hostile_markup_stays_text_and_the_page_works() {
    let omp = scenario([]);
    let url = format!("{}/beacon", omp.model.url());
    let hostile = format!(
        "</title></pre></details>\"'><script>window.owned=1</script><img src={url} onerror=window.owned=1>\
         <svg onload=window.owned=1><style>*{{display:none}}</style><iframe src={url}><!--"
    );
    let markdown = format!(
        "{hostile}\n\n[go](javascript:window.owned=1) ![]({url})\n\n```\"><b id=x>\n{hostile}\n```"
    );
    let path = "<img src=x onerror=window.owned=1>";
    omp.model.then([
        thinks(&markdown).says(&markdown).calls("write", json!({"path": path, "content": hostile})),
        calls("read", json!({"path": path, &hostile: hostile})),
        calls(
            "eval",
            json!({"input": format!("*** Cell py:\"{path}\"\nprint('needle', {hostile:?})")}),
        ),
        calls("bash", json!({"command": "printf 'NEE%s' DLE"})),
        thinks("Done.").says("| a |\n|--:|\n| 1 |"),
    ]);
    omp.run(["--yolo", "-p", &hostile]).ok();
    omp.run(["export", "last", "--format", "html", "-o", "page.html"]).ok();

    let seen = inspect(&omp, "page.html", "needle");
    let expected = json!({
        "owned": false, "foreign": [], "complaints": [], "requests": [], "links": [url],
        "found": "1/3", "hiddenMatches": 0, "coloured": true, "themes": 2,
    });
    for (name, value) in expected.as_object().unwrap() {
        let mut got = seen[name].clone();
        got.as_array_mut().into_iter().for_each(Vec::dedup);
        assert_eq!(got, *value, "{name}");
    }
    assert!(seen["text"].as_str().unwrap().matches("<script>window.owned=1</script>").count() >= 8);

    // Even markup that got past the escaping could neither run nor fetch.
    omp.write(
        "breached.html",
        omp.read("page.html").replace("<main>", &format!("<main>{hostile}--></iframe>")),
    );
    let breached = inspect(&omp, "breached.html", "needle");
    assert!(breached["owned"] == false && breached["complaints"] != json!([]), "{breached}");
    assert!(omp.model.other_requests().iter().all(|request| !request.path.contains("beacon")));
}
