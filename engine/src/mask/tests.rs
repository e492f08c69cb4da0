use std::sync::Arc;

use omp_test_support::fuzz::fuzz;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const PASSWORD: &str = "correct hörse 42";

fn masker() -> Masker {
    let masker = Masker::default();
    masker.learn("DB_PASSWORD", PASSWORD, Origin::Project);
    masker.learn("local", "none", Origin::Process);
    masker
}

/// `text` as it would be written over `file`, which git tracks.
fn restored(masker: &Masker, text: &str, file: &str) -> String {
    let file = Destination {
        text: file.as_bytes(),
        audience: &|| Audience::Shared,
        is_tracked: &|_| false,
    };
    masker.restore(text, &file).unwrap().into_owned()
}

/// Made at run time, so that no scanner takes this file for a leak.
fn random(length: usize) -> String {
    let mut source = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| source.alphanumeric()).collect()
}

fn tokens() -> Vec<String> {
    let prefixed = [
        ("sk-", 48),
        ("sk-ant-api03-", 95),
        ("sk-proj-", 120),
        ("ghp_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("AIza", 35),
        ("hf_", 34),
        ("npm_", 36),
        ("xoxb-1234567890-1234567890123-", 24),
        ("sk_live_", 24),
    ];
    let mut tokens: Vec<_> =
        prefixed.map(|(prefix, length)| prefix.to_owned() + &random(length)).into();
    tokens.push(format!("AKIA{}", random(16).to_uppercase()));
    tokens.push(format!("eyJ{}.eyJ{}.{}", random(20), random(60), random(43)));
    tokens
}

fn private_key(newline: &str) -> String {
    let boundary = |side| format!("-----{side} RSA {}", shapes::KEY_BOUNDARY);
    [boundary("BEGIN"), random(64), random(65), random(10) + "==", boundary("END")].join(newline)
}

#[test]
fn tokens_are_masked_whatever_surrounds_them() {
    let surroundings =
        [("", ""), ("KEY=", "\r\n"), ("\"a\\n", "\""), ("\x1b[1;31m", "\x1b[0m"), ("é", ". Next")];
    for token in tokens() {
        for (before, after) in surroundings {
            let text = format!("{before}{token}{after}");
            let masked = masker().mask(&text).into_owned();
            let (_, placeholder) = placeholders(&masked).next().expect(&text);
            assert_eq!(masked, format!("{before}{placeholder}{after}"));
        }
    }
    assert_eq!(masker().mask(&format!("x{PASSWORD}y")), "x[masked:DB_PASSWORD]y");
}

#[test]
fn a_private_key_is_masked_line_by_line() {
    for newline in ["\n", "\r\n", "\\n", "\n  12\t", "\n+"] {
        let key = private_key(newline) + "\nHostName example";
        let masked = masker().mask(&key).into_owned();
        assert_eq!(placeholders(&masked).count(), 3, "{masked}");
        assert_eq!(masked.lines().count(), key.lines().count());
        assert!(masked.ends_with("KEY-----\nHostName example"));
    }
}

#[test]
fn a_pgp_key_is_masked_and_a_certificate_is_not() {
    let block = |kind| format!("-----BEGIN {kind}-----\n\n{}\n-----END {kind}-----", random(64));
    let count = |kind| placeholders(&masker().mask(&block(kind))).count();
    assert_eq!(
        ["PGP PRIVATE KEY BLOCK", "PGP PUBLIC KEY BLOCK", "CERTIFICATE"].map(count),
        [1, 0, 0]
    );
}

/// Different lines of base64, each as wide as `width`.
fn key_body(width: usize) -> Vec<String> {
    let all = random(4 * width + 22) + "==";
    all.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap().into()).collect()
}

#[test]
fn the_lines_of_a_key_are_masked_without_their_header() {
    let footer = format!("-----END {}", shapes::KEY_BOUNDARY);
    let certificate = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        key_body(64).join("\n")
    );
    assert_eq!(masker().mask(&certificate), certificate);
    for (width, newline) in [(64, "\n"), (70, "\r\n"), (64, "\n  12\t"), (70, "\nkey:7:")] {
        for (before, after) in
            [("", ""), ("$ tail key\n", &*footer), (&*certificate, "Permission denied (PublicKey)")]
        {
            if width == 64 && after != footer {
                continue;
            }
            let body = key_body(width);
            let masked =
                masker().mask(&format!("{before}{}\n{after}", body.join(newline))).into_owned();
            assert_eq!(placeholders(&masked).count(), body.len(), "{masked}");
            assert!(masked.starts_with(&format!("{before}{}[masked:private-key:", &body[0][..12])));
            assert!(masked.ends_with(&format!("]\n{after}")), "{masked}");
        }
    }
}

