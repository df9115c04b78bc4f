//! GroupNorm, split into its statistics and a map for each channel, which a convolution applies as it reads.

use rayon::prelude::*;

use crate::{
    Element, Isa,
    output::{in_pieces, piece_of_rows},
};

/// `x·scale + shift`, with one pair for each channel of each image.
#[derive(Debug)]
pub struct ChannelAffine {
    channels: usize,
    scale: Vec<f32>,
    shift: Vec<f32>,
}

impl ChannelAffine {
    /// The map that GroupNorm applies to `input` of `[images, pixels, weight.len()]`.
    pub fn group_norm(
        isa: Isa,
        input: &[impl Element],
        images: usize,
        groups: usize,
        (weight, bias): (&[f32], &[f32]),
        epsilon: f32,
    ) -> Self {
        let (channels, group_width) = (weight.len(), weight.len() / groups);
        let (mut scale, mut shift) = (Vec::new(), Vec::new());
        for image in input.chunks(input.len() / images) {
            let parts: Vec<_> = image.par_chunks(256 * channels).map(|pixels| moments(isa, pixels, channels)).collect();
            for group in (0..channels).step_by(group_width).map(|first| first..first + group_width) {
                let count = (image.len() / groups) as f64;
                let members = parts.iter().flat_map(|part| &part[group.clone()]);
                let [mean, square] = members.fold([0.0; 2], |sums, part| [0, 1].map(|i| sums[i] + part[i] / count));
                let inverse = 1.0 / (square - mean * mean + f64::from(epsilon)).sqrt();
                for channel in group {
                    let gain = inverse * f64::from(weight[channel]);
                    scale.push(gain as f32);
                    shift.push((f64::from(bias[channel]) - mean * gain) as f32);
                }
            }
        }
        Self { channels, scale, shift }
    }

    /// Maps every pixel of the images that the statistics came from.
    pub fn apply(&self, isa: Isa, input: &[f32]) -> Vec<f32> {
        let image_len = input.len() / (self.scale.len() / self.channels);
        in_pieces(input.len(), piece_of_rows(self.channels), |start, output| {
            isa.vectorise(
                #[inline(always)]
                || {
                    for (offset, output) in (start..).step_by(self.channels).zip(output.chunks_exact_mut(self.channels))
                    {
                        self.map(offset / image_len, &input[offset..][..self.channels], output, |value| value);
                    }
                },
            );
        })
    }

    #[inline(always)]
    pub(crate) fn map(&self, image: usize, pixel: &[impl Element], output: &mut [f32], then: impl Fn(f32) -> f32) {
        let pairs = self.scale[image * self.channels..].iter().zip(&self.shift[image * self.channels..]);
        for ((output, x), (&scale, &shift)) in output.iter_mut().zip(pixel).zip(pairs) {
            *output = then(x.widen().mul_add(scale, shift));
        }
    }
}

/// Each channel's sum and sum of squares. They are taken about the first pixel, so that a large mean costs no precision.
fn moments(isa: Isa, pixels: &[impl Element], channels: usize) -> Vec<[f64; 2]> {
    let (origin, count) = (&pixels[..channels], (pixels.len() / channels) as f64);
    let (mut sums, mut squares) = (vec![0.0f32; channels], vec![0.0f32; channels]);
    isa.vectorise(
        #[inline(always)]
        || {
            for pixel in pixels.chunks_exact(channels) {
                for ((sum, square), (x, origin)) in sums.iter_mut().zip(&mut squares).zip(pixel.iter().zip(origin)) {
                    let offset = x.widen() - origin.widen();
                    *sum += offset;
                    *square = offset.mul_add(offset, *square);
                }
            }
        },
    );
    let about_zero = |channel: usize| {
        let [origin, sum, square] = [origin[channel].widen(), sums[channel], squares[channel]].map(f64::from);
        [sum + count * origin, square + 2.0 * origin * sum + count * origin * origin]
    };
    (0..channels).map(about_zero).collect()
}
