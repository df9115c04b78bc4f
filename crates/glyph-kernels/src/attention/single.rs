//! Attention for regions of one query, as in decoding from a cache. Each key is read once, so nothing is packed.

use super::Attention;
use crate::{
    Isa,
    lanes::{LANES, Lanes},
    math::{add_scaled, dot, softmax},
    output::in_pieces,
};

/// Whether the regions are the queries, one by one.
pub(super) fn suits(attention: &Attention) -> bool {
    let Attention { query, heads, head_width, regions, relative_bias, .. } = attention;
    relative_bias.is_none()
        && regions.len() * heads * head_width == query.len()
        && regions.iter().enumerate().all(|(index, region)| region.queries == [index])
}

pub(super) fn attend(attention: &Attention, isa: Isa) -> Vec<f32> {
    let Attention { query, key, value, heads, head_width, scale, regions, .. } = *attention;
    let width = heads * head_width;
    in_pieces(query.len(), width, |offset, result| {
        let (query, keys) = (&query[offset..][..width], &regions[offset / width].keys);
        let mut scores = vec![0.0; heads * keys.len()];
        isa.vectorise(
            #[inline(always)]
            || {
                for (index, row) in keys.iter().enumerate() {
                    for (head, first) in (0..heads).map(|head| (head, head * head_width)) {
                        let key = &key[row * width + first..][..head_width];
                        scores[head * keys.len() + index] = dot(&query[first..][..head_width], key) * scale;
                    }
                }
                for (head, shares) in scores.chunks_exact_mut(keys.len()).enumerate() {
                    softmax(shares);
                    let (values, result) =
                        (&value[head * head_width..], &mut result[head * head_width..][..head_width]);
                    let (blocks, rest) = result.as_chunks_mut::<LANES>();
                    // A vector of sums stays in a register while all the keys go by.
                    for (block, first) in blocks.iter_mut().zip((0..).step_by(LANES)) {
                        let mut sums = Lanes::ZERO;
                        for (&share, row) in shares.iter().zip(keys) {
                            let part = values[row * width + first..].first_chunk().expect("it is within the head");
                            sums = sums + Lanes(*part) * share;
                        }
                        *block = sums.0;
                    }
                    for (&share, row) in shares.iter().zip(keys).filter(|_| head_width % LANES > 0) {
                        add_scaled(rest, share, &values[row * width + head_width - head_width % LANES..]);
                    }
                }
            },
        );
    })
}
