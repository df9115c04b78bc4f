//! A model's file, and the model loaded from it.

use std::path::Path;

use burn::Tensor;
use glyph_byt5::GlyphFiles;
use glyph_design::{Area, Color, Size};
use glyph_diffusion::{Level, karras_sigmas};
use glyph_nn::{Compute, ComputeError, TensorFile, WeightsError, to_host};

use crate::network::{CLASSES, HIGHEST_SIGMA, LOWEST_SIGMA, Network};
use crate::sheet::Reading;
use crate::{Brief, Canvas, Catalog, FusionFile, Layout, Look, NanoError, Stylist};

/// The height of the preview from which text colours are chosen.
const PREVIEW_HEIGHT: u32 = 64;

/// Either small model's file.
pub enum SmallFile {
    /// The embedded model, or one like it.
    Nano(NanoFile),
    /// The one with the paper's fusion.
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
    /// In place of a path, the model that is part of the program.
    pub const EMBEDDED: &str = "embedded";

    /// The model that is part of the program.
    pub fn embedded() -> Result<Self, NanoError> {
        Self::new(TensorFile::from_static("the embedded model", include_bytes!("../model/nano.safetensors"))?)
    }

    /// A `model.safetensors` that training wrote.
    pub fn open(path: &Path) -> Result<Self, NanoError> {
        Self::new(TensorFile::open(path)?)
    }

    /// As a recipe names one: `embedded`, a run's folder, or a file.
    pub fn named(path: &Path) -> Result<Self, NanoError> {
        match path {
            _ if path == Path::new(Self::EMBEDDED) => Self::embedded(),
            _ if path.is_dir() => Self::open(&path.join("model.safetensors")),
            _ => Self::open(path),
        }
    }

    fn new(file: TensorFile) -> Result<Self, NanoError> {
        Ok(Self { catalog: Catalog::of(&file)?, file })
    }

    /// What it can draw.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The tensors that draw, and those of the stylist, of which there are none until it is tuned.
    pub fn parts(&self) -> [TensorFile; 2] {
        [true, false].map(|draws| self.file.clone().without(|name| name.starts_with(Stylist::PREFIX) == draws))
    }

    /// Reads the weights.
    pub fn load(&self, compute: &Compute) -> Result<Nano, WeightsError> {
        let [network, stylist] = self.parts();
        let network = network.load(compute, &[], |weights| Network::new(weights, &self.catalog))?;
        // It is tiny, and rounding would give a seed another look.
        let stylist = match stylist.names().next() {
            Some(_) => stylist.load(&compute.exact(), &[], Stylist::new)?,
            None => Stylist::untuned(&compute.exact()),
        };
        Ok(Nano { network, stylist, catalog: self.catalog.clone() })
    }
}

/// A loaded model.
pub struct Nano {
    pub(crate) network: Network,
    /// Chooses looks.
    pub stylist: Stylist,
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

    /// What the stylist is told. `layout` comes from this model's catalog, and `reading` from its caption.
    pub fn brief(&self, layout: &Layout, reading: Reading) -> Brief {
        Brief::new(layout, reading, &self.network.compute.exact())
    }

    /// The look that a seed gives.
    pub fn look(&self, layout: &Layout, reading: Reading, seed: u64) -> Result<Look, ComputeError> {
        self.stylist.look(&self.brief(layout, reading), seed)
    }

    /// Does all the work that is the same at every step, for the cells that a part of the poster touches.
    pub fn condition(&self, layout: &Layout, scene: (Reading, Look), part: Area) -> Result<Canvas<'_>, ComputeError> {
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
    fn text_colors(&self, layout: &Layout, scene: (Reading, Look)) -> Result<Vec<Color>, ComputeError> {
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
