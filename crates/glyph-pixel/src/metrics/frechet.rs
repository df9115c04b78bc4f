use faer::Mat;

/// The mean of some rows, and a matrix `F` of at most as many rows as columns whose `FᵀF` is their covariance.
fn moments(rows: &[&[f32]]) -> (Vec<f64>, Mat<f64>) {
    let (count, width) = (rows.len(), rows[0].len());
    let mut mean = vec![0.0; width];
    rows.iter()
        .for_each(|row| mean.iter_mut().zip(*row).for_each(|(mean, &value)| *mean += f64::from(value) / count as f64));
    let deviation = ((count - 1) as f64).sqrt();
    let centred = Mat::from_fn(count, width, |row, column| (f64::from(rows[row][column]) - mean[column]) / deviation);
    (mean, if count > width { centred.qr().thin_R().to_owned() } else { centred })
}

/// The Fréchet distance between Gaussians fitted to two sets of features (Heusel et al. 2017). Each has at least two rows.
///
/// The trace of `√(Σ₁Σ₂)` is the sum of the singular values of `F₁F₂ᵀ`. That needs no root of a matrix, so it is exact
/// even for two rows, where the covariances are singular.
pub fn frechet_distance(first: &[&[f32]], second: &[&[f32]]) -> f64 {
    let ((first_mean, first), (second_mean, second)) = (moments(first), moments(second));
    let apart: f64 = first_mean.iter().zip(second_mean).map(|(a, b)| (a - b).powi(2)).sum();
    let shared = (&first * second.transpose()).singular_values().map_or(f64::NAN, |values| values.iter().sum());
    // Rounding can take a distance of zero just below it.
    (apart + first.squared_norm_l2() + second.squared_norm_l2() - 2.0 * shared).abs()
}
