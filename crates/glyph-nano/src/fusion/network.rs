//! The paper's fusion, small. A cell is told nothing but which box's tokens it may read.
//!
//! ```text
//! prompt, caption ─ ByT5 ─ + place in its span ─ mapper ─┬───────────────┐
//!                                                        ▼ (box masks)   ▼ (box masks)
//! noisy cell ─ stem ──────────────────────────────── attention ─ reach ─ 3 × attention ─ clean cell
//! ```

use std::ops::Range;

use burn::Tensor;
use glyph_byt5::{ByteEncoder, END_OF_TEXT, Mapper, Part, Sequences, T5Sizes, TOKEN_LIMIT, byte_tokens};
use glyph_nn::{Compute, Context, CrossBlock, Dropout, Dropping, Embedding, Linear, Norm, Region, Regions, Weights};
use glyph_unet::RegionMap;

use super::FusionLayout;
use super::reach::Reach;
use crate::sheet::{AREA, CELL};

pub const WIDTH: usize = 96;
pub const HIDDEN: usize = 192;
const HEADS: usize = 4;
/// What the names of its tensors start with, ByT5's aside.
const PREFIX: &str = "fusion";

pub struct Network {
    byt5: ByteEncoder,
    places: Embedding,
    mapper: Mapper,
    stem: Linear,
    first: CrossBlock,
    reach: Reach,
    blocks: [CrossBlock; 3],
    norm: Norm,
    head: Linear,
    pub compute: Compute,
}

/// What the network makes of some designs of one size.
pub struct Conditioning {
    contexts: Vec<Context>,
    regions: Regions,
}

impl Network {
    pub fn new(weights: &Weights, vocabulary: usize, sizes: T5Sizes) -> Self {
        let own = weights.at(PREFIX);
        let block = |index: usize, hidden| {
            CrossBlock::new(&own.at("blocks").at(index).starting_at(0.5), WIDTH, WIDTH, HEADS, hidden)
        };
        Self {
            byt5: ByteEncoder::new(&weights.at(Part::Byt5.prefix()), vocabulary, sizes),
            places: Embedding::new(&own.at("places"), [TOKEN_LIMIT + 1, sizes.width]),
            mapper: Mapper::new(&own.at("mapper"), T5Sizes { blocks: 1, ..sizes }, WIDTH),
            stem: Linear::new(&own.at("stem").starting_at(0.1), [WIDTH, AREA * 3]),
            // It has only to tell a box from the background.
            first: block(0, 32),
            reach: Reach::new(&own.at("reach")),
            blocks: [1, 2, 3].map(|index| block(index, HIDDEN)),
            norm: Norm::layer(&own.at("norm"), WIDTH),
            head: Linear::new(&own.at("head").starting_at(0.1), [AREA * 3, WIDTH]),
            compute: weights.compute().clone(),
        }
    }

    /// While it is trained, `dropout` comes with a seed for each layout.
    pub fn condition(&self, layouts: &[&FusionLayout], dropout: Option<(&Dropout, &[u64])>) -> Conditioning {
        let captions: Vec<Vec<_>> =
            layouts.iter().map(|it| byte_tokens(&it.caption).chain([END_OF_TEXT]).collect()).collect();
        let both = layouts.iter().zip(&captions).flat_map(|(layout, caption)| [&layout.prompt.ids[..], caption]);
        let Sequences { ids, places: sequences, regions: own } = Sequences::new(both);
        let (mut places, mut regions) = (vec![TOKEN_LIMIT; ids.len()], Vec::new());
        for (index, (layout, pair)) in layouts.iter().zip(sequences.chunks(2)).enumerate() {
            let spans = layout.prompt.spans.iter().map(|span| pair[0].start + span.start..pair[0].start + span.end);
            let map = RegionMap {
                grid: layout.grid,
                caption: pair[1].clone(),
                boxes: layout.cells.iter().cloned().zip(spans).collect(),
            };
            let count =
                |span: Range<usize>| places[span].iter_mut().zip(0..).for_each(|(place, number)| *place = number);
            map.boxes.iter().map(|(_, span)| span.clone()).for_each(count);
            let first = index * layout.grid[0] * layout.grid[1];
            let moved = |it: &Region| Region {
                queries: it.queries.iter().map(|cell| first + cell).collect(),
                keys: it.keys.clone(),
            };
            regions.extend(map.at_level(0).list().iter().map(moved));
        }
        let dropping = dropout.map_or_else(Dropping::default, |(dropout, seeds)| {
            dropout.pass(seeds.iter().copied().zip(sequences.chunks(2).map(|pair| pair[1].end - pair[0].start)))
        });
        let states = self.byt5.forward_dropping(&ids, &own, &dropping) + self.places.forward(&places);
        let tokens = self.mapper.forward(states, &own, &dropping);
        let contexts = [&self.first].into_iter().chain(&self.blocks).map(|block| block.context(tokens.clone()));
        Conditioning { contexts: contexts.collect(), regions: Regions::new(regions) }
    }

    /// `hint` is noisy pixels times [`trust`](crate::network::trust), and the result clean ones: `[images, height, width, 3]`.
    pub fn forward(&self, hint: Tensor<4>, Conditioning { contexts, regions }: &Conditioning) -> Tensor<4> {
        let shape @ [images, height, width, _] = hint.dims();
        let [rows, columns] = [height, width].map(|side| side / CELL);
        let cells = hint
            .reshape([images * rows, CELL, columns, CELL * 3])
            .swap_dims(1, 2)
            .reshape([images * rows * columns, AREA * 3]);
        let x = self.first.forward(self.stem.forward(cells.cast(self.compute.dtype())), Some((&contexts[0], regions)));
        let x = self.reach.forward(x, [images, rows, columns]);
        let x = self
            .blocks
            .iter()
            .zip(&contexts[1..])
            .fold(x, |x, (block, context)| block.forward(x, Some((context, regions))));
        let clean = self.head.forward(self.norm.forward(x)).cast(burn::tensor::DType::F32);
        clean.reshape([images * rows, columns, CELL, CELL * 3]).swap_dims(1, 2).reshape(shape)
    }
}
