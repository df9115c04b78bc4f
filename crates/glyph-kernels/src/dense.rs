//! Linear layers and their gradients.

use rayon::prelude::*;

use crate::{
    Element, Format, Isa, WeightRows,
    element::widen_into,
    format::encode_inputs,
    math::add_scaled,
    output::{PIECE, Scatter},
    packed::Packed,
    product::{Ending, Finish, GATED, Rows, multiply, transposed_product},
    tile::{PANEL, ROWS},
};

/// The most rows that one task encodes and multiplies; at SDXL's widths they stay in the second-level cache.
const ROW_BLOCK: usize = 180;

/// The packed weights of a linear layer.
#[derive(Debug)]
pub struct Dense {
    isa: Isa,
    packed: Packed,
    inputs: usize,
    outputs: usize,
    ending: Ending,
}

impl Dense {
    /// `x · Wᵀ` for weights `[outputs, inputs]`.
    pub fn new(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], weights: WeightRows) -> Self {
        Self {
            isa,
            packed: Packed::from_columns(isa, format, outputs, inputs, weights),
            inputs,
            outputs,
            ending: Ending::Plain,
        }
    }

    /// GEGLU, `a ⊙ gelu(g)` with `[a; g] = x · Wᵀ`, for weights `[2 · outputs, inputs]`.
    pub fn geglu(isa: Isa, format: Format, [outputs, inputs]: [usize; 2], weights: WeightRows) -> Self {
        let columns = 2 * outputs.next_multiple_of(GATED);
        let packed =
            Packed::from_columns(isa, format, columns, inputs, &|column, values| match geglu_row(column, outputs) {
                Some(row) => weights(row, values),
                None => values.fill(0.0),
            });
        Self { isa, packed, inputs, outputs, ending: Ending::Gated }
    }

    /// `x · W` for `W` of `[inputs, outputs]`, which carries a gradient back through a layer. `format` is `F32` or `Bf16`.
    pub fn transposed(isa: Isa, format: Format, [inputs, outputs]: [usize; 2], weights: &[f32]) -> Self {
        let packed = Packed::from_rows(isa, format, outputs, inputs, |row| &weights[row * outputs..][..outputs]);
        Self { isa, packed, inputs, outputs, ending: Ending::Plain }
    }

    /// The same for weights that are read a row at a time.
    pub fn transposed_from(isa: Isa, format: Format, [inputs, outputs]: [usize; 2], weights: WeightRows) -> Self {
        Self {
            isa,
            packed: Packed::from_read_rows(isa, format, outputs, inputs, weights),
            inputs,
            outputs,
            ending: Ending::Plain,
        }
    }

    /// Values in a row of the result.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Maps `[rows, inputs]` to `[rows, outputs]`.
    pub fn apply<E: Element>(&self, input: &[E], bias: Option<&[f32]>) -> Vec<E> {
        // SAFETY: `write` covers all rows and columns.
        unsafe { Scatter::build(input.len() / self.inputs * self.outputs, |output| self.write(input, bias, output)) }
    }

    /// Adds the result of [`apply`](Self::apply) to `residual`.
    pub fn apply_onto<E: Element>(&self, input: &[E], bias: Option<&[f32]>, residual: &mut [E]) {
        assert_eq!(residual.len(), input.len() / self.inputs * self.outputs);
        Scatter::onto(residual, |output| self.write(input, bias, output));
    }

    fn write<E: Element>(&self, input: &[E], bias: Option<&[f32]>, output: &Scatter<E>) {
        let (rows, width) = (input.len() / self.inputs, self.outputs);
        assert_eq!(input.len(), rows * self.inputs);
        let paired_bias: Option<Vec<_>> = bias.filter(|_| self.ending == Ending::Gated).map(|bias| {
            (0..self.packed.columns).map(|column| geglu_row(column, width).map_or(0.0, |row| bias[row])).collect()
        });
        let bias = paired_bias.as_deref().or(bias);
        let block = rows.div_ceil(rows.div_ceil(ROW_BLOCK).max(1)).max(1).next_multiple_of(ROWS);
        let format = self.isa.arithmetic(self.packed.format);
        let depth = self.packed.words * self.packed.format.per_word();
        let row_words = depth / format.per_word();

        input.par_chunks(block * self.inputs).enumerate().for_each(|(index, input)| {
            let count = input.len() / self.inputs;
            let (mut encoded, mut quantisation) = (Vec::new(), Vec::new());

            let words = if let Some(input) = E::as_f32(input).filter(|_| depth == self.inputs && format == Format::F32)
            {
                bytemuck::cast_slice(input)
            } else {
                encoded.resize(count * row_words, 0);
                let rows = input.par_chunks(self.inputs).zip(encoded.par_chunks_mut(row_words));
                let encode = |padded: &mut Vec<f32>, (row, words): (&[E], &mut [u32])| {
                    let row = E::as_f32(row).filter(|_| depth == self.inputs).unwrap_or_else(|| {
                        padded.resize(depth, 0.0);
                        widen_into(row, padded);
                        padded
                    });
                    encode_inputs(self.isa, format, row, words)
                };
                rows.with_min_len(PIECE.div_ceil(depth)).map_init(Vec::new, encode).collect_into_vec(&mut quantisation);
                &encoded[..]
            };
            let starts: Vec<_> = (0..count).map(|row| row * row_words).collect();
            let targets: Vec<_> = (0..count).map(|row| (index * block + row) * width).collect();
            let rows = Rows { words, starts: &starts, runs: &[0], step: 1, quantisation: &quantisation };
            let finish = Finish { bias, ending: self.ending, output, width, targets: &targets };
            // SAFETY: blocks have separate rows.
            unsafe { multiply(self.isa, &rows, &self.packed, &finish) };
        });
    }

    /// The gradient of weights `[outputs, inputs]`, from a layer's input and its result's gradient.
    /// `format` is `F32` or `Bf16`.
    pub fn weight_gradient(isa: Isa, format: Format, shape: [usize; 2], input: &[f32], gradient: &[f32]) -> Vec<f32> {
        let ([outputs, inputs], format) = (shape, isa.arithmetic(format));
        // Many rows through a narrow layer are taken in halves, so that what is packed is still in cache when it is read.
        let rows = input.len() / inputs;
        if rows > (2 * (inputs + outputs)).max(256) {
            let (input, gradient) = (input.split_at(rows / 2 * inputs), gradient.split_at(rows / 2 * outputs));
            let half = |input, gradient| move || Self::weight_gradient(isa, format, shape, input, gradient);
            let (mut total, rest) = rayon::join(half(input.0, gradient.0), half(input.1, gradient.1));
            isa.vectorise(
                #[inline(always)]
                || add_scaled(&mut total, 1.0, &rest),
            );
            return total;
        }
        let pack = |values: &[f32], width: usize| {
            Packed::from_rows(isa, format, width, values.len() / width, |row| &values[row * width..][..width])
        };
        transposed_product(isa, &pack(gradient, outputs), &pack(input, inputs))
    }
}

/// The row of a GEGLU's weights behind a packed column. Each panel has 32 values followed by their gates.
fn geglu_row(column: usize, outputs: usize) -> Option<usize> {
    let output = column / PANEL * GATED + column % GATED;
    (output < outputs).then_some(output + column % PANEL / GATED * outputs)
}
