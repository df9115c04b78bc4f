//! 3×3 convolutions over `[images, height, width, channels]`. Each task computes one patch of the result.

mod direct;
mod gradient;
mod window;
mod winograd;

use rayon::prelude::*;

use crate::{
    ChannelAffine, Element, Format, Isa, WeightRows,
    output::Scatter,
    packed::Packed,
    product::{Ending, Finish},
};
use window::Source;

/// How a convolution changes the size of its image. The padding is always one pixel of zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resample {
    /// Stride 1.
    Keep,
    /// Stride 2.
    Halve,
    /// Nearest-neighbour doubling first.
    Double,
}

impl Resample {
    /// The length of an output side.
    pub fn side(self, input: usize) -> usize {
        match self {
            Self::Keep => input,
            Self::Halve => input.div_ceil(2),
            Self::Double => input * 2,
        }
    }
}

#[derive(Debug)]
enum Filters {
    Direct(Vec<Packed>),
    Winograd(Packed),
}

/// The packed weights of a convolution.
#[derive(Debug)]
pub struct Convolution {
    isa: Isa,
    resample: Resample,
    inputs: usize,
    outputs: usize,
    filters: Filters,
}

/// A rectangle of one image of the result.
#[derive(Clone, Copy)]
struct Patch {
    image: usize,
    corner: [usize; 2],
    size: [usize; 2],
    /// The rows and columns of the whole image.
    within: [usize; 2],
}

impl Patch {
    /// The number of the pixel at `(y, x)` from the corner, counting through all images.
    #[inline(always)]
    fn pixel(&self, y: usize, x: usize) -> usize {
        (self.image * self.within[0] + self.corner[0] + y) * self.within[1] + self.corner[1] + x
    }
}

impl Convolution {
    /// Packs weights `[outputs, inputs, 3, 3]`. A layer of middling width is transformed for Winograd's method, in
    /// `Int16`, unless `format` promises more precision or the processor multiplies it faster.
    pub fn new(isa: Isa, format: Format, shape: [usize; 2], resample: Resample, weights: WeightRows) -> Self {
        let transformed = !matches!(format, Format::F32 | Format::F16)
            && isa.arithmetic(format) != Format::Int8
            && winograd::pays(shape, resample);
        let filters = match transformed {
            true => Filters::Winograd(winograd::pack(isa, shape, weights)),
            false => Filters::Direct(direct::pack(isa, format, shape, resample, weights)),
        };
        Self { isa, resample, outputs: shape[0], inputs: shape[1], filters }
    }

    /// The shape of the result for an input of `[images, height, width]`.
    pub fn output_shape(&self, [images, height, width]: [usize; 3]) -> [usize; 4] {
        [images, self.resample.side(height), self.resample.side(width), self.outputs]
    }

    /// Convolves `input`, or `silu(norm(input))` if there is a `norm`.
    pub fn apply<E: Element>(
        &self,
        input: &[E],
        shape: [usize; 3],
        norm: Option<&ChannelAffine>,
        bias: &[f32],
    ) -> Vec<E> {
        let len = self.output_shape(shape).iter().product();
        // SAFETY: the patches cover every pixel.
        unsafe { Scatter::build(len, |output| self.write(input, shape, norm, bias, output)) }
    }

    /// Adds the result of [`apply`](Self::apply) to `residual`.
    pub fn apply_onto<E: Element>(
        &self,
        input: &[E],
        shape: [usize; 3],
        norm: Option<&ChannelAffine>,
        bias: &[f32],
        residual: &mut [E],
    ) {
        assert_eq!(residual.len(), self.output_shape(shape).iter().product());
        Scatter::onto(residual, |output| self.write(input, shape, norm, bias, output));
    }

    fn write<E: Element>(
        &self,
        input: &[E],
        shape: [usize; 3],
        norm: Option<&ChannelAffine>,
        bias: &[f32],
        output: &Scatter<E>,
    ) {
        assert_eq!(input.len(), shape.iter().product::<usize>() * self.inputs);
        let source = Source { isa: self.isa, values: input, size: [shape[1], shape[2]], channels: self.inputs, norm };
        let [images, height, width, outputs] = self.output_shape(shape);
        let largest = match self.filters {
            Filters::Direct(_) => direct::patch_size(self.resample),
            Filters::Winograd(_) => winograd::PATCH_SIZE,
        };
        let (down, across) = (height.div_ceil(largest[0]), width.div_ceil(largest[1]));
        (0..images * down * across).into_par_iter().for_each(|index| {
            let corner = [index / across % down * largest[0], index % across * largest[1]];
            let size = [largest[0].min(height - corner[0]), largest[1].min(width - corner[1])];
            let patch = Patch { image: index / (down * across), corner, size, within: [height, width] };
            let finish = Finish { bias: Some(bias), ending: Ending::Plain, output, width: outputs, targets: &[] };
            // SAFETY: patches do not overlap.
            unsafe {
                match &self.filters {
                    Filters::Direct(phases) => direct::convolve(&source, phases, self.resample, patch, finish),
                    Filters::Winograd(filters) => winograd::convolve(&source, filters, self.resample, patch, finish),
                }
            }
        });
    }
}
