//! AWS Signature Version 4. No I/O.

use jiff::Timestamp;
use reqwest::Url;
use ring::{digest, hmac};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// An AWS access key, with its session's token if it is temporary.
#[derive(Clone, PartialEq, Eq)]
pub struct AwsKeys {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

impl AwsKeys {
    pub fn secrets(&self) -> Vec<&str> {
        [&self.secret].into_iter().chain(&self.session_token).map(String::as_str).collect()
    }
}

/// Signs requests to one service in one region.
#[derive(Clone, PartialEq, Eq)]
pub struct Signer {
    pub keys: AwsKeys,
    pub region: String,
    pub service: &'static str,
}

impl Signer {
    /// The headers that sign a request which is sent at `now`.
    pub fn headers(
        &self,
        method: &str,
        url: &Url,
        body: &[u8],
        now: Timestamp,
    ) -> Vec<(&'static str, String)> {
        let Self { keys, region, service } = self;
        let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
        let mut headers = vec![("x-amz-date", time.clone())];
        headers.extend(keys.session_token.clone().map(|token| ("x-amz-security-token", token)));

        let host = ("host", url[url::Position::BeforeHost..url::Position::AfterPort].to_owned());
        let signed = || [&host].into_iter().chain(&headers);
        let names = signed().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String = signed().map(|(name, value)| format!("{name}:{value}\n")).collect();
        // The path is encoded already, and every service but S3 wants it encoded once more.
        let path = url.path().split('/').map(encode).collect::<Vec<_>>().join("/");
        let query = canonical_query(url);
        let request = format!("{method}\n{path}\n{query}\n{lines}\n{names}\n{}", sha256(body));

        let scope = format!("{}/{region}/{service}/aws4_request", now.strftime("%Y%m%d"));
        let text = format!("{ALGORITHM}\n{time}\n{scope}\n{}", sha256(request.as_bytes()));
        let mut key = format!("AWS4{}", keys.secret).into_bytes();
        for part in scope.split('/') {
            key = hmac_sha256(&key, part);
        }
        let signature = hex::encode(hmac_sha256(&key, &text));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={signature}",
            keys.id
        );
        headers.push(("authorization", authorization));
        headers
    }
}

fn canonical_query(url: &Url) -> String {
    let mut pairs: Vec<_> =
        url.query_pairs().map(|(name, value)| (encode(&name), encode(&value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

/// Percent-encodes all but the unreserved characters of RFC 3986.
fn encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn hmac_sha256(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cases `post-vanilla` and `get-vanilla-query-order-key-case` of AWS's test suite.
    #[test]
    fn signatures_are_those_of_the_published_examples() {
        let secret = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into();
        let keys = AwsKeys { id: "AKIDEXAMPLE".into(), secret, session_token: None };
        let signer = Signer { keys, region: "us-east-1".into(), service: "service" };
        for (method, query, signature) in [
            ("POST", "", "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"),
            (
                "GET",
                "?Param2=value2&Param1=value1",
                "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
            ),
        ] {
            let url = Url::parse(&format!("https://example.amazonaws.com/{query}")).unwrap();
            let headers =
                signer.headers(method, &url, b"", "2015-08-30T12:36:00Z".parse().unwrap());
            let expected = format!(
                "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
                 SignedHeaders=host;x-amz-date, Signature={signature}"
            );
            assert_eq!(headers[1], ("authorization", expected));
        }
    }
}
