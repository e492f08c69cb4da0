//! An image from the system's clipboard, through the system's own programs.

use std::io::Write;
use std::time::Duration;

use omp_engine::UserError;
use omp_host::Workspace;
use omp_host::process::{Command, find_program};
use omp_tools::picture;
use tempfile::TempPath;
use tokio::io::AsyncReadExt;

/// The clipboard's owner is another program, which may never answer.
const TIMEOUT: Duration = Duration::from_secs(5);
/// AppleScript spells each byte with two digits.
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

/// A program that prints the clipboard as an image.
struct Source {
    /// The variable that shows this desktop to be in use.
    variable: &'static str,
    program: &'static str,
    arguments: &'static [&'static str],
    decode: fn(Vec<u8>) -> Option<Vec<u8>>,
}

#[rustfmt::skip]
const SOURCES: &[Source] = &[
    Source { variable: "__CF_USER_TEXT_ENCODING", program: "osascript", arguments: &["-e", "the clipboard as «class PNGf»"], decode: from_applescript },
    Source { variable: "WAYLAND_DISPLAY", program: "wl-paste", arguments: &["--no-newline", "--type", "image/png"], decode: Some },
    Source { variable: "WAYLAND_DISPLAY", program: "wl-paste", arguments: &["--no-newline", "--type", "image/jpeg"], decode: Some },
    Source { variable: "DISPLAY", program: "xclip", arguments: &["-selection", "clipboard", "-target", "image/png", "-out"], decode: Some },
    Source { variable: "DISPLAY", program: "xclip", arguments: &["-selection", "clipboard", "-target", "image/jpeg", "-out"], decode: Some },
];

/// Saves the clipboard's image in a private file, which goes when the path is dropped.
pub async fn save_image(workspace: &Workspace) -> Result<TempPath, UserError> {
    let is_usable = |source: &&Source| {
        workspace.variable(source.variable).is_some()
            && find_program(source.program, workspace).is_some()
    };
    let sources: Vec<_> = SOURCES.iter().filter(is_usable).collect();
    if sources.is_empty() {
        return Err(UserError::new("omp cannot reach a clipboard here").hint(
            "on Linux it needs `wl-paste` or `xclip`; over SSH, copy the file and attach it with @",
        ));
    }
    for source in sources {
        let output =
            tokio::time::timeout(TIMEOUT, read(source, workspace)).await.map_err(|_| {
                UserError::new(format!("`{}` did not answer", source.program))
                    .hint("copy the image again")
            })?;
        if let Some(image) = output.and_then(source.decode).filter(|it| picture::is_image(it)) {
            return save(&image)
                .map_err(|error| UserError::new(format!("cannot save the image: {error}")));
        }
    }
    Err(UserError::new("the clipboard holds no image")
        .hint("to paste text, use your terminal's own key"))
}

async fn read(source: &Source, workspace: &Workspace) -> Option<Vec<u8>> {
    let command = Command::new(source.program, workspace).args(source.arguments);
    let (_child, pipes) = command.spawn_piped().ok()?;
    let mut output = Vec::new();
    pipes.stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.ok()?;
    Some(output)
}

fn save(image: &[u8]) -> std::io::Result<TempPath> {
    let extension = if image.starts_with(b"\x89PNG") { ".png" } else { ".jpg" };
    let mut file = tempfile::Builder::new().prefix("pasted-").suffix(extension).tempfile()?;
    file.write_all(image)?;
    Ok(file.into_temp_path())
}

/// Reads `«data PNGf89504E47…»`.
fn from_applescript(output: Vec<u8>) -> Option<Vec<u8>> {
    let text = String::from_utf8_lossy(&output);
    let digits =
        text.split_once("data PNGf")?.1.trim_end_matches(|it: char| !it.is_ascii_hexdigit());
    let byte = |pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok();
    digits.as_bytes().chunks(2).map(byte).collect()
}
