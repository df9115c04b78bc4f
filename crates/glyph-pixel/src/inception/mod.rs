//! InceptionV3, frozen: a teacher in training, and the eye of the metrics.

mod network;

use std::path::Path;

use burn::Tensor;
use glyph_nn::{Compute, Linear, TensorFile, Weights, WeightsError, model_file, to_host};
use image::RgbImage;
use sha2::{Digest, Sha256};

use crate::PixelError;
pub(crate) use network::Layer;

const INPUT_SIDE: usize = 299;
/// The graph of 2015 that standard FID uses has so many classes.
const STANDARD_CLASSES: usize = 1008;
/// How the SHA-256 of `pt_inception-2015-12-05-6726825d.pth` starts, as PyTorch's convention for such names has it.
const STANDARD_HASH: [u8; 4] = 0x6726_825d_u32.to_be_bytes();

/// A file of its weights.
pub struct InceptionFile {
    file: TensorFile,
    classes: usize,
    name: String,
    is_standard: bool,
}

impl InceptionFile {
    /// The weights that are used unless others are named.
    pub const USUAL: &str = "timm/inception_v3.tv_in1k";

    /// `model` is a name on Hugging Face, a folder, or a file with torchvision's names.
    pub fn open(model: &Path) -> Result<Self, WeightsError> {
        let path = model_file(model, &["model.safetensors", "pytorch_model.bin"])?;
        let file = TensorFile::open(&path)?
            .without(|name| name.starts_with("AuxLogits.") || name.ends_with("num_batches_tracked"));
        if file.any_shape("Mixed_7c.branch1x1.conv.weight").is_none() {
            return Err(WeightsError::file(&path, "it is not an InceptionV3 with torchvision's names"));
        }
        let [classes, _] = file.shape("fc.weight")?;
        let hash = || std::fs::read(&path).map(Sha256::digest);
        let is_standard = classes == STANDARD_CLASSES && hash().is_ok_and(|hash| hash.starts_with(&STANDARD_HASH));
        Ok(Self { file, classes, name: model.display().to_string(), is_standard })
    }

    /// Changes if the weights do.
    pub fn digest(&self) -> Result<u64, WeightsError> {
        self.file.digest()
    }

    /// Reads the weights.
    pub fn load(&self, compute: &Compute) -> Result<Inception, WeightsError> {
        let build = |weights: &Weights| Inception {
            trunk: network::trunk(weights, self.classes == STANDARD_CLASSES),
            classifier: Linear::new(&weights.at("fc"), [self.classes, Inception::FEATURES]),
            name: self.name.clone(),
            is_standard: self.is_standard,
            compute: compute.clone(),
        };
        self.file.load(compute, &[], build)
    }

    /// Only the first three convolutions, through which gradients can pass.
    pub(crate) fn stem(&self, compute: &Compute) -> Result<Layer, WeightsError> {
        let file = self.file.clone().without(|name| !name.starts_with("Conv2d_1") && !name.starts_with("Conv2d_2"));
        file.load(compute, &[], |weights| network::stem(weights, true))
    }
}

/// The network.
pub struct Inception {
    /// What its weights were opened as.
    pub name: String,
    /// Whether they are those of standard FID.
    pub is_standard: bool,
    trunk: Layer,
    classifier: Linear,
    compute: Compute,
}

/// What it makes of one picture.
#[derive(Clone, Debug)]
pub struct Seen {
    /// The pooled output of its last block.
    pub features: Vec<f32>,
    /// One for each class. With the standard graph they have no bias, as the Inception Score has always been taken.
    pub logits: Vec<f32>,
}

/// As `pytorch-fid` resizes: bilinear, between the pixels' centres, and without antialiasing. Values run from −1 to 1.
fn resized(picture: &RgbImage) -> Vec<f32> {
    let taps = |side: u32| {
        let tap = |index: usize| {
            let at = ((index as f32 + 0.5) * (side as f32 / INPUT_SIDE as f32) - 0.5).max(0.0);
            [(at as u32, 1.0 - at.fract()), ((at as u32 + 1).min(side - 1), at.fract())]
        };
        (0..INPUT_SIDE).map(tap).collect::<Vec<_>>()
    };
    let (rows, columns, mut values) =
        (taps(picture.height()), taps(picture.width()), Vec::with_capacity(INPUT_SIDE.pow(2) * 3));
    for (row, column) in rows.iter().flat_map(|row| columns.iter().map(move |column| (row, column))) {
        let mut sums = [-1.0; 3];
        for (&(y, down), &(x, across)) in row.iter().flat_map(|y| column.iter().map(move |x| (y, x))) {
            sums.iter_mut()
                .zip(picture[(x, y)].0)
                .for_each(|(sum, value)| *sum += down * across * f32::from(value) / 127.5);
        }
        values.extend(sums);
    }
    values
}

impl Inception {
    /// The number of its features.
    pub const FEATURES: usize = 2048;

    /// Looks at a whole picture of any size.
    pub fn see(&self, picture: &RgbImage) -> Result<Seen, PixelError> {
        let maps = self.trunk.forward(self.compute.tensor(resized(picture), [1, INPUT_SIDE, INPUT_SIDE, 3]));
        let features: Tensor<2> = maps.flatten(0, 2).mean_dim(0);
        let logits = self.classifier.forward(features.clone());
        let bias = self.classifier.bias().filter(|_| logits.dims()[1] == STANDARD_CLASSES);
        let logits = to_host(bias.into_iter().fold(logits, |logits, bias| logits - bias.unsqueeze()))?;
        match logits.iter().all(|logit| logit.is_finite()) {
            true => Ok(Seen { features: to_host(features)?, logits }),
            false => Err(PixelError::NotFinite("InceptionV3")),
        }
    }
}