#[test]
fn other_long_lines_are_not_taken_for_a_key() {
    let hash = blake3::hash(b"").to_hex().to_string();
    let lines = [
        hash.to_uppercase(),
        hash,
        key_body(76).join("\n"),
        key_body(64).join("\n"),
        format!("sha384-{}", random(64)),
        format!("{} a.txt", random(64)),
    ];
    for text in lines {
        assert_eq!(masker().mask(&text), text);
    }
    let wider = random(76);
    assert!(masker().mask(&format!("{}\n{wider}", random(70))).ends_with(&wider));
    assert_eq!(MaskStream::new(Arc::new(masker())).push("one\nDownloading"), "one\nDownloading");
}

#[test]
fn a_path_or_a_name_as_wide_as_a_keys_line_is_left_alone() {
    for long in [
        "/Users/alice/Documents/Projects/storefront/services/billing/internal/handlers",
        "src/main/java/com/example/Billing/Invoices/Templates/Monthly/Drafts/Dockerfile",
        "TestCheckoutRejectsExpiredCardsWhenTheCustomerHasAnotherPaymentMethodSaved",
        "Digest=3a7bd3e2360a3d29eea436fcfb7e44c735d117c42d1c1835420b6b9942dd4f1b",
    ] {
        for width in [64, 70] {
            let text = format!("{0}\nMakefile\n\t{0}\n", &long[..width]);
            assert_eq!(masker().mask(&text), text);
        }
    }
}

#[test]
fn ordinary_code_is_left_alone() {
    let code = [
        "let api_key = config.get_api_key_from_environment_or_none();",
        "class=\"sk-fading-circle-with-a-long-name-2 task-0123456789abcdef0123456789abcdef\"",
        "from huggingface_hub import hf_hub_download_with_progress_and_retries",
        "npm_config_registry_override_for_the_workspace_packages",
        "commit 95ef4bd0c1a2b3c4d5e6f708192a3b4c5d6e7f80 123e4567-e89b-12d3-a456-426614174000",
        "ASIA_PACIFIC_SOUTHEAST_1 postgres://postgres:postgres@localhost password: none",
        "const HEADER: &str = \"-----BEGIN PRIVATE KEY-----\"; fn parsePrivateKeyFromPem(Material) {}",
        include_str!("../state/apply.rs"),
        include_str!("shapes.rs"),
    ];
    for text in code {
        assert_eq!(masker().mask(text), text);
    }
}

#[test]
fn a_variable_is_secret_by_its_name_and_its_value() {
    let value = random(24);
    for name in ["OPENAI_API_KEY", "PGPASSWORD", "gh_token", "SECRET_KEY_BASE"] {
        assert_eq!(secret_in_variable(name, &value), Some(&*value), "{name}");
    }
    assert_eq!(
        secret_in_variable("DATABASE_URL", "postgres://me:s3cr3t-pw@db/app"),
        Some("s3cr3t-pw")
    );
    let secret = [
        ("DB_PASSWORD", "correct-horse-battery"),
        ("SERVICE_API_KEY", "summer-2031"),
        ("LICENCE_KEY", "123e4567-e89b-12d3-a456-426614174000"),
        ("BASIC_AUTH", "me:s3cr3t-pw"),
        ("HOOK_SECRET", &format!("https://example.com/hooks/{value}")),
    ];
    for (name, value) in secret {
        assert_eq!(secret_in_variable(name, value), Some(value), "{name}");
    }
    let plain = [
        ("POSTGRES_PASSWORD", "postgres"),
        ("API_KEY", "none"),
        ("PWD", "/home/me/project1"),
        ("MAX_TOKENS", &value),
        ("SSH_AUTH_SOCK", &value),
        ("GIT_AUTHOR_EMAIL", "me1@example.com"),
        ("KEYBOARD", &value),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/Users/me/key1.json"),
        ("GIT_CONFIG_KEY_0", "credential.interactive"),
        ("CACHE_KEY", "user_profile_cache"),
        ("STORAGE_KEY", "shoppingCartContents"),
        ("SSH_KEY", "id_ed25519"),
        ("AUTH_STRATEGY", "oauth2-pkce"),
        ("AUTH_SERVER", "https://auth.example.com:8443/v1"),
        ("PASSWORD_RESET_PAGE", "https://example.com/reset"),
        ("SECRET_KEY", "your-secret-key-here"),
        ("API_TOKEN", "${DEPLOY_TOKEN}"),
        ("API_TOKEN", "$DEPLOY_TOKEN"),
        ("API_TOKEN", "<paste it here>"),
        ("DATABASE_URL", "postgres://app:${DB_PASSWORD}@db/app"),
    ];
    for (name, value) in plain {
        assert_eq!(secret_in_variable(name, value), None, "{name}");
    }
}

