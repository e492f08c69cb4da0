//! An image that every provider takes. One that a provider refuses would fail each later request of its session.

use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{DynamicImage, ImageFormat, ImageResult};
use omp_engine::Image;

const LONGEST_SIDE: u32 = 2000;
/// 5 MB once in base64.
const MOST_BYTES: usize = 3_750_000;

/// Checks that the bytes are an image, and shrinks one that is too large. Slow enough for a blocking thread.
pub fn fit(bytes: &[u8]) -> ImageResult<Image> {
    let image = |format: ImageFormat, bytes: &[u8]| Image {
        mime: format.to_mime_type().into(),
        base64: BASE64_STANDARD.encode(bytes),
    };
    let format = image::guess_format(bytes)?;
    let mut pixels = image::load_from_memory_with_format(bytes, format)?;
    if pixels.width().max(pixels.height()) > LONGEST_SIDE {
        pixels = pixels.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    } else if bytes.len() <= MOST_BYTES {
        return Ok(image(format, bytes));
    }
    let png = encode(&pixels, ImageFormat::Png)?;
    if png.len() <= MOST_BYTES {
        return Ok(image(ImageFormat::Png, &png));
    }
    Ok(image(ImageFormat::Jpeg, &encode(&pixels.into_rgb8().into(), ImageFormat::Jpeg)?))
}

fn encode(pixels: &DynamicImage, format: ImageFormat) -> ImageResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    pixels.write_to(&mut bytes, format)?;
    Ok(bytes.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_image_stays_as_it_is_a_large_one_shrinks_and_a_broken_one_is_refused() {
        let png = |width| encode(&DynamicImage::new_rgb8(width, 8), ImageFormat::Png).unwrap();
        let fitted = |bytes: &[u8]| BASE64_STANDARD.decode(fit(bytes).unwrap().base64).unwrap();
        assert_eq!(fitted(&png(20)), png(20));
        let shrunk = image::load_from_memory(&fitted(&png(4000))).unwrap();
        assert_eq!((shrunk.width(), shrunk.height()), (2000, 4));
        assert!(fit(&png(20)[..40]).is_err());
    }
}
