//! Three ways to attend: flash attention where it applies, two products for long sequences, and else directly.

use burn::Tensor;
use burn::tensor::{DType, Device, Int, TensorData};
use glyph_kernels::Region;

use super::kernels::{Grid, Source, arguments};
use super::operation::{Address, Failure, Operand, Queue, operation};
use super::product::{Product, WORKSPACE};
use crate::{Attention, Regions};

/// As in `flash.cu`: the width of a head, and a block's warps, each of which has 16 queries.
const FLASH_HEAD: usize = 64;
const FLASH_WARPS: usize = 8;
/// With fewer keys, launching three kernels for each head costs more than products save.
const KEYS_WORTH_PRODUCTS: usize = 512;
/// How many scores are kept at a time.
const BAND_SCORES: usize = 1 << 25;

/// The table that `attention.cu` describes. Masks are whole words of 64 bits.
pub fn mask_table(regions: &[Region], [queries, keys]: [usize; 2], device: &Device) -> Tensor<1, Int> {
    let (first, words) = (queries.next_multiple_of(2), 2 * keys.div_ceil(64));
    let (mut table, length) = (vec![first as i32; first], first + regions.len() * words);
    table.resize(length, 0);
    for (region, mask) in regions.iter().zip((first..).step_by(words)) {
        region.queries.iter().for_each(|&query| table[query] = mask as i32);
        region.keys.iter().for_each(|key| table[mask + key / 32] |= 1 << (key % 32));
    }
    Tensor::from_data(TensorData::new(table, [length]), (device, DType::I32))
}

#[derive(Clone, Copy)]
struct Sizes {
    sequences: usize,
    /// In each sequence.
    queries: usize,
    keys: usize,
    heads: usize,
    head_width: usize,
    scale: f32,
}

pub fn attend(attention: &Attention, [query, key, value]: [Tensor<2>; 3], regions: &Regions) -> Tensor<2> {
    let (shape @ [rows, width], all_keys, dtype, heads) = (query.dims(), key.dims()[0], query.dtype(), attention.heads);
    let (even, head_width) = (regions.as_even_sequences(all_keys), width / heads);
    let table = even.is_none().then(|| regions.table([rows, all_keys], &query.device()));
    let (sequences, scale) = (even.unwrap_or(1), attention.scale.unwrap_or((head_width as f32).sqrt().recip()));
    let (queries, keys) = (rows / sequences, all_keys / sequences);
    let reach = attention.relative_bias.as_ref().map(|bias| bias.dims()[1] / 2);
    let [query, key, value] = [query, key, value].map(Operand::of);
    let table = table.map(Operand::of_integers);

    if reach.is_none() && head_width == FLASH_HEAD && dtype != DType::F32 {
        let grid = Grid::new([queries.div_ceil(16 * FLASH_WARPS), heads, sequences], [32 * FLASH_WARPS, 1]);
        operation([query, key, value, table], shape, [], move |queue, out, [query, key, value, table], []| {
            let arguments = arguments![out, query, key, value, table, queries, keys, scale];
            queue.launch((Source::Flash, "attend_in_tiles"), head_width, grid, arguments)
        })
    } else if reach.is_none() && table.is_none() && keys >= KEYS_WORTH_PRODUCTS {
        let sizes = Sizes { sequences, queries, keys, heads, head_width, scale };
        let scratch = [sizes.band() * keys * size_of::<f32>(), sizes.band() * keys * dtype.size(), WORKSPACE];
        operation([query, key, value], shape, scratch, move |queue, out, operands, scratch| {
            sizes.attend_by_products(queue, out, operands, scratch)
        })
    } else {
        let shared_bytes = 4 * (2 * head_width + 32) * size_of::<f32>();
        let grid = Grid { shared_bytes, ..Grid::new([rows.div_ceil(4), heads, 1], [32, 4]) };
        let (bias, reach) = (attention.relative_bias.clone().and_then(Operand::of), reach.unwrap_or(0));
        operation(
            [query, key, value, table, bias],
            shape,
            [],
            move |queue, out, [query, key, value, table, bias], []| {
                let arguments =
                    arguments![out, query, key, value, table, bias, rows, queries, keys, head_width, reach, scale];
                queue.launch((Source::Attention, "attend_directly"), head_width, grid, arguments)
            },
        )
    }
}

impl Sizes {
    /// The queries whose scores are kept together.
    fn band(self) -> usize {
        (BAND_SCORES / self.keys).clamp(1, self.queries)
    }

    fn attend_by_products(
        self,
        queue: &Queue,
        out: Address,
        [query, key, value]: [Address; 3],
        [scores, shares, workspace]: [Address; 3],
    ) -> Result<(), Failure> {
        let Self { sequences, queries, keys, heads, head_width, scale } = self;
        let width = heads * head_width;
        for (sequence, head) in (0..sequences * heads).map(|index| (index / heads, index % heads)) {
            let at = |address, row: usize| queue.past(address, row * width + head * head_width);
            let [key, value] = [key, value].map(|address| at(address, sequence * keys));
            for first in (0..queries).step_by(self.band()) {
                let rows = self.band().min(queries - first);
                let [query, out] = [query, out].map(|address| at(address, sequence * queries + first));
                let scoring =
                    Product { pitches: [width, width, keys], wide: true, ..Product::linear(rows, [keys, head_width]) };
                queue.multiply(scoring, scores, [query, key, 0, 0], workspace)?;
                let grid = Grid::new([rows, 1, 1], [512, 1]);
                queue.launch(
                    (Source::Attention, "softmax"),
                    head_width,
                    grid,
                    arguments![shares, scores, keys, scale],
                )?;
                let mixing = Product::linear(rows, [head_width, keys]);
                let mixing = Product { pitches: [keys, width, width], transposed: false, ..mixing };
                queue.multiply(mixing, out, [shares, value, 0, 0], workspace)?;
            }
        }
        Ok(())
    }
}