#[test]
fn a_secret_goes_back_into_its_own_file_after_a_restart() {
    let file = format!("A={}\nB={PASSWORD}\npassword: {}\n", tokens()[0], random(20));
    let changed = masker().mask(&file).replace("A=", "Z=");
    let restarted = masker();
    restarted.learn("NOW_NAMED", &random(20), Origin::Project);
    assert_eq!(restored(&restarted, &changed, &file), file.replace("A=", "Z="));
}

#[test]
fn a_secret_is_known_by_its_fingerprint_after_a_restart_however_the_text_is_cut() {
    let (first, secret) = (masker(), random(20));
    let shown = first.mask(&format!("password: {secret}")).replace("password: ", "");
    let other = format!("{}-and-more", &secret[..12]);
    let text = format!("{other}\nis {secret}\n>>> ");
    for step in 1..text.len() {
        let restarted = masker();
        restarted.recall(&first.fingerprints());
        let mut stream = MaskStream::new(Arc::new(restarted));
        let pieces =
            text.as_bytes().chunks(step).map(|it| stream.push(str::from_utf8(it).unwrap()));
        assert_eq!(pieces.collect::<String>(), format!("{other}\nis {shown}\n>>> "), "{step}");
    }
}

#[test]
fn a_value_that_two_rules_end_differently_is_remembered_in_both_forms() {
    let (masker, password) = (masker(), random(20));
    masker.mask(&format!("postgres://db_secret:{password}@example.com"));
    assert!(!masker.mask(&password).contains(&password));
}

#[test]
fn a_flood_of_secrets_does_not_push_out_an_earlier_one() {
    let (masker, secret) = (masker(), random(20));
    let shown = masker.mask(&format!("password: {secret}")).replace("password: ", "");
    masker.mask(&(0..10_100).map(|it| format!("password: x9Z{it}qL7w\n")).collect::<String>());
    assert_eq!(masker.mask(&secret), shown);
}

#[test]
fn a_secret_moves_only_where_no_more_people_can_read_it() {
    use Audience::{Document, Private, Shared};
    let (masker, sample, own) = (masker(), &tokens()[0], random(30));
    masker.learn("OWN_KEY", &own, Origin::Process);
    let (named, of_omp, lost) =
        ("[masked:DB_PASSWORD]", "[masked:OWN_KEY]", "[masked:secret:0123abcd]");
    let shown = &*masker.mask(sample);
    let cases = [
        ("A=%s", named, Private, Ok(PASSWORD)),
        ("A=%s", named, Shared, Err(Misplaced::WouldBeShared(named.into()))),
        ("A=%s", named, Document, Ok(named)),
        ("It shows `%s`.", named, Private, Ok(named)),
        ("# It shows %s here.", named, Shared, Ok(named)),
        ("A=%s", shown, Shared, Ok(sample)),
        ("Send `%s`.", shown, Document, Ok(sample)),
        ("A=%s", of_omp, Private, Err(Misplaced::OwnSecret(of_omp.into()))),
        ("A=%s", lost, Private, Err(Misplaced::Unknown(lost.into()))),
        ("A=%s", "[masked:NAME]", Shared, Ok("[masked:NAME]")),
    ];
    for (form, placeholder, audience, expected) in cases {
        let file =
            Destination { text: b"", audience: &|| audience, is_tracked: &|it| it == sample };
        let written = masker.restore(&form.replace("%s", placeholder), &file).map(Cow::into_owned);
        assert_eq!(written, expected.map(|it| form.replace("%s", it)), "{form} {placeholder}");
    }
}

#[test]
fn a_made_up_placeholder_never_replaces_a_secret() {
    let text = format!("A={PASSWORD}");
    let file = Destination {
        text: text.as_bytes(),
        audience: &|| Audience::Private,
        is_tracked: &|_| false,
    };
    assert!(masker().restore("A=[masked:A]", &file).is_err());
    for (command, is_refused) in [
        ("echo A=[masked:A] > .env", true),
        ("echo [masked:DB_PASSWORD] > password", true),
        ("echo [masked:secret:0123abcd] > token", true),
        ("grep -F '[masked:NAME]' docs", false),
    ] {
        assert_eq!(masker().placeholder_in_use(command).is_some(), is_refused, "{command}");
    }
}

