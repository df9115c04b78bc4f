//! Attention for regions of one query, as in decoding from a cache. Each key is read once, so nothing is packed.

use super::Attention;
use crate::{
    Isa,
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
                    let parts = query.chunks_exact(head_width).zip(key[row * width..].chunks_exact(head_width));
                    parts
                        .enumerate()
                        .for_each(|(head, (query, key))| scores[head * keys.len() + index] = dot(query, key) * scale);
                }
                for scores in scores.chunks_exact_mut(keys.len()) {
                    softmax(scores);
                }
                for (index, row) in keys.iter().enumerate() {
                    let parts = result.chunks_exact_mut(head_width).zip(value[row * width..].chunks_exact(head_width));
                    parts
                        .enumerate()
                        .for_each(|(head, (sums, value))| add_scaled(sums, scores[head * keys.len() + index], value));
                }
            },
        );
    })
}
