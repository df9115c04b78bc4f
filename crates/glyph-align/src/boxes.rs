//! From a sample and its negatives to one feature for each version of each box.

use std::ops::Range;

use burn::Tensor;
use burn::tensor::DType;
use glyph_byt5::{FontTable, GlyphPrompt, prompt_of};
use glyph_data::Sample;
use glyph_design::{DesignError, Rect};
use glyph_nn::{Compute, Linear, Precision};
use rand::Rng;
use rand::seq::SliceRandom;

use crate::Dinov2;

/// Only so many of a sample's boxes yield features.
const MOST_BOXES: usize = 5;

/// The text side of a sample and its negatives.
pub struct Group {
    /// One for each version.
    pub prompts: Vec<GlyphPrompt>,
    /// The boxes that yield features.
    pub chosen: Vec<usize>,
    /// For dropout.
    pub seed: u64,
}

impl Group {
    pub fn new(versions: &[Sample], fonts: &FontTable, random: &mut impl Rng) -> Result<Self, DesignError> {
        // The box with the largest letters is always among them.
        let original = &versions[0].annotation;
        let room = |&index: &usize| {
            (1e9 * original.bbox[index][2] * original.bbox[index][3]) as usize
                / original.texts[index].chars().count().max(1)
        };
        let mut chosen: Vec<_> = (0..original.texts.len()).collect();
        chosen.sort_by_key(|index| std::cmp::Reverse(room(index)));
        chosen[1..].shuffle(random);
        chosen.truncate(MOST_BOXES);
        let prompts =
            versions.iter().map(|it| prompt_of(fonts, &it.annotation, it.size())).collect::<Result<_, _>>()?;
        Ok(Self { prompts, chosen, seed: random.next_u64() })
    }

    /// Each row's box and version.
    fn rows(&self) -> impl Iterator<Item = (usize, usize)> {
        self.chosen.iter().flat_map(|&index| (0..self.prompts.len()).map(move |version| (index, version)))
    }
}

/// The mean of each set of rows, in `f32`.
fn pool(rows: Tensor<2>, sets: Vec<Vec<usize>>, compute: &Compute) -> Tensor<2> {
    let count = rows.dims()[0];
    let mut shares = vec![0.0; sets.len() * count];
    for (shares, set) in shares.chunks_exact_mut(count).zip(&sets) {
        set.iter().for_each(|&row| shares[row] = 1.0 / set.len() as f32);
    }
    Linear::product(compute.exact().tensor(shares, [sets.len(), count]), rows.cast(DType::F32), Precision::F32)
}

/// The patches along one side that a box touches.
fn touched(start: f32, length: f32, side: u32) -> Range<usize> {
    // Boxes are stored as fractions, so a whole pixel may come back a hair too small.
    let [start, length, side] = [(start + 1e-3) as usize, (length + 1e-3) as usize, side as usize];
    let start = start.min(side - 1);
    start / Dinov2::PATCH..(start + length.max(1)).min(side).div_ceil(Dinov2::PATCH)
}

/// The mean of the patches under each box.
pub fn image_features(vision: &Dinov2, groups: &[(Group, Vec<Sample>)], compute: &Compute) -> Tensor<2> {
    let of_one_size = |groups: &[(Group, Vec<Sample>)]| {
        let pictures: Vec<_> = groups.iter().flat_map(|(_, versions)| versions).map(|it| &it.image).collect();
        let (patches, size, mut sets) = (vision.forward(&pictures), groups[0].1[0].size(), Vec::new());
        let (each, columns) = (patches.dims()[1], size.width as usize / Dinov2::PATCH);
        for (number, (group, versions)) in groups.iter().enumerate() {
            for (index, version) in group.rows() {
                let [left, top, width, height] = Rect::from(versions[0].annotation.bbox[index]).pixels(size);
                let (first, across) = ((number * versions.len() + version) * each, touched(left, width, size.width));
                let row = |row| across.clone().map(move |column| first + row * columns + column);
                sets.push(touched(top, height, size.height).flat_map(row).collect());
            }
        }
        pool(patches.flatten(0, 1), sets, compute)
    };
    Tensor::cat(groups.chunk_by(|a, b| a.1[0].size() == b.1[0].size()).map(of_one_size).collect(), 0)
}

/// The mean of each box's tokens, among the `states` of all the prompts in turn.
pub fn text_features(states: Tensor<2>, groups: &[Group], compute: &Compute) -> Tensor<2> {
    let (mut sets, mut next) = (Vec::new(), 0);
    for group in groups {
        let start = |prompt: &GlyphPrompt| (next, next += prompt.ids.len()).0;
        let starts: Vec<_> = group.prompts.iter().map(start).collect();
        let tokens = |(index, version): (usize, usize)| {
            group.prompts[version].spans[index].clone().map(|it| starts[version] + it).collect()
        };
        sets.extend(group.rows().map(tokens));
    }
    pool(states, sets, compute)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_box_pools_every_patch_that_it_touches_and_at_least_one() {
        for (start, length, expected) in
            [(0.0, 14.0, 0..1), (13.9, 2.0, 0..2), (27.9999, 0.2, 2..3), (223.9, 9.0, 15..16)]
        {
            assert_eq!(super::touched(start, length, 224), expected);
        }
    }
}
