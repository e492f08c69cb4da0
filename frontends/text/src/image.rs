//! Images, on the terminals that can show them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use omp_engine::Image;

use crate::Line;
use crate::figures::size;
use crate::{Images, RenderOptions};

/// A guess, to keep a small image from being blown up.
const PIXELS_A_COLUMN: usize = 10;
const MAX_COLUMNS: usize = 80;
const MAX_ROWS: usize = 24;
const KITTY_CHUNK_BYTES: usize = 4096;

pub fn draw(image: &Image, look: &RenderOptions) -> Line {
    let data = image.base64.as_str();
    let pixels = png_size(data);
    // The data goes inside an escape sequence, which anything but Base64 could end.
    let clean = || data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    let columns = pixels.map(|(width, height)| {
        // A cell is about twice as high as it is wide.
        let fitting = [width / PIXELS_A_COLUMN, 2 * MAX_ROWS * width / height.max(1), MAX_COLUMNS];
        fitting.into_iter().fold(look.width.saturating_sub(1), usize::min).max(1)
    });
    match (look.images, columns) {
        (Images::Kitty, Some(columns)) if clean() => Line::default().picture(kitty(data, columns)),
        (Images::ITerm, _) if clean() => {
            let width = columns.map_or("auto".into(), |columns| columns.to_string());
            Line::default().picture(format!("\x1b]1337;File=inline=1;width={width}:{data}\x07"))
        }
        _ => {
            let pixels =
                pixels.map(|(width, height)| format!(" {width}x{height}")).unwrap_or_default();
            look.cut(look.muted(format!(
                "[{}{pixels}, {}]",
                image.mime,
                size(data.len() as u64 / 4 * 3)
            )))
        }
    }
}

/// `q=2` keeps the terminal from answering, which would arrive as typed keys.
fn kitty(data: &str, columns: usize) -> String {
    let chunk = |start: usize| {
        let end = data.len().min(start + KITTY_CHUNK_BYTES);
        let keys = if start == 0 { format!("a=T,f=100,c={columns},") } else { String::new() };
        format!("\x1b_G{keys}q=2,m={};{}\x1b\\", u8::from(end < data.len()), &data[start..end])
    };
    (0..data.len()).step_by(KITTY_CHUNK_BYTES).map(chunk).collect()
}

fn png_size(base64: &str) -> Option<(usize, usize)> {
    let header = BASE64_STANDARD.decode(base64.get(..32)?).ok()?;
    let number = |at: usize| Some(u32::from_be_bytes(*header.get(at..)?.first_chunk()?) as usize);
    header.starts_with(b"\x89PNG").then_some((number(16)?, number(20)?))
}
