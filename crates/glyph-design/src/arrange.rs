//! Places for the boxes that have none.

use crate::{Estimate, Measure, Rect, Size, TEXT_SIZES};

const MARGIN: f64 = 0.08;
/// Backgrounds are calmest between these heights, so text stays there unless it would have to shrink to under half.
const CALM: [f64; 2] = [0.19, 0.72];
const GAP: f64 = 0.03;

/// Stacks the unplaced boxes in the tallest band that the placed ones leave free.
pub fn arrange(texts: &[String], rects: &[Option<Rect>], canvas: Size) -> Vec<Rect> {
    let (band_top, band_height) = tallest_free_band(rects.iter().flatten());
    let unplaced = texts.iter().zip(rects).enumerate().filter(|(_, (_, rect))| rect.is_none());
    let slots: Vec<_> = unplaced.map(|(index, (text, _))| slot_heights(text, index == 0, canvas)).collect();
    let [least, wished] = [0, 1].map(|which| slots.iter().map(|slot| slot[which]).sum::<f64>());
    let used = wished.min((CALM[1] - CALM[0]).max(wished / 2.0)).max(least).min(band_height);
    // Every box gets its least first, and what is left goes by their wishes.
    let (squeeze, spare) = ((used / least).min(1.0), ((used - least) / (wished - least)).max(0.0));
    let mut top = ((CALM[0] + CALM[1] - used) / 2.0).min(band_top + band_height - used).max(band_top);
    let mut slots = slots.into_iter().map(|[least, wished]| {
        let (height, gap) = (least * squeeze + (wished - least) * spare, GAP * squeeze);
        top += height;
        Rect::from([MARGIN, top - height + gap / 2.0, 1.0 - 2.0 * MARGIN, height - gap])
    });
    rects.iter().filter_map(|rect| rect.or_else(|| slots.next())).collect()
}

/// The least height for a text and its gap, and the one that would look best. The first text is the title, and a text's
/// size shrinks as it gets longer.
fn slot_heights(text: &str, title: bool, canvas: Size) -> [f64; 2] {
    let ems = |line: &str| f64::from(line.chars().map(|character| Estimate.advance(character)).sum::<f32>());
    let (width, height) = (f64::from(canvas.width) * (1.0 - 2.0 * MARGIN), f64::from(canvas.height));
    let slot = |size: f64| {
        // Wrapping wastes about a fifth of a line.
        let lines: f64 = text.trim().lines().map(|line| (1.2 * ems(line) * size / width).ceil().max(1.0)).sum();
        (lines * 1.25 - 0.15) * size / height + GAP
    };
    let [smallest, largest] = [TEXT_SIZES.start(), TEXT_SIZES.end()].map(|&size| f64::from(size));
    let (share, shrinking) = if title { (0.17, 0.4) } else { (0.07, 0.15) };
    let size = share * (10.0 / ems(text)).min(1.0).powf(shrinking) * f64::from(canvas.width).sqrt() * height.sqrt();
    [slot(smallest), slot(size.clamp(smallest + 1.0, 2.0 * largest))]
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
