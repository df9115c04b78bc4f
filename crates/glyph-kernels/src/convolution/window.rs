//! What a patch reads of its input.

use crate::{Activation, ChannelAffine, Element, Isa, element::widen_into};

/// The input of a convolution: `values`, or `silu(norm(values))`.
pub(super) struct Source<'a, E> {
    pub isa: Isa,
    pub values: &'a [E],
    pub size: [usize; 2],
    pub channels: usize,
    pub norm: Option<&'a ChannelAffine>,
}

/// A rectangle of an image that has been enlarged `zoom` times, and then given a border of zeros.
pub(super) struct Window {
    pub image: usize,
    pub zoom: usize,
    pub corner: [usize; 2],
    pub size: [usize; 2],
    /// Values in a pixel. Those past the input's channels are zero.
    pub channels: usize,
}

impl<E: Element> Source<'_, E> {
    pub fn read(&self, Window { image, zoom, corner, size, channels }: Window) -> Vec<f32> {
        let mut window = vec![0.0; size[0] * size[1] * channels];
        let place = |axis: usize, offset: usize| (corner[axis] + offset).wrapping_sub(1) / zoom;
        self.isa.vectorise(
            #[inline(always)]
            || {
                for (row, pixels) in window.chunks_exact_mut(size[1] * channels).enumerate() {
                    for (column, target) in pixels.chunks_exact_mut(channels).enumerate() {
                        let (y, x) = (place(0, row), place(1, column));
                        if y >= self.size[0] || x >= self.size[1] {
                            continue;
                        }
                        let start = ((image * self.size[0] + y) * self.size[1] + x) * self.channels;
                        let pixel = &self.values[start..][..self.channels];
                        match self.norm {
                            Some(norm) => norm.map(image, pixel, target, |value| Activation::Silu.value(value)),
                            None => widen_into(pixel, target),
                        }
                    }
                }
            },
        );
        window
    }
}
