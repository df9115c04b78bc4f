//! The box-level and the hard-negative contrastive losses.

use burn::Tensor;

/// One row for each version of each box, `[rows, width]`. The versions of a box follow each other.
#[derive(Clone, Debug)]
pub struct Features {
    /// Of the pictures.
    pub image: Tensor<2>,
    /// Of their texts.
    pub text: Tensor<2>,
}

impl Features {
    /// Cosines `[groups, images, texts]` within each run of `size` rows.
    pub fn similarities(&self, size: usize) -> Tensor<3> {
        let [image, text] = self.unit().map(|rows| rows.reshape([-1, size as i64, self.image.dims()[1] as i64]));
        image.matmul(text.swap_dims(1, 2))
    }

    fn unit(&self) -> [Tensor<2>; 2] {
        [&self.image, &self.text].map(|rows| rows.clone() / (rows.clone().square().sum_dim(1) + 1e-24).sqrt())
    }

    /// The cross-entropy of finding each image's text and each text's image, among `size` rows.
    fn contrast(&self, size: usize, log_scale: Tensor<1>) -> Tensor<1> {
        let (scale, [image, text]) = (log_scale.exp().unsqueeze::<3>(), self.unit());
        let (cosines, right) = (self.similarities(size), (image * text).sum_dim(1).reshape([-1, size as i64, 1]));
        // The right answer is subtracted before scaling by up to 100, which would magnify the rounding.
        let [by_image, by_text] = [(2, right.clone()), (1, right.swap_dims(1, 2))].map(|(axis, right)| {
            let margins = (cosines.clone() - right) * scale.clone();
            let highest = margins.clone().inner().max_dim(axis);
            ((margins - highest.clone()).exp().sum_dim(axis).log() + highest).mean()
        });
        (by_image + by_text) / 2.0
    }
}

/// The loss over all rows, and that within each box's `versions`, which counts `weight` times as much. Their sum is
/// minimised. `log_scales` has one value for each.
pub fn contrastive_losses(features: &Features, versions: usize, log_scales: Tensor<1>, weight: f64) -> [Tensor<1>; 2] {
    [(0, features.image.dims()[0], 1.0), (1, versions, weight)].map(|(index, size, share)| {
        features.contrast(size, log_scales.clone().narrow(0, index, 1)) * (2.0 * share / (1.0 + weight))
    })
}
