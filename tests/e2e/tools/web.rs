//! The `fetch` and `web_search` tools, against servers that the tests start.

use std::sync::{Arc, Mutex};

use omp_test_support::http::{HttpRequest, HttpServer};
use omp_test_support::{Value, calls, json, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

type Requests = Arc<Mutex<Vec<HttpRequest>>>;

const HTML: (&str, &str) = ("content-type", "text/html");
const PAGE: &[u8] =
    b"<meta charset=latin1><script>track()</script><h1>Caf\xE9</h1><ul><li><a href=/b>B</a></ul>";

fn site() -> (HttpServer, Requests) {
    let requests = Requests::default();
    let seen = requests.clone();
    let server = HttpServer::start(move |request, connection| {
        seen.lock().unwrap().push(request.clone());
        match request.path.split_once('?').unwrap_or((&request.path, "")) {
            ("/page", _) => connection.send(200, &[HTML], PAGE),
            ("/deep", _) => connection.send(200, &[HTML], "<span>".repeat(20_000).as_bytes()),
            ("/nested", _) => {
                connection.send(200, &[HTML], ("<div>".repeat(90) + "inside").as_bytes())
            }
            ("/to", target) => connection.send(302, &[("location", target)], b""),
            ("/loop", _) => connection.send(302, &[("location", "/loop")], b""),
            ("/long", _) => {
                connection.send(200, &[], ("line\n".repeat(8_000) + "last\n").as_bytes())
            }
            ("/binary", _) => connection.send(200, &[("content-type", "image/png")], b"\x89PNG\0"),
            ("/silent", _) => connection.start_chunks(200, &[]),
            ("/endless", _) => {
                connection.start_chunks(200, &[])?;
                loop {
                    connection.send_chunk(&[b'a'; 1 << 16])?;
                }
            }
            ("/search", _) => {
                let hit =
                    json!({"title": "Vec<T>", "url": "https://a.example/", "content": "A list."});
                connection.send_json(200, &json!({"results": [hit, hit]}))
            }
            ("/res/v1/web/search", query) if query.contains("refused") => {
                connection.send(429, &[], b"")
            }
            ("/res/v1/web/search", query) if query.contains("nothing") => {
                connection.send_json(200, &json!({"type": "search"}))
            }
            ("/res/v1/web/search", _) => {
                let hit = json!({"title": "Sled", "url": "https://b.example/", "description": "It&#x27;s <strong>fast</strong>"});
                connection.send_json(200, &json!({"type": "search", "web": {"results": [hit]}}))
            }
            _ => connection.send(404, &[HTML], b"<p>No such page</p>"),
        }
    });
    (server, requests)
}

fn fetch(site: &HttpServer, path: &str) -> (&'static str, Value) {
    ("fetch", json!({"url": site.url() + path}))
}

#[test]
fn a_page_comes_as_markdown_and_a_long_one_in_pages_of_one_download() {
    let ((site, requests), omp) = (site(), scenario([]));
    let [page, nested] = omp.results([fetch(&site, "/to?/page"), fetch(&site, "/nested")]);
    assert_eq!(page, format!("[Redirected to {}/page]\n# Café\n\n- [B](/b)", site.url()));
    assert_eq!(nested, "inside");

    let long = |page| calls("fetch", json!({"url": site.url() + "/long", "page": page}));
    omp.model.then([long(1), long(2), long(3), says("done")]);
    omp.prompt("read on");
    let results = omp.last_request().tool_results();
    assert!(results[0].ends_with("line\n[Page 1 of 2. Go on with `page`: 2.]"));
    assert!(results[1].ends_with("last\n[Page 2 of 2.]"));
    assert_eq!(
        (results.concat().matches("line\n").count(), &*results[2]),
        (8_000, "The last page is 2.")
    );
    assert_eq!(
        requests.lock().unwrap().iter().filter(|request| request.path == "/long").count(),
        1
    );
}

#[test]
fn each_way_for_a_fetch_to_fail_is_named() {
    let (site, _) = site();
    let faults = [
        ("/none", "404 Not Found.\nNo such page"),
        ("/loop", "more than 10 times"),
        ("/to?ftp://127.0.0.1/", "other than a web address"),
        ("/binary", "(image/png) is not text"),
        ("/endless", "over the limit of 10 MiB"),
        ("/deep", "Cannot convert the page"),
    ];
    let results = scenario([]).results(faults.map(|(path, _)| fetch(&site, path)));
    results.iter().zip(faults).for_each(|(result, (_, wanted))| assert_says(result, wanted));
    let [silent] = scenario([]).with_config("fetch.timeout: 1").results([fetch(&site, "/silent")]);
    assert_eq!(silent, "No whole answer came within 1 s.");
}

#[test]
fn a_private_address_is_reached_only_by_a_call_that_names_it_and_has_the_right() {
    let ((site, _), (other, requests)) = (site(), site());
    let [result] = scenario([]).results([fetch(&site, &format!("/to?{}/page", other.url()))]);
    assert_says(&result, &format!("{}/page is at a private address", other.url()));
    let (tool, arguments) = fetch(&other, "/page");
    scenario([calls(tool, arguments), says("ok")])
        .run(["--approval-mode", "write", "-p", "go"])
        .exits(3);
    assert!(requests.lock().unwrap().is_empty());
}

#[test]
fn search_is_offered_once_a_service_is_set_up_and_speaks_its_api() {
    let ((site, requests), omp) = (site(), scenario([says("hi")]));
    omp.prompt("hi");
    assert!(!omp.last_request().offers("web_search"));
    let search = |query| ("web_search", json!({"query": query, "recency": "week", "limit": 1}));
    let last = || requests.lock().unwrap().pop().unwrap();

    let key = "brave-key-0123456789";
    let omp = omp
        .with_variable("BRAVE_API_KEY", key)
        .with_config(&format!("brave.endpoint: {}", site.url()));
    assert_eq!(omp.results([search("a & b")]), ["1. Sled\nhttps://b.example/\nIt's **fast**"]);
    let request = last();
    assert_eq!(request.path, "/res/v1/web/search?q=a+%26+b&count=1&freshness=pw");
    assert_eq!(request.header("x-subscription-token"), Some(key));
    let [nothing, refused] = omp.results([search("nothing"), search("refused")]);
    assert_eq!(nothing, "No results.");
    assert_says(&refused, "Brave answered 429");

    let omp = omp.with_variable("SEARXNG_ENDPOINT", site.url() + "/");
    assert_eq!(omp.results([search("vec")]), ["1. Vec<T>\nhttps://a.example/\nA list."]);
    let request = last();
    assert_eq!(request.path, "/search?q=vec&format=json&time_range=week");
    assert_eq!(request.header("x-subscription-token"), None);

    omp.model.then([calls("web_search", json!({"query": "private"})), says("done")]);
    omp.run(["--approval-mode", "always-ask", "-p", "go"]).exits(3);
    assert_says(&omp.last_request().tool_results()[0], "sent to the search service");
    assert!(requests.lock().unwrap().iter().all(|it| !it.path.contains("private")));
}
