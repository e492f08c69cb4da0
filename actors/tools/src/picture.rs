//! The one way in for images. One that a provider refuses would fail each later request of its session.
//!
//! Invariant: what comes out is a whole, upright PNG or JPEG within the limits of every provider, so that it outlives a
//! change of model. It holds only pixels: metadata can tell where a photograph was taken, and by whom.

use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};
use omp_engine::Image;

/// The limit on an image as it arrives.
pub const MAX_SOURCE_BYTES: u64 = 64 << 20;
/// A small file can stand for gigabytes of pixels.
const MAX_DECODED_BYTES: u64 = 512 << 20;
const MAX_SIDE_PIXELS: u32 = 2000;
/// Under 3 MB in base64.
const MAX_BYTES: usize = 2 << 20;
const JPEG_QUALITY: u8 = 85;
const PNG_SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
const PNG_END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";

/// Why an image cannot be sent.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("it is not a PNG, JPEG, GIF or WebP image")]
    Unknown,
    #[error("it is over the limit of {} MiB", MAX_SOURCE_BYTES >> 20)]
    TooManyBytes,
    #[error("its pixels would take over {} MiB", MAX_DECODED_BYTES >> 20)]
    TooManyPixels,
    #[error("the image is damaged ({0})")]
    Damaged(String),
}

impl From<ImageError> for Fault {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::Limits(_) => Self::TooManyPixels,
            error => Self::Damaged(error.to_string()),
        }
    }
}

/// An image that every provider takes, with its size now and as it came.
pub struct Picture {
    pub image: Image,
    /// Width and height, upright.
    pub size: (u32, u32),
    pub original_size: (u32, u32),
}

impl Picture {
    /// The size in words, with the scale, since a model may be asked for positions in the original.
    pub fn dimensions(&self) -> String {
        let [size, original] = [self.size, self.original_size].map(|(x, y)| format!("{x}x{y}"));
        if size == original { size } else { format!("{original}, shown at {size}") }
    }
}

/// Whether these first bytes are an image's, as names lie. A text can begin with `GIF89a` too.
pub fn is_image(start: &[u8]) -> bool {
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    !is_text && image::guess_format(start).is_ok_and(|format| format.reading_enabled())
}

/// [`fit`] for an image in base64, on a thread that may block.
pub async fn admit(base64: String) -> Result<Picture, Fault> {
    let work = move || {
        let mut base64 = base64.into_bytes();
        base64.retain(|byte| !byte.is_ascii_whitespace());
        fit(&BASE64_STANDARD.decode(base64).map_err(|error| Fault::Damaged(error.to_string()))?)
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| Fault::Damaged(error.to_string()))?
}

/// Makes an image fit for every provider. It blocks. Of an animation, the first frame stays.
pub fn fit(bytes: &[u8]) -> Result<Picture, Fault> {
    if bytes.len() as u64 > MAX_SOURCE_BYTES {
        return Err(Fault::TooManyBytes);
    }
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or(Fault::Unknown)?;
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    if decoder.total_bytes() > MAX_DECODED_BYTES {
        return Err(Fault::TooManyPixels);
    }
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let mut pixels = DynamicImage::from_decoder(decoder)?;
    pixels.apply_orientation(orientation);

    let original_size = (pixels.width(), pixels.height());
    let picture = |pixels: &DynamicImage, format: ImageFormat, bytes: &[u8]| Picture {
        image: Image { mime: format.to_mime_type().into(), base64: BASE64_STANDARD.encode(bytes) },
        size: (pixels.width(), pixels.height()),
        original_size,
    };
    let longest_side = |pixels: &DynamicImage| pixels.width().max(pixels.height());
    if longest_side(&pixels) > MAX_SIDE_PIXELS {
        pixels = pixels.thumbnail(MAX_SIDE_PIXELS, MAX_SIDE_PIXELS);
    } else if orientation == Orientation::NoTransforms
        && let Some(png) = bare_png(bytes).filter(|png| png.len() <= MAX_BYTES)
    {
        return Ok(picture(&pixels, ImageFormat::Png, &png));
    }
    // Text and lines stay sharp in a PNG, but a photograph only grows.
    if format != ImageFormat::Jpeg {
        let mut png = Vec::new();
        pixels.write_to(Cursor::new(&mut png), ImageFormat::Png)?;
        if png.len() <= MAX_BYTES {
            return Ok(picture(&pixels, ImageFormat::Png, &png));
        }
    }
    pixels = on_white(pixels).into();
    loop {
        let mut jpeg = Vec::new();
        pixels.write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, JPEG_QUALITY))?;
        if jpeg.len() <= MAX_BYTES {
            return Ok(picture(&pixels, ImageFormat::Jpeg, &jpeg));
        }
        let side = longest_side(&pixels) / 4 * 3;
        pixels = pixels.thumbnail(side, side);
    }
}

