//! A second small model, which is not embedded: the paper's own fusion, with box masks and no positions of characters.

mod network;
mod reach;
#[cfg(feature = "train")]
mod training;

use burn::Tensor;
use glyph_byt5::{ByteEncoder, FontTable, GlyphFiles, GlyphPrompt, Part};
use glyph_design::{Color, Design, DesignError, Size, Warning};
use glyph_diffusion::{Denoiser, Level};
use glyph_nn::{Compute, TensorFile, WeightsError};
use glyph_unet::CellRect;

use crate::layout::{SIDES, whole_cells};
use crate::network::trust;
use crate::sheet::CELL;
use network::{Conditioning, Network};
#[cfg(feature = "train")]
pub use training::{FusionRecipe, FusionTraining};

/// The key of its file's metadata that has the size which it was trained at.
const SIZE_KEY: &str = "size";

/// What it takes to check a design for such a model.
#[derive(Clone, Debug)]
pub struct FusionCatalog {
    /// Its fonts.
    pub fonts: FontTable,
    size: Size,
}

/// A design that it can draw.
#[derive(Clone, Debug)]
pub struct FusionLayout {
    /// The canvas.
    pub size: Size,
    grid: [usize; 2],
    caption: String,
    prompt: GlyphPrompt,
    cells: Vec<CellRect>,
}

impl FusionLayout {
    /// That of the image being denoised.
    pub fn shape(&self) -> [usize; 4] {
        whole_cells(self.size)
    }
}

impl FusionCatalog {
    /// Checks a design. It needs no weights.
    pub fn lay_out(&self, design: &Design, warnings: &mut Vec<Warning>) -> Result<FusionLayout, DesignError> {
        let size = design.size.unwrap_or(self.size).within(SIDES)?;
        let (boxes, grid) =
            (design.place(size, warnings)?, [size.height, size.width].map(|it| (it as usize).div_ceil(CELL)));
        let prompt = self.fonts.prompt(&boxes, Color::WHITE, warnings)?;
        let cells = boxes.iter().map(|placed| CellRect::within(placed.rect, size, grid, CELL)).collect();
        Ok(FusionLayout { size, grid, caption: design.caption.clone(), prompt, cells })
    }
}

/// An open model file, of which only the index has been read.
pub struct FusionFile {
    /// What it can draw.
    pub catalog: FusionCatalog,
    /// Its tensors.
    pub file: TensorFile,
}

impl FusionFile {
    pub(crate) fn new(file: TensorFile) -> Result<Self, WeightsError> {
        let (fonts, size) =
            (GlyphFiles::of(file.clone())?.fonts, file.metadata(SIZE_KEY).and_then(|it| it.parse().ok()));
        let reason = "it is a glyph encoder, and not a whole model; once it is trained with SDXL, give it as --glyph";
        let size = size.ok_or_else(|| WeightsError::File { path: file.path().into(), reason: reason.into() })?;
        Ok(Self { catalog: FusionCatalog { fonts, size }, file })
    }

    /// Reads the weights.
    pub fn load(self, compute: &Compute) -> Result<Fusion, WeightsError> {
        let sizes = ByteEncoder::sizes(&Part::Byt5.taken_from(self.file.clone()))?;
        let network =
            self.file.load(compute, &[], |weights| Network::new(weights, self.catalog.fonts.vocabulary(), sizes))?;
        Ok(Fusion { catalog: self.catalog, network })
    }
}

/// A loaded model.
pub struct Fusion {
    /// What it can draw.
    pub catalog: FusionCatalog,
    network: Network,
}

struct Conditioned<'a>(&'a Network, Conditioning);

impl Denoiser for Conditioned<'_> {
    fn denoise(&self, noisy: Tensor<4>, level: Level) -> Tensor<4> {
        self.0.forward(noisy * trust(level.sigma), &self.1)
    }
}

impl Fusion {
    /// Does all the work that is the same at every step. Its noise levels are the embedded model's.
    pub fn condition(&self, layout: &FusionLayout) -> impl Denoiser {
        Conditioned(&self.network, self.network.condition(&[layout], None))
    }
}
