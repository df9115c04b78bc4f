//! Bicubic resampling as PyTorch does it, as a matrix. burn's has no antialiasing.

/// Keys's cubic kernel.
fn cubic(distance: f64, a: f64) -> f64 {
    match distance.abs() {
        x if x < 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
        x if x < 2.0 => a * (((x - 5.0) * x + 8.0) * x - 4.0),
        _ => 0.0,
    }
}

/// For each of `outputs` samples, the weight of each of `inputs`. With antialiasing the kernel widens as the picture
/// shrinks, has another constant, and ends at the border, where without it the last sample is repeated.
pub fn bicubic_weights(outputs: usize, inputs: usize, antialias: bool) -> Vec<Vec<f32>> {
    let scale = inputs as f64 / outputs as f64;
    let row = |output: usize| {
        let (centre, mut row) = ((output as f64 + 0.5) * scale - 0.5, vec![0.0; inputs]);
        for tap in -2..inputs as isize + 2 {
            let nearest = tap.clamp(0, inputs as isize - 1);
            row[nearest as usize] += match antialias {
                false => cubic(tap as f64 - centre, -0.75),
                true if tap == nearest => cubic((tap as f64 - centre) / scale.max(1.0), -0.5),
                true => 0.0,
            };
        }
        let total: f64 = row.iter().sum();
        row.into_iter().map(|weight| (weight / total) as f32).collect()
    };
    (0..outputs).map(row).collect()
}
