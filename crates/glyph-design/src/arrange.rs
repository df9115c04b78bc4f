//! Places for the boxes that have none.

use crate::{Estimate, Measure, Rect};

const MARGIN: f64 = 0.08;
/// Backgrounds are calmest between these heights, so text stays there unless it would have to shrink to under half.
const CALM: [f64; 2] = [0.19, 0.72];
const GAP: f64 = 0.03;

/// Stacks the unplaced boxes in the tallest band that the placed ones leave free.
pub fn arrange(texts: &[String], rects: &[Option<Rect>]) -> Vec<Rect> {
    let (band_top, band_height) = tallest_free_band(rects.iter().flatten());
    let wishes = texts.iter().zip(rects).enumerate().filter(|(_, (_, rect))| rect.is_none());
    let wishes: Vec<f64> = wishes.map(|(index, (text, _))| wished_height(text, index == 0) + GAP).collect();
    let total: f64 = wishes.iter().sum();
    let used = total.min((CALM[1] - CALM[0]).max(total / 2.0)).min(band_height);
    let scale = used / total;
    let mut top = ((CALM[0] + CALM[1] - used) / 2.0).min(band_top + band_height - used).max(band_top);
    let mut slots = wishes.into_iter().map(|wish| {
        top += wish * scale;
        Rect::from([MARGIN, top - (wish - GAP / 2.0) * scale, 1.0 - 2.0 * MARGIN, (wish - GAP) * scale])
    });
    rects.iter().filter_map(|rect| rect.or_else(|| slots.next())).collect()
}

/// The first text is the title. A text's size shrinks as it gets longer.
fn wished_height(text: &str, title: bool) -> f64 {
    let ems = |line: &str| f64::from(line.chars().map(|character| Estimate.advance(character)).sum::<f32>());
    let size = if title { 0.17 } else { 0.07 } * (10.0 / ems(text)).min(1.0).powf(if title { 0.4 } else { 0.15 });
    let lines: f64 = text.trim().lines().map(|line| (ems(line) * size / (1.0 - 2.0 * MARGIN)).ceil().max(1.0)).sum();
    (lines * 1.25 - 0.2) * size
}

fn tallest_free_band<'a>(placed: impl Iterator<Item = &'a Rect>) -> (f64, f64) {
    let mut taken: Vec<_> = placed.map(|rect| (rect.top, rect.top + rect.height)).collect();
    taken.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut free_from, mut best) = (MARGIN, (0.0, 0.0));
    for (top, bottom) in taken.into_iter().chain([(1.0, 1.0)]) {
        let height = top.min(1.0 - MARGIN) - free_from;
        if height > best.1 {
            best = (free_from, height);
        }
        free_from = free_from.max(bottom);
    }
    if best.1 > GAP { best } else { (MARGIN, 1.0 - 2.0 * MARGIN) }
}