/// A PNG with only the chunks that make its pixels, which is often smaller than what our encoder would give. There is
/// none if its end is missing, which our decoder forgives and a provider's may not.
fn bare_png(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut rest = bytes.strip_prefix(PNG_SIGNATURE)?;
    let mut bare = PNG_SIGNATURE.to_vec();
    loop {
        // A chunk is its length, its name, its data and a checksum.
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (chunk, later) = rest.split_at_checked(length.checked_add(12)?)?;
        match &chunk[4..8] {
            b"IHDR" | b"PLTE" | b"tRNS" | b"IDAT" => bare.extend(chunk),
            b"IEND" => return Some([&bare, PNG_END].concat()),
            _ => {}
        }
        rest = later;
    }
}

/// JPEG has no transparency, and what is drawn on a clear ground is mostly black.
fn on_white(pixels: DynamicImage) -> RgbImage {
    if !pixels.color().has_alpha() {
        return pixels.into_rgb8();
    }
    let pixels = pixels.into_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
    })
}

#[cfg(test)]
mod tests {
    use image::ImageEncoder;

    use super::*;

    fn encoded(pixels: DynamicImage, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Vec::new();
        pixels.write_to(Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    fn blank(width: u32, format: ImageFormat) -> Vec<u8> {
        encoded(DynamicImage::new_rgb8(width, 9), format)
    }

    fn sent(bytes: &[u8]) -> Vec<u8> {
        BASE64_STANDARD.decode(fit(bytes).unwrap().image.base64).unwrap()
    }

    fn is_sendable(bytes: &[u8]) -> bool {
        (bytes.ends_with(PNG_END) || bytes.ends_with(b"\xff\xd9")) && bytes.len() <= MAX_BYTES
    }

    #[test]
    fn neither_metadata_nor_what_follows_an_image_is_sent() {
        fn tagged(mut encoder: impl ImageEncoder) {
            encoder.set_exif_metadata(b"MM\0\x2a\0\0\0\x08\0\0\0\0\0\0at home".into()).unwrap();
            DynamicImage::new_rgb8(20, 9).write_with_encoder(encoder).unwrap();
        }
        let (mut png, mut jpeg) = (Vec::new(), Vec::new());
        tagged(image::codecs::png::PngEncoder::new(&mut png));
        tagged(JpegEncoder::new(&mut jpeg));
        for (bytes, format) in [(png, ImageFormat::Png), (jpeg, ImageFormat::Jpeg)] {
            assert!(bytes.windows(7).any(|it| it == b"at home"));
            assert_eq!(sent(&bytes), sent(&blank(20, format)));
            assert_eq!(sent(&[&bytes[..], &bytes[..]].concat()), sent(&blank(20, format)));
        }
    }

    #[test]
    fn a_small_png_keeps_its_bytes_and_a_wide_image_shrinks() {
        assert_eq!(sent(&blank(20, ImageFormat::Png)), blank(20, ImageFormat::Png));
        for format in [ImageFormat::Png, ImageFormat::Jpeg] {
            let wide = fit(&blank(9000, format)).unwrap();
            assert_eq!(wide.dimensions(), "9000x9, shown at 2000x2");
            assert_eq!(wide.image.mime, format.to_mime_type());
        }
    }

    #[test]
    fn formats_that_some_providers_refuse_become_png() {
        for format in [ImageFormat::Gif, ImageFormat::WebP] {
            assert_eq!(fit(&blank(20, format)).unwrap().image.mime, "image/png");
        }
        assert!(!is_image("BMW für alle".as_bytes()) && !is_image(b"GIF89a is a format"));
    }

    #[test]
    fn a_heavy_image_becomes_a_jpeg_on_white() {
        let mut noise = vec![0; 800 * 800 * 4];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        noise[..800 * 16 * 4].fill(0);
        let pixels = image::RgbaImage::from_raw(800, 800, noise).unwrap();
        let jpeg = sent(&encoded(pixels.into(), ImageFormat::Png));
        assert!(is_sendable(&jpeg) && jpeg.starts_with(b"\xff\xd8"));
        assert_eq!(image::load_from_memory(&jpeg).unwrap().into_rgb8()[(0, 0)], Rgb([255; 3]));
    }

    #[test]
    fn a_photograph_taken_sideways_is_turned_upright() {
        let rotated = b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new(&mut jpeg);
        encoder.set_exif_metadata(rotated.into()).unwrap();
        DynamicImage::new_rgb8(20, 9).write_with_encoder(encoder).unwrap();
        let upright = image::load_from_memory(&sent(&jpeg)).unwrap();
        assert_eq!((upright.width(), upright.height()), (9, 20));
    }

    #[test]
    fn an_image_cut_at_any_byte_is_refused_or_made_whole() {
        for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
            let whole = blank(9, format);
            for cut in (0..whole.len()).map(|end| &whole[..end]).filter(|cut| fit(cut).is_ok()) {
                assert!(is_sendable(&sent(cut)));
            }
        }
    }

    #[test]
    fn a_small_file_that_claims_gigabytes_is_not_decoded() {
        let mut gif = blank(9, ImageFormat::Gif);
        gif[6..10].fill(0xff);
        assert!(matches!(fit(&gif), Err(Fault::TooManyPixels)));
    }
}
