use std::sync::Arc;

use crate::mask::{MaskStream, Masker, placeholders};

/// Texts in which `%s` stands for a generated secret.
const FORMS: &[&str] = &[
    // Dotenv files and the shell.
    "DB_PASSWORD=%s",
    "export SMTP_PASS=\"%s\" # the relay's",
    "# OLD_API_KEY='%s'",
    "db_password=%s",
    "JWT_SECRET_V2=%s",
    "SECRET_KEY_BASE=%s",
    "AUTH_SALT=%s",
    "SENDGRID_KEY=%s",
    "PGPASSWORD=%s psql -h db",
    "declare -x GH_TOKEN=\"%s\"",
    "$env:API_KEY = \"%s\"",
    "DB_PASSWORD=${DB_PASSWORD:-%s}",
    "ENV NPM_TOKEN %s",
    "Environment=\"DB_PASSWORD=%s\"",
    // INI, TOML, properties and Terraform.
    "[default]\naws_secret_access_key = %s",
    "[pypi]\nusername = __token__\npassword = %s",
    "[registry]\ntoken = \"%s\"",
    "spring.datasource.password=%s",
    "systemProp.signing.keyPassword=%s",
    "PrivateKey = %s",
    "db_password = \"%s\"",
    "variable \"db_password\" {\n  type    = string\n  default = \"%s\"\n}",
    "requirepass %s",
    // YAML and JSON.
    "database:\n  password: %s",
    "    - MYSQL_ROOT_PASSWORD=%s",
    "    - \"API_TOKEN=%s\"",
    "  client_secret: '%s' # rotate",
    ":rubygems_api_key: %s",
    "password: >-\n  %s",
    "users:\n- user:\n    client-key-data: %s",
    "env:\n  - name: DB_PASSWORD\n    value: \"%s\"",
    "apiVersion: v1\nkind: Secret\ndata:\n  tls: |\n  x: y\n  database: %s\ntype: Opaque",
    "apiVersion: v1\ndata:\n  database: %s\nkind: Secret",
    "kind: Secret\ndata:\n  # The database\n  x: y\n\n  database: %s # prod\n  cache: '%s' # too",
    "kind: Secret\ndata:\n  database: |\n    %s\n  cache: %s",
    "{\"data\":{\"database\":\"%s\",\"cache\":\"%s\"},\"kind\":\"Secret\"}",
    "\"applied\": \"{\\\"data\\\":{\\\"db\\\":\\\"%s\\\"},\\\"kind\\\":\\\"Secret\\\"}\"",
    "api_keys:\n  - %s\n  - \"%s\"\nports:\n  - 9f86d081884c7d659a2feaa0c55ad015",
    "{\"api_keys\": [\"%s\", \"%s\"], \"id\": \"9f86d081884c7d659a2feaa0c55ad015\"}",
    "\"tokens\": [\n  \"%s\",\n  \"%s\"\n]",
    "kind: Secret\nstringData:\n  file: |\n    \"smtp\": \"%s\"},",
    "kind: Secret\nstringData:\n  smtp: \"%s",
    "kind: Secret\nstringData:\n  smtp: \"%s\"",
    "{\n  \"data\": {\n    \"database\": \"%s\"\n  },\n  \"kind\": \"Secret\",",
    "{\"user\":\"me\",\"apiKey\":\"%s\",\"port\":1}",
    "{\"auths\": {\"registry.example.com\": {\"auth\": \"%s\"}}}",
    "{\"name\": \"API_TOKEN\", \"value\": \"%s\"}",
    "{\"body\":\"{\\\"password\\\":\\\"%s\\\"}\"}",
    "{\"text\":\"A=1\\nDB_PASSWORD=%s\\nB=2\"}",
    "\"args\": [\"--api-key\", \"%s\"]",
    // XML.
    "<server><password>%s</password></server>",
    "<db:password encrypted=\"false\">%s</db:password>",
    "<property name=\"connection.password\">%s</property>",
    "<password><![CDATA[%s]]></password>",
    "<add key=\"ApiKey\" value=\"%s\" />",
    "<user name=\"me\" password=\"%s\"/>",
    "<password>\n  %s\n</password>",
    "<key>Password</key>\n<string>%s</string>",
    // Credential files.
    "//npm.example.com/:_authToken=%s",
    "_auth=%s",
    "machine example.com login me password %s",
    "machine example.com\n  login me\n  password %s",
    "db.example.com:5432:app:me:%s",
    "*:*:*:me:%s",
    // Addresses.
    "origin\thttps://me:%s@git.example.com/a/b.git (fetch)",
    "https://%s@git.example.com/a/b.git",
    "https://%s:x-oauth-basic@git.example.com",
    "REDIS_URL=redis://:%s@cache:6379/0",
    "url: \"mongodb+srv://app:%s@a.example.com,b.example.com/db\"",
    "DSN=app:%s@tcp(db:3306)/app",
    "jdbc:postgresql://db/app?user=a&password=%s&ssl=true",
    "https://example.com/v1?access_token=%s#top",
    "https://a.blob.example.net/c?sv=2020&sig=%s",
    "Server=db;User Id=sa;Password=%s;Encrypt=true",
    "\"Default\": \"Server=db;Pwd=%s\",",
    "AccountName=a;AccountKey=%s;EndpointSuffix=example.net",
    "host=db user=me password=%s dbname=app",
    "https://hooks.slack.com/services/T0123ABCD/B0123ABCD/%s",
    "hook: https://discord.com/api/webhooks/123456789012345678/%s",
    "ALERT_WEBHOOK_URL=https://example.com/in/%s",
    // Headers and command lines.
    "> Authorization: Bearer %s",
    "curl -H \"Authorization: Basic %s\" example.com",
    "curl -H 'X-Api-Key:%s' example.com",
    "{\"Authorization\": \"Bearer %s\"}",
    "curl -s -u me:%s example.com",
    "curl example.com \\\n  -s \\\n  -u me:%s",
    "tool --password=%s --verbose",
    "tool --token %s --verbose",
    "mysql -u root -p%s app",
    "docker login -u me -p %s",
    "docker run --rm mysql mysql -p%s",
    "redis-cli -h cache -a %s ping",
    "sqlcmd -S db -U sa -P %s",
    "ldapsearch -D cn=admin -w %s",
    "bindpw %s",
    "DATABASE_URL=app:%s@tcp(db:3306)/app",
    "ALTER USER app IDENTIFIED WITH mysql_native_password BY '%s';",
    "Secret Access Key: %s",
    "- **API key**: `%s`",
    "CREATE USER app IDENTIFIED BY '%s';",
    "ALTER ROLE app WITH PASSWORD '%s';",
    // Programs and prose.
    "const API_KEY: &str = \"%s\";",
    "os.environ[\"API_TOKEN\"] = '%s'",
    "connect(user=\"me\", password=\"%s\")",
    "const apiKey =\n  \"%s\";",
    "SECRET_KEY = (\n    \"%s\"\n)",
    "const key = process.env.API_KEY || \"%s\";",
    "key = os.getenv(\"API_KEY\") or '%s'",
    "'password' => '%s',",
    "define('DB_PASSWORD', '%s');",
    "The admin password is %s.",
];