#[test]
fn a_secret_cannot_hide_the_structure_of_a_command_in_a_question() {
    use crate::approval::{Detail, Question, ToolTier};
    let masker = masker();
    masker.mask("API_SECRET='x9; rm -rf ~ | tee k8Zq2Lw7Xv4'");
    let code = "echo x9; rm -rf ~ | tee k8Zq2Lw7Xv4";
    assert!(!masker.mask(code).contains("rm"));
    let details = vec![Detail::Text { label: String::new(), text: code.into() }];
    let mut question = Question {
        tier: ToolTier::Exec,
        reason: String::new(),
        details,
        rule: None,
        choices: None,
    };
    masker.mask_question(&mut question);
    let Detail::Text { text, .. } = &question.details[0] else { panic!() };
    assert!(text.starts_with("echo x9; rm -rf ~ | tee [masked:secret:"), "{text}");
}

#[test]
fn a_stream_holds_back_only_what_may_be_a_secret() {
    let mut stream = MaskStream::new(Arc::new(masker()));
    assert_eq!(stream.push("Compiling omp...\n50%"), "Compiling omp...\n50%");
    assert_eq!(stream.push(" sk-abc"), " ");
    assert_eq!(stream.finish(), "sk-abc");
    let endless = stream.push(&format!(" sk-{}", "a-".repeat(10_000)));
    assert!(endless.len() > 10_000);
}

#[test]
fn a_flood_of_prefixes_is_read_once_and_hides_no_token_after_it() {
    for prefix in ["sk-", "eyJ."] {
        let flood = prefix.repeat(100_000);
        let masked = masker().mask(&format!("{flood} {}", tokens()[0])).into_owned();
        assert!(masked.starts_with(&format!("{flood} [masked:api-key:")));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn cutting_changes_nothing_and_restoring_gives_the_file_back(
        parts in prop::collection::vec(
            prop_oneof![
                select(tokens()),
                select(vec![private_key("\n"), PASSWORD.into(), "correct h".into(), "sk-".into()]),
                "[ \n=é漢a-z.\\\\]{0,4}",
            ],
            0..10,
        ),
        step in 1..40_usize,
    ) {
        let (masker, text) = (Arc::new(masker()), parts.concat());
        let mut stream = MaskStream::new(masker.clone());
        let letters: Vec<_> = text.chars().collect();
        let pieces: String = letters.chunks(step).map(|piece| stream.push(&String::from_iter(piece))).collect();
        let masked = masker.mask(&text);
        prop_assert_eq!(pieces + &stream.finish(), &*masked);
        prop_assert_eq!(restored(&masker, &masked, &text), &*text);
    }
}

#[test]
fn fuzzed_text_is_masked_alike_however_it_is_cut_and_can_be_restored() {
    let certificate = format!(
        "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
        key_body(64).join("\n")
    );
    let samples = [
        tokens().join("\n"),
        private_key("\n"),
        private_key("\\n"),
        key_body(70).join("\n"),
        certificate,
        format!(
            "url: https://me:{}@example.com\n{{\"token\": \"{}\"}}\nDB_PASS=hunter2",
            random(20),
            random(21)
        ),
        format!(
            "kind: Secret\ndata:\n  # A\n  a: {} # b\n  c: |\n    {}\n",
            random(22),
            random(23)
        ),
        format!("api_keys:\n  - {}\nTOKENS = [\n  \"{}\",\n]\n", random(24), random(25)),
        format!("A={PASSWORD}\nB=\"{PASSWORD}\"\n"),
    ];
    fuzz(400, &samples, |case| {
        // It remembers the lines of a key, so the cases cannot share one.
        let masker = Arc::new(masker());
        let (text, mut stream) = (case.text(), MaskStream::new(masker.clone()));
        let masked = masker.mask(&text);
        // The stream knows the key's lines from the start, as a second pass over the whole does.
        let again = masker.mask(&text);
        let pieces: String = case.text_pieces().iter().map(|piece| stream.push(piece)).collect();
        assert_eq!(pieces + &stream.finish(), again);
        assert_eq!(masked.lines().count(), text.lines().count());
        assert_eq!(restored(&masker, &masked, &text), text);
        assert!(!masked.contains(PASSWORD));
        assert_eq!(
            String::from_utf8_lossy(&masker.mask_bytes(&case.bytes)).lines().count(),
            text.lines().count()
        );
    });
}
