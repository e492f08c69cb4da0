//! Sending the user's browser to a login page, and hearing from it when it comes back.

use reqwest::Url;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::Config;
use crate::process::{Command, OPENER};

const MAX_REQUEST_BYTES: u64 = 64 << 10;
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n\
    omp has the answer. You can close this page and go back to the terminal.\n";

/// Opens a page, if this machine has a browser. The caller shows the address too, so a failure needs no report.
pub fn open(address: &str, Config { workspace, .. }: &Config) {
    let opener = workspace.variable("BROWSER").unwrap_or(OPENER);
    let _ = Command::new(opener, workspace).args([address]).detach();
}

/// The first address under `redirect` at which a browser brings a code or an error, of those that are `awaited`.
pub async fn callback(
    listener: &TcpListener,
    redirect: &Url,
    awaited: impl Fn(&Url) -> bool,
) -> Url {
    // Browsers open connections that they never use, so none may keep the next waiting.
    let mut visits = tokio::task::JoinSet::new();
    loop {
        tokio::select! {
            Ok((stream, _)) = listener.accept() => {
                visits.spawn(visit(stream, redirect.clone()));
            }
            Some(visited) = visits.join_next() => if let Ok(Some(address)) = visited && awaited(&address) {
                return address;
            },
        }
    }
}

async fn visit(mut stream: TcpStream, redirect: Url) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = redirect.join(first.split(' ').nth(1)?).ok()?;
    url.query_pairs().find(|(name, _)| name == "code" || name == "error")?;
    let _ = stream.write_all(PAGE.as_bytes()).await;
    Some(url)
}
