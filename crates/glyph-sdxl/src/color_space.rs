//! What a picture's numbers mean.

use moxcms::{ColorProfile, DataColorSpace, Layout};
use png::{Info, ScaledFloat, SourceChromaticities, SrgbRenderingIntent};

use crate::Color;
use crate::picture::Pixels;

/// All the ways in which a file can say so. With none it is sRGB.
#[derive(Clone, Debug, Default)]
pub struct ColorSpace {
    pub profile: Option<Vec<u8>>,
    pub code_points: Option<[u8; 4]>,
    srgb: Option<SrgbRenderingIntent>,
    gamma: Option<ScaledFloat>,
    chromaticities: Option<SourceChromaticities>,
}

impl ColorSpace {
    /// From a PNG's chunks, besides its ICC profile.
    pub fn of_png(info: &Info) -> Self {
        let code_points = info.coding_independent_code_points.map(|it| {
            [it.color_primaries, it.transfer_function, it.matrix_coefficients, it.is_video_full_range_image.into()]
        });
        Self { profile: None, code_points, srgb: info.srgb, gamma: info.gama_chunk, chromaticities: info.chrm_chunk }
    }

    pub fn header(&self, width: u32, height: u32) -> Info<'_> {
        let mut info = Info::with_size(width, height);
        // A profile outranks the sRGB chunk, but the encoder would write only the chunk.
        (info.icc_profile, info.srgb) =
            (self.profile.as_deref().map(Into::into), self.srgb.filter(|_| self.profile.is_none()));
        (info.source_gamma, info.source_chromaticities) = (self.gamma, self.chromaticities);
        info
    }

    /// Takes a picture's ICC profile. A grey one cannot go with coloured text, so the pixels are converted to sRGB.
    /// Nothing if the profile is of no use.
    pub fn adopt(&mut self, bytes: Vec<u8>, pixels: &mut Pixels) -> Option<()> {
        let profile = ColorProfile::new_from_slice(&bytes).ok()?;
        match profile.color_space {
            DataColorSpace::Rgb => self.profile = Some(bytes),
            DataColorSpace::Gray => {
                let to_srgb = profile.create_transform_16bit(
                    Layout::GrayAlpha,
                    &ColorProfile::new_srgb(),
                    Layout::Rgba,
                    Default::default(),
                );
                let greys: Vec<_> = pixels.pixels().flat_map(|pixel| [pixel[0], pixel[3]]).collect();
                to_srgb.ok()?.transform(&greys, pixels).ok()?;
                *self = Self::default();
            }
            _ => return None,
        }
        Some(())
    }

    /// The values that show an sRGB colour under the profile.
    pub fn values(&self, Color(color): Color) -> [u16; 3] {
        let srgb = color.map(|value| u16::from(value) * 257);
        let convert = |bytes: &Vec<u8>| {
            let (profile, mut values) = (ColorProfile::new_from_slice(bytes).ok()?, [0; 3]);
            let transform =
                ColorProfile::new_srgb().create_transform_16bit(Layout::Rgb, &profile, Layout::Rgb, Default::default());
            transform.ok()?.transform(&srgb, &mut values).ok().map(|()| values)
        };
        self.profile.as_ref().and_then(convert).unwrap_or(srgb)
    }
}