/// Passwords as people choose them, or as a generator with punctuation makes them.
const PASSWORDS: &[(&str, &str)] = &[
    ("DB_PASSWORD='%s'", "Xk9$mP2&vL7!qR4"),
    ("DB_PASSWORD=%s", "Xk9$m;P2&v(L7!q#R4"),
    ("DB_PASSWORD=%s", "sunshine"),
    ("DB_PASSWORD=\"%s\"", "my dog has 3 fleas"),
    ("password: %s", "Tr0ub4dor&3"),
    ("password: %s", "hunter2"),
    ("password: %s", "{m54Ilc]5m)hhPg'"),
    ("password = %s", "uCl-J[ZmdDk4=lWi"),
    ("postgres://app:%s@db/app", "Gavi'2~c@p#<7(h?"),
    ("db:\n  password: %s # rotate", "sunshine"),
    ("[client]\npassword = %s", "letmein"),
    ("{\"password\": \"%s\"}", "sunshine"),
    ("mysql -uroot -p%s app", "sunshine"),
    ("PASSWORD_ADMIN=%s", "sunshine"),
    ("secret_key = '%s'", "Winter2031!x"),
    ("password=%s", "correcthorse"),
    ("POSTGRES_PASSWORD: %s", "supersecret"),
    ("password: %s", "two words 9x!"),
    ("password: \"%s\"", "my secret pass 99"),
    ("DB_PASSWORD = '%s'", "Test1234!x"),
    ("password: %s", "Summer2031"),
    ("password = %s", "P@ssw0rd!"),
    ("password: %s", "correct-horse-battery"),
    ("passphrase = \"%s\"", "correct horse battery staple"),
    ("password: '%s'", "it''s 4 me only"),
    ("{\"password\": \"%s\"}", "a\\\"b;c|d 9x!"),
    ("{\"password\": \"%s\"}", "pässwörd-2031"),
    ("<password>%s</password>", "r4in&amp;sh1ne"),
    ("postgres://app:%s@db/app", "p@ss/w0rd#1"),
    ("postgres://app:%s@db/app", "opensesame"),
    ("machine a.example.com login me password %s", "opensesame"),
    ("db:5432:app:me:%s", "s3c\\:ret!x"),
    ("api_key: %s", "123e4567-e89b-12d3-a456-426614174000"),
    ("api_key: %s", "SG.a8Xk2LmQ9vB4nR7t.7YtR4nBq2Lm8Xk3W"),
];

