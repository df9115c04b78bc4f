//! A picture from a file, to be written into.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::Path;

use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageFormat, ImageReader, Rgba};

use crate::color_space::ColorSpace;
use crate::png_file::{KEYWORD, write_png};
use crate::{Error, Poster, Record, RgbImage, Size, Warning};

const PIXEL_LIMIT: u64 = 128_000_000;

pub(crate) type Pixels = ImageBuffer<Rgba<u16>, Vec<u16>>;

/// An upright PNG or JPEG, with its depth, transparency and colour profile, our record if it has one, and no other metadata.
#[derive(Clone, Debug)]
pub struct Picture {
    /// What was not read or drawn as asked.
    pub warnings: Vec<Warning>,
    pub(crate) pixels: Pixels,
    pub(crate) space: ColorSpace,
    pub(crate) record: Option<String>,
    kind: image::ColorType,
}

impl From<Poster> for Picture {
    fn from(Poster { image, record, .. }: Poster) -> Self {
        let (pixels, record) = (DynamicImage::from(image).into_rgba16(), Some(record.to_json()));
        Self { warnings: Vec::new(), pixels, space: ColorSpace::default(), record, kind: image::ColorType::Rgb8 }
    }
}

impl Picture {
    /// Reads a PNG or a JPEG of up to 128 million pixels.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut file = BufReader::new(File::open(path).map_err(Error::io(path))?);
        Self::read(&mut file).map_err(|reason| Error::file(path, format!("not a picture that can be read: {reason}")))
    }

    fn read(file: &mut BufReader<File>) -> Result<Self, Box<dyn std::error::Error>> {
        let mut reader = ImageReader::new(&mut *file).with_guessed_format()?;
        let format = reader.format().filter(|it| matches!(it, ImageFormat::Png | ImageFormat::Jpeg));
        let format = format.ok_or("it is neither a PNG nor a JPEG")?;
        let mut limits = image::Limits::default();
        limits.max_alloc = Some(8 * PIXEL_LIMIT);
        reader.limits(limits);
        let mut decoder = reader.into_decoder()?;
        let size = Size::from(decoder.dimensions());
        if u64::from(size.width) * u64::from(size.height) > PIXEL_LIMIT {
            return Err(format!("{size} is more than 128 million pixels").into());
        }
        let (profile, orientation) = (decoder.icc_profile()?, decoder.orientation()?);
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);

        let (mut space, mut record) = (ColorSpace::default(), None);
        if format == ImageFormat::Png {
            file.rewind()?;
            let mut png = png::Decoder::new(file).read_info()?;
            // Other programs move text to the end.
            png.finish()?;
            let ours = png.info().utf8_text.iter().find(|chunk| chunk.keyword == KEYWORD).cloned();
            if let Some(mut chunk) = ours {
                record = Some(chunk.decompress_text().and_then(|()| chunk.get_text())?);
            }
            space = ColorSpace::of_png(png.info());
        }
        let (kind, mut pixels) = (image.color(), image.into_rgba16());
        let is_dropped = profile.is_some_and(|profile| space.adopt(profile, &mut pixels).is_none());
        Ok(Self {
            warnings: Vec::from_iter(is_dropped.then_some(Warning::ProfileDropped)),
            pixels,
            space,
            record,
            kind,
        })
    }

    /// Upright.
    pub fn size(&self) -> Size {
        self.pixels.dimensions().into()
    }

    /// How it was made, if we made it.
    pub fn record(&self) -> Result<Record, Error> {
        let absent = "it has no record of a design: another program made or saved it, or --no-metadata left that out";
        Record::from_json(self.record.as_ref().ok_or_else(|| Error::Record(absent.into()))?)
    }

    /// The picture as it would be had it never had a record.
    pub fn without_record(self) -> Self {
        Self { record: None, ..self }
    }

    /// In 8 bits, laid on white.
    pub fn to_rgb(&self) -> RgbImage {
        RgbImage::from_fn(self.pixels.width(), self.pixels.height(), |x, y| on_white(self.pixels[(x, y)]).into())
    }

    /// Writes a PNG, whole or not at all, and makes missing folders.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let all = DynamicImage::from(self.pixels.clone());
        let image: DynamicImage = match (self.kind.has_alpha(), self.kind.bytes_per_pixel() > self.kind.channel_count())
        {
            (false, false) => all.into_rgb8().into(),
            (true, false) => all.into_rgba8().into(),
            (false, true) => all.into_rgb16().into(),
            (true, true) => all,
        };
        write_png(path.as_ref(), &image, &self.space, self.record.as_deref())
    }

    /// Lays an opaque colour over `share` of a pixel.
    pub(crate) fn cover(&mut self, [x, y]: [u32; 2], color: [u16; 3], share: f32) {
        if share <= 0.0 {
            return;
        }
        let [channels @ .., alpha] = &mut self.pixels[(x, y)].0;
        let behind = f32::from(*alpha) / 65535.0 * (1.0 - share);
        for (channel, ink) in channels.iter_mut().zip(color) {
            *channel = ((f32::from(ink) * share + f32::from(*channel) * behind) / (share + behind)).round() as u16;
        }
        *alpha = (65535.0 * (share + behind)).round() as u16;
    }
}

pub(crate) fn on_white(Rgba([red, green, blue, alpha]): Rgba<u16>) -> [u8; 3] {
    let blend = |value: u16| u32::from(value) * u32::from(alpha) / 65535 + u32::from(65535 - alpha);
    [red, green, blue].map(|value| ((blend(value) + 128) / 257) as u8)
}
