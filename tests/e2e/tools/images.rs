//! No image breaks a session.

use std::io::Cursor;

use image::{DynamicImage, ImageFormat};
use omp_test_support::{Protocol, Request, Said, calls, json, refuses, says};

use crate::helpers::calls::{Calling, assert_says};
use crate::scenario;

pub fn picture(width: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    DynamicImage::new_rgb8(width, 18).write_to(Cursor::new(&mut bytes), format).unwrap();
    bytes
}

fn png(width: u32) -> Vec<u8> {
    picture(width, ImageFormat::Png)
}

/// Wherever the protocol puts them.
fn images(request: &Request) -> usize {
    request.raw().matches("image/png").count()
}

#[test]
fn an_attached_or_read_image_reaches_the_model_on_every_protocol() {
    for protocol in Protocol::ALL {
        let omp = scenario([calls("read", json!({"path": "wide.dat"})), says("black")])
            .speaking(protocol)
            .with_file("a.jpg", picture(20, ImageFormat::Gif))
            .with_file("wide.dat", png(9000));
        omp.run(["-p", "@a.jpg", "what is it?"]).ok();
        assert!(omp.requests()[0].history().contains(&Said::Image("image/png".into())));
        assert_says(&omp.requests()[0].user_messages().concat(), "a.jpg");
        assert_eq!(images(&omp.last_request()), 2);
        assert_says(&omp.last_request().tool_results()[0], "9000x18, shown at 2000x4");
    }
}

#[test]
fn a_ten_megabyte_image_is_made_small_and_a_truncated_one_is_refused() {
    let omp = scenario([])
        .with_file("heavy.png", [png(20), vec![0; 10_000_000]].concat())
        .with_file("cut.png", &png(500)[..60]);
    let [heavy, cut] =
        omp.results(["heavy.png", "cut.png"].map(|it| ("read", json!({"path": it}))));
    assert_says(&heavy, "20x18");
    assert_says(&cut, "the image is damaged");
    assert!(images(&omp.last_request()) == 1 && omp.last_request().raw().len() < 100_000);
    assert_says(&omp.run(["-p", "@cut.png", "hi"]).exits(1).stderr, "cannot attach `cut.png`");
}

#[test]
fn a_model_without_vision_gets_a_note_and_the_user_a_warning() {
    let omp = scenario([says("one"), says("two"), says("three")]).with_file("a.png", png(20));
    omp.run(["-p", "@a.png"]).ok();
    let omp = omp.with_models(json!({"input": ["text"]}));
    assert_says(&omp.run(["-c", "-p", "@a.png"]).ok().stderr, "cannot see images");
    assert_eq!(images(&omp.last_request()), 0);
    let omp = omp.with_models(json!({}));
    omp.prompt_again("and now?");
    assert_eq!(images(&omp.last_request()), 2);
}

#[test]
fn a_refusal_over_images_drops_the_old_ones_first_and_summarises_nothing() {
    for (status, message, most) in [
        (413, "request_too_large", 1),
        (400, "Too many images provided", 1),
        (500, "image input is not supported", 0),
    ] {
        let omp = scenario([says("one"), calls("read", json!({"path": "a.png"})), says("two")])
            .with_file("a.png", png(20));
        omp.run(["-p", "@a.png", "first"]).ok();
        omp.model.respond_with(move |request| {
            (images(request) > most).then(|| refuses(status, message))
        });
        assert_eq!(omp.prompt_again("second"), "two\n");

        let request = omp.last_request();
        assert_eq!(images(&request), most);
        assert_says(&request.user_messages()[0], "first\n[An image was taken out");
        assert!(omp.events_of("compaction_started").is_empty());
        omp.run(["replay", "last", "--verify"]).ok();
    }
}

#[test]
fn more_images_than_any_provider_takes_are_never_sent() {
    let omp = scenario([says("one"), says("two")])
        .with_models(json!({"contextWindow": 1_000_000}))
        .with_file("a.png", png(20));
    omp.run(["-p"].into_iter().chain(["@a.png"; 99])).ok();
    omp.run(["-c", "-p", "@a.png", "@a.png"]).ok();
    assert_eq!(omp.requests().iter().map(images).collect::<Vec<_>>(), [99, 2]);
}

#[test]
fn a_clients_broken_image_is_refused_before_it_joins_the_session() {
    let omp = scenario([says("ok")]);
    let mut client = omp.converse(["--mode", "rpc"]);
    let images = json!([{"mime": "image/png", "base64": "AAAA"}]);
    client.send(json!({"type": "prompt", "text": "look", "images": images}));
    client.until_output("cannot attach image 1");
    client.send(json!({"type": "prompt", "text": "never mind"}));
    client.until("turn_ended");
    assert_eq!(omp.last_request().history(), [Said::User("never mind".into())]);
}
