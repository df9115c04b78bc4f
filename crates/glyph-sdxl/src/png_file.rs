//! Writing PNGs, with a colour space and our record and nothing else.

use std::path::Path;

use glyph_nn::write_whole;
use image::DynamicImage;
use png::text_metadata::ITXtChunk;
use png::{BitDepth, ColorType};

use crate::Error;
use crate::color_space::ColorSpace;

/// Of the iTXt chunk that holds the record.
pub const KEYWORD: &str = "glyph-sdxl";

/// `image` is RGB or RGBA, in 8 or 16 bits.
pub fn write_png(path: &Path, image: &DynamicImage, space: &ColorSpace, record: Option<&str>) -> Result<(), Error> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
        return Err(Error::Options(format!("{}: posters are saved as .png", path.display())));
    }
    let bytes = encode(image, space, record).map_err(std::io::Error::other);
    bytes.and_then(|bytes| write_whole(path, &bytes)).map_err(Error::io(path))
}

fn encode(image: &DynamicImage, space: &ColorSpace, record: Option<&str>) -> Result<Vec<u8>, png::EncodingError> {
    let (mut info, mut bytes) = (space.header(image.width(), image.height()), Vec::new());
    let is_deep = image.color().bytes_per_pixel() > image.color().channel_count();
    info.color_type = if image.has_alpha() { ColorType::Rgba } else { ColorType::Rgb };
    info.bit_depth = if is_deep { BitDepth::Sixteen } else { BitDepth::Eight };
    info.utf8_text.extend(record.map(|record| ITXtChunk::new(KEYWORD, record)));
    let mut encoder = png::Encoder::with_info(&mut bytes, info)?;
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    space.code_points.iter().try_for_each(|points| writer.write_chunk(png::chunk::cICP, points))?;
    if is_deep {
        let values = image.as_bytes().as_chunks().0.iter().map(|&pair| u16::from_ne_bytes(pair));
        writer.write_image_data(&values.flat_map(u16::to_be_bytes).collect::<Vec<_>>())?;
    } else {
        writer.write_image_data(image.as_bytes())?;
    }
    writer.finish()?;
    Ok(bytes)
}
