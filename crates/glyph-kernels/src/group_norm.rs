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
    /// The mean and the inverse deviation of each one's group.
    statistics: Vec<[f32; 2]>,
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
        let (mut scale, mut shift, mut statistics) = (Vec::new(), Vec::new(), Vec::new());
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
                    statistics.push([mean as f32, inverse as f32]);
                    shift.push((f64::from(bias[channel]) - mean * gain) as f32);
                }
            }
        }
        Self { channels, scale, shift, statistics }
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

    /// The gradients of the input, the weight and the bias, given that of the result of [`apply`](Self::apply).
    pub fn gradients(&self, isa: Isa, groups: usize, input: &[f32], slope: &[f32]) -> [Vec<f32>; 3] {
        let (channels, image_len) = (self.channels, input.len() / (self.scale.len() / self.channels));
        let (means, inverses): (Vec<_>, Vec<_>) =
            self.statistics.iter().map(|&[mean, inverse]| (mean, inverse)).unzip();
        let (mut of_weight, mut of_bias) = (vec![0.0; channels], vec![0.0; channels]);
        // The input's gradient is `scale·slope − tilt·(x − mean) − offset`, and the last two are the same in a group.
        let (mut tilts, mut offsets) = (Vec::new(), Vec::new());
        for (first, (image, slope)) in (0..).step_by(channels).zip(input.chunks(image_len).zip(slope.chunks(image_len)))
        {
            let pieces = image.par_chunks(256 * channels).zip(slope.par_chunks(256 * channels));
            let parts: Vec<_> =
                pieces.map(|(x, slope)| slope_sums(isa, x, slope, &means[first..][..channels])).collect();
            for group in (0..channels).step_by(channels / groups).map(|start| start..start + channels / groups) {
                let (mut tilt, mut offset, count) = (0.0, 0.0, (image_len / groups) as f32);
                for channel in group.clone() {
                    let [plain, centred] = [0, 1].map(|sum| parts.iter().map(|part| part[sum][channel]).sum::<f32>());
                    let (scale, inverse) = (self.scale[first + channel], inverses[first + channel]);
                    of_weight[channel] += centred * inverse;
                    of_bias[channel] += plain;
                    tilt += scale * centred * inverse * inverse / count;
                    offset += scale * plain / count;
                }
                tilts.extend(group.clone().map(|_| tilt));
                offsets.extend(group.map(|_| offset));
            }
        }
        let of_input = in_pieces(input.len(), piece_of_rows(channels), |start, output| {
            isa.vectorise(
                #[inline(always)]
                || {
                    for (at, output) in (start..).step_by(channels).zip(output.chunks_exact_mut(channels)) {
                        let [x, slope] = [input, slope].map(|values| &values[at..][..channels]);
                        let [scale, tilt, mean, offset] = [&self.scale, &tilts, &means, &offsets]
                            .map(|values| &values[at / image_len * channels..][..channels]);
                        for c in 0..channels {
                            output[c] = scale[c] * slope[c] - tilt[c] * (x[c] - mean[c]) - offset[c];
                        }
                    }
                },
            );
        });
        [of_input, of_weight, of_bias]
    }

    #[inline(always)]
    pub(crate) fn map(&self, image: usize, pixel: &[impl Element], output: &mut [f32], then: impl Fn(f32) -> f32) {
        let pairs = self.scale[image * self.channels..].iter().zip(&self.shift[image * self.channels..]);
        for ((output, x), (&scale, &shift)) in output.iter_mut().zip(pixel).zip(pairs) {
            *output = then(x.widen().mul_add(scale, shift));
        }
    }
}

/// Each channel's sums of `slope` and of `slope·(x − mean)`.
fn slope_sums(isa: Isa, x: &[f32], slope: &[f32], means: &[f32]) -> [Vec<f32>; 2] {
    let (mut plain, mut centred) = (vec![0.0; means.len()], vec![0.0; means.len()]);
    isa.vectorise(
        #[inline(always)]
        || {
            for (x, slope) in x.chunks_exact(means.len()).zip(slope.chunks_exact(means.len())) {
                for c in 0..means.len() {
                    plain[c] += slope[c];
                    centred[c] += slope[c] * (x[c] - means[c]);
                }
            }
        },
    );
    [plain, centred]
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
