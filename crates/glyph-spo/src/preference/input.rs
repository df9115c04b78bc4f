//! From a picture to what the vision encoder reads.

use std::ops::Range;

use glyph_nn::bicubic_weights;
use image::RgbImage;

/// CLIP's, for red, green and blue.
const MEANS: [f32; 3] = [0.481_454_66, 0.457_827_5, 0.408_210_73];
const DEVIATIONS: [f32; 3] = [0.268_629_54, 0.261_302_6, 0.275_777_1];

/// For each of the middle `side` samples of a resized axis, the pixels that it is made of and their weights.
fn taps(length: u32, shorter: u32, side: usize) -> Vec<(Range<usize>, Vec<f32>)> {
    let resized = side * length as usize / shorter as usize;
    let rows = bicubic_weights(resized, length as usize, false).into_iter();
    let nonzero = |row: Vec<f32>| {
        let span =
            row.iter().position(|it| *it != 0.0).unwrap_or(0)..row.iter().rposition(|it| *it != 0.0).unwrap_or(0) + 1;
        (span.clone(), row[span].to_vec())
    };
    rows.skip(((resized - side) as f32 / 2.0).round_ties_even() as usize).take(side).map(nonzero).collect()
}

/// The picture's middle square, resized without antialiasing as the authors do, and normalised: patch after patch, each
/// as `[3, patch, patch]`.
pub fn patches(picture: &RgbImage, side: usize, patch: usize) -> Vec<f32> {
    let shorter = picture.width().min(picture.height());
    let [across, down] = [picture.width(), picture.height()].map(|length| taps(length, shorter, side));
    let value = |channel: usize,
                 (columns, of_columns): &(Range<usize>, Vec<f32>),
                 (rows, of_rows): &(Range<usize>, Vec<f32>)| {
        let line = |y: usize| {
            let pixels = columns.clone().map(|x| f32::from(picture[(x as u32, y as u32)][channel]));
            pixels.zip(of_columns).map(|(value, weight)| value * weight).sum::<f32>()
        };
        let resized: f32 = rows.clone().zip(of_rows).map(|(y, weight)| line(y) * weight).sum();
        ((resized / 255.0).clamp(0.0, 1.0) - MEANS[channel]) / DEVIATIONS[channel]
    };
    let mut values = Vec::with_capacity(3 * side * side);
    for rows in down.chunks_exact(patch) {
        for columns in across.chunks_exact(patch) {
            for channel in 0..3 {
                values
                    .extend(rows.iter().flat_map(|row| columns.iter().map(move |column| value(channel, column, row))));
            }
        }
    }
    values
}