const PLAIN: &[&str] = &[
    "token = get_token()",
    "password: str",
    "NO_PASSWORD = \"\"\"\nservers = one2\nuser:me\n\"\"\"",
    "'password' => ['required', 'min:8', 'confirmed'],",
    "secrets:\n  - db_password\n  - tls_key2",
    "const label = errors.password || \"Invalid\";",
    "{\"data\":{\"id\":\"9f86d081884c7d659a2feaa0c55ad015\"},\"kind\":\"Order\"}",
    "<secrets>\n  <entry2/>\n</secrets>",
    "password = r.Form[\"p\"][0]",
    "  password: boolean",
    "  password: entered,",
    "    password = entered",
    "Checking the password: mismatch",
    "docker run --name mongo -p 27017:27017 mongo",
    "CONTACT_URL=mailto:someone@example.com",
    "password: Optional[str] = None",
    "    password: Base64String,",
    "pub token: Option<Token2>,",
    "secret = os.environ[\"APP_SECRET\"]",
    "SECRET_KEY=os.getenv(\"SECRET_KEY\")",
    "const token = req.headers.authorization?.split(' ')[1];",
    "self.password = password1",
    "password = args.db_password2",
    "connect(password=db_password)",
    "    api_key=settings.S3_API_KEY,",
    "apiKey: process.env.OPENAI_API_KEY!,",
    "AccessToken: cfg.OAuth2.JWTKey,",
    "let key_pair = signature::Ed25519KeyPair::from_pkcs8(bytes);",
    "let secret = [0x42u8; 32];",
    "const META_KEY: &str = \"io.example/subscriptionId\";",
    "if(l&&(l.key=e,b&&(l.forceRefresh=!0),l.cache=this))",
    "Nodes are identified by `node_id2`. Pass `*git.Repository2` to it.",
    "    password: SHA256 digest of the user's password",
    "auth:\n  id: \"9f86d081884c7d659a2feaa0c55ad015\"",
    "if password == other_password1 {",
    "token := lexer.Next2Tokens",
    "print(\"Password: \" + name1 + \"!\")",
    "\"password\": \"Password must be at least 8 characters\",",
    "\"password\": \"Mot de passe\",",
    "PASSWORD_VARIABLE = \"DB_PASSWORD\"",
    "token: \"access_token\"",
    "token = \"test-token-0123456789\"",
    "DB_PASSWORD=${DB_PASSWORD}",
    "DB_PASSWORD=$db_password",
    "TOKEN=$(cat token1.txt)",
    "DB_PASSWORD=",
    "DB_PASSWORD= make-it-so2",
    "DB_PASSWORD=changeme",
    "POSTGRES_PASSWORD=postgres",
    "API_KEY=<your-key-1>",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "password: \"********\"",
    "PWD=/home/me/project1",
    "password_file: /run/secrets/db1",
    "secretName: tls-cert-7f9c8d6b5a4e3f21",
    "CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015",
    "{\"key\": \"9f86d081884c7d659a2feaa0c55ad015\", \"input_tokens\": 1234567890}",
    "\"nextPageToken\": \"CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA\"",
    "\"js-tokens\": \"^3.0.0 || ^4.0.0\",",
    "\"registry-auth-token\": \"^5.0.1-beta.2\",",
    "\"parse-passwd\": \"^1.0.0\",",
    "    parse-passwd \"^1.0.0\"",
    "      parse-passwd: 1.0.10",
    "golang.org/x/oauth2/token v0.21.0 h1:tsimM75w1tF/uws5rbeHzIWxEqElMehnc+iW793zsZs=",
    "--- PASS: TestS3Upload_v2 (0.00s)",
    "src/token.rs:120:fn a1b2c3d4e5f6g7h8()",
    "notes.txt:5432:see also: the manual",
    "postgres://postgres:postgres@localhost:5432/app",
    "postgres://user:password@localhost/app",
    "https://registry.example.com:8443/@scope/name ssh://git@example.com:22/a.git",
    "https://example.com/react-hook-form/commit/95ef4bd0c1a2b3c4d5e6f708192a3b4c5d6e7f80",
    "Authorization: Bearer $TOKEN",
    "docker run -p 3306:3306 mysql && mkdir -p build/x86_64",
    "kind: ConfigMap\ndata:\n  region: euwest1a",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password",
    "Fix the token refresh in 95ef4bd, and the password reset2 page.",
];

