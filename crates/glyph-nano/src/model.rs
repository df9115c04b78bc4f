//! A model's file, and the model loaded from it.

use std::path::Path;

use burn::Tensor;
use glyph_byt5::GlyphFiles;
use glyph_design::{Area, Color, Size};
use glyph_diffusion::{Level, karras_sigmas};
use glyph_nn::{Compute, ComputeError, TensorFile, WeightsError, gaussian_noise, to_host};

use crate::network::{CLASSES, HIGHEST_SIGMA, LOWEST_SIGMA, Network};
use crate::sheet::Reading;
use crate::{Canvas, Catalog, FusionFile, Layout, NanoError};

/// The height of the preview from which text colours are chosen.
const PREVIEW_HEIGHT: u32 = 64;

/// Either small model's file.
#[allow(missing_docs)]
pub enum SmallFile {
    Nano(NanoFile),
    Fusion(FusionFile),
}

impl SmallFile {
    /// A `model.safetensors` that training wrote.
    pub fn open(path: &Path) -> Result<Self, NanoError> {
        let file = TensorFile::open(path)?;
        if GlyphFiles::is_ours(&file) {
            Ok(Self::Fusion(FusionFile::new(file)?))
        } else {
            NanoFile::new(file).map(Self::Nano)
        }
    }
}

/// An open model file, of which only the index has been read.
pub struct NanoFile {
    /// Its tensors.
    pub file: TensorFile,
    catalog: Catalog,
}

impl NanoFile {
    /// The model that is part of the program.
    pub fn embedded() -> Result<Self, NanoError> {
        Self::new(TensorFile::from_static("the embedded model", include_bytes!("../model/nano.safetensors"))?)
    }

    /// A `model.safetensors` that training wrote.
    pub fn open(path: &Path) -> Result<Self, NanoError> {
        Self::new(TensorFile::open(path)?)
    }

    fn new(file: TensorFile) -> Result<Self, NanoError> {
        Ok(Self { catalog: Catalog::of(&file)?, file })
    }

    /// What it can draw.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Reads the weights.
    pub fn load(&self, compute: &Compute) -> Result<Nano, WeightsError> {
        let network = self.file.load(compute, &[], |weights| Network::new(weights, &self.catalog))?;
        Ok(Nano { network, catalog: self.catalog.clone() })
    }
}

/// A loaded model.
pub struct Nano {
    pub(crate) network: Network,
    pub(crate) catalog: Catalog,
}

impl Nano {
    /// What it can draw.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The noise levels of a run of `steps`.
    pub fn levels(steps: usize) -> Vec<Level> {
        karras_sigmas(HIGHEST_SIGMA, LOWEST_SIGMA, steps).map(|sigma| Level { sigma, timestep: sigma.ln() }).collect()
    }

    /// The motif, the ground's colour and the subject's, as places in the catalog. A colour past its end is unnamed.
    pub fn read(&self, caption: &str) -> Result<Reading, ComputeError> {
        let logits = to_host(self.network.read(&[caption.into()]))?;
        let best = |row: &[f32]| (0..CLASSES).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        Ok(std::array::from_fn(|slot| best(&logits[slot * CLASSES..])))
    }

    /// Does all the work that is the same at every step. `layout` comes from this model's catalog, and `seed` chooses
    /// the part of the scene that is shown.
    pub fn condition(&self, layout: &Layout, seed: u64) -> Result<Canvas<'_>, ComputeError> {
        self.condition_part(layout, seed, Area::whole(layout.size))
    }

    /// The same for only the cells that a part of the poster touches.
    pub fn condition_part(&self, layout: &Layout, seed: u64, part: Area) -> Result<Canvas<'_>, ComputeError> {
        let scene = (self.read(&layout.caption)?, gaussian_noise(seed, 1)[0].tanh());
        let colors = self.text_colors(layout, scene)?;
        let boxes: Vec<_> = layout.boxes.iter().zip(colors).collect();
        Ok(Canvas::new(&self.network, (layout.size, part), Some(scene), &self.catalog.fonts, &boxes))
    }

    /// One box's text alone, white on black, in the layout's shape. It can be put on a picture from elsewhere.
    pub fn stencil(&self, layout: &Layout, index: usize) -> Tensor<4> {
        let boxes = [(&layout.boxes[index], Color::WHITE)];
        Canvas::new(&self.network, (layout.size, Area::whole(layout.size)), None, &self.catalog.fonts, &boxes).at_once()
    }

    /// Each box's own colour, or else black or white, whichever stands out more from a small preview of the background.
    fn text_colors(&self, layout: &Layout, scene: (Reading, f32)) -> Result<Vec<Color>, ComputeError> {
        if let Some(colors) = layout.boxes.iter().map(|it| it.color).collect() {
            return Ok(colors);
        }
        let scale = (PREVIEW_HEIGHT as f32 / layout.size.height as f32).min(1.0);
        let [width, height] = [layout.size.width, layout.size.height].map(|side| (side as f32 * scale).ceil() as usize);
        let size = Size::new(width as u32, height as u32);
        let preview = Canvas::new(&self.network, (size, Area::whole(size)), Some(scene), &[], &[]).at_once();
        let (stride, pixels) = (preview.dims()[2], to_host(preview)?);
        let behind = |x: usize, y: usize| {
            let at = (y.min(height - 1) * stride + x.min(width - 1)) * 3;
            Color(std::array::from_fn(|channel| (127.5 * (pixels[at + channel] + 1.0)) as u8))
        };
        let contrasting = |ink: [f32; 4]| {
            let [left, top, right, bottom] = ink.map(|edge| (edge * scale) as usize);
            Color::standing_out((top..=bottom).flat_map(|y| (left..=right).map(move |x| behind(x, y))))
        };
        Ok(layout.boxes.iter().map(|it| it.color.unwrap_or_else(|| contrasting(it.typeset.ink))).collect())
    }
}