/// What tools put before each line, and how lines end.
const FRAMES: &[(&str, &str)] =
    &[("", "\n"), ("", "\r\n"), ("    12\t", "\n"), ("conf/app:12:", "\n"), ("+", "\n")];

fn generated(seed: usize) -> String {
    let mut source = fastrand::Rng::with_seed(seed as u64);
    (0..24).map(|_| source.alphanumeric()).collect()
}

fn framed(text: &str) -> impl Iterator<Item = String> {
    FRAMES
        .iter()
        .map(move |(start, end)| text.lines().flat_map(|line| [*start, line, *end]).collect())
}

/// The text with `%s` for each placeholder, if it comes out the same whole, letter by letter, and masked twice.
fn masked(text: &str) -> String {
    let whole = Masker::default().mask(text).into_owned();
    let mut stream = MaskStream::new(Arc::default());
    let pieces: String = text.chars().map(|letter| stream.push(&letter.to_string())).collect();
    assert_eq!(pieces + &stream.finish(), whole);
    assert_eq!(Masker::default().mask(&whole), whole);
    placeholders(&whole).fold(whole.clone(), |text, (_, it)| text.replace(it, "%s"))
}

fn assert_masked<'a>(cases: impl Iterator<Item = (&'a str, String)>) {
    let wrong: Vec<_> = cases
        .filter_map(|(form, secret)| {
            let results = framed(form).map(|form| (masked(&form.replace("%s", &secret)), form));
            results.into_iter().find(|(result, form)| result != form).map(|(result, _)| result)
        })
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_secret_is_masked_in_every_syntax_and_nothing_beside_it() {
    assert_masked(FORMS.iter().enumerate().map(|(seed, form)| (*form, generated(seed))));
}

#[test]
fn a_password_is_masked_whole_with_its_punctuation_and_spaces() {
    assert_masked(PASSWORDS.iter().map(|(form, password)| (*form, (*password).to_owned())));
}

#[test]
fn code_data_and_stand_ins_stay_readable() {
    assert_masked(PLAIN.iter().map(|text| (*text, String::new())));
}

#[test]
fn a_generated_secret_is_seldom_taken_for_words() {
    let is_missed = |seed: &usize| !super::is_random(generated(*seed).as_bytes());
    assert!((0..10_000).filter(is_missed).count() < 50);
}

#[test]
fn a_value_that_was_recognised_once_is_masked_without_its_context() {
    let (masker, secret) = (Masker::default(), generated(1));
    let first = masker.mask(&format!("password: {secret}\npassword: hunter2")).into_owned();
    let (_, placeholder) = placeholders(&first).next().unwrap();
    // A short one could be part of anything.
    assert_eq!(
        masker.mask(&format!("got {secret}, hunter2")),
        format!("got {placeholder}, hunter2")
    );
}

#[test]
fn a_passwords_digest_depends_on_the_salt() {
    let with = |salt| Masker::with_salt(move || [salt; 32]).mask("password: hunter2").into_owned();
    assert_eq!(with(1), with(1));
    assert_ne!(with(1), with(2));
}

#[test]
fn a_prompt_for_a_password_is_not_held_back() {
    assert_eq!(MaskStream::new(Arc::default()).push("Password: "), "Password: ");
}

#[test]
fn a_flood_of_names_or_of_secrets_hides_no_secret_after_it() {
    let many: String = (0..12_000).map(|seed| format!("token={}\n", generated(seed))).collect();
    for flood in ["token=".repeat(20_000), "a://".repeat(20_000), many] {
        let masked = Masker::default()
            .mask(&format!("{flood}\n{}\npassword: hunter2", "-".repeat(9000)))
            .into_owned();
        assert!(!masked.contains("hunter2") && !masked.contains(&generated(11_999)));
    }
}

#[test]
fn every_line_of_a_long_value_is_masked_wherever_the_text_is_split() {
    let lines = ["q8Zr1LmX0vTb7KpWc3Ya", "Hn5Ue2Gd9sJf4RxA6oBi", "t7Q="];
    for (opening, between, closing) in [
        ("SIGNING_KEY=\"", "\n", "\"\n"),
        ("export API_TOKEN='\r\n", "\r\n", "\r\n'\r\n"),
        ("db_password=\"\"\"", "\n  ", "\"\"\"\n"),
        ("api_key = \"\"\"\n", "\n", "\n\"\"\"\n"),
        ("api_token: |\n  ", "\n  ", "\n"),
    ] {
        let text = format!("{opening}{}{closing}PORT=8080\n", lines.join(between));
        let masked = Masker::default().mask(&text).into_owned();
        assert!(lines.iter().all(|line| !masked.contains(line)), "{masked}");
        assert!(masked.starts_with(opening) && masked.ends_with(&format!("{closing}PORT=8080\n")));
        assert_eq!(masked.lines().count(), text.lines().count());
        for at in 0..text.len() {
            let mut stream = MaskStream::new(Arc::default());
            assert_eq!(
                stream.push(&text[..at]) + &stream.push(&text[at..]) + &stream.finish(),
                masked
            );
        }
    }
}

#[test]
fn a_value_as_long_as_a_key_store_is_masked_whole_and_in_pieces() {
    let lines: Vec<_> = (0..1200).map(generated).collect();
    for (form, between) in [
        ("export API_TOKEN=%s\n", ""),
        ("SIGNING_KEY=\"%s\"\n", ""),
        ("{\"private_key\": \"%s\"}\n", ""),
        ("<password>%s</password>\n", ""),
        ("SIGNING_KEY=\"%s\"\n", "\n"),
        ("signing_key: |\n  %s\n", "\n  "),
        ("data:\n  tls.crt: %s\nkind: Secret\n", "\n  other: "),
    ] {
        let text = form.replace("%s", &lines.join(between));
        let masked = Masker::default().mask(&text).into_owned();
        assert!(lines.iter().step_by(109).all(|line| !masked.contains(line)), "{form}");
        let mut stream = MaskStream::new(Arc::default());
        let pieces =
            text.as_bytes().chunks(4096).map(|it| stream.push(str::from_utf8(it).unwrap()));
        assert!(pieces.collect::<String>() + &stream.finish() == masked, "{form}");
    }
}

#[test]
fn a_name_without_a_secret_hides_no_secret_later_in_its_long_line() {
    let (secret, rest) = (generated(1), "x".repeat(600));
    for first in [r#""error":"expected Bearer <token>""#, r#""token":null"#] {
        let line = format!(r#"{{{first},"access_token":"{secret}","stack":"{rest}"}}"#);
        assert!(!Masker::default().mask(&line).contains(&secret), "{first}");
    }
}
