/// The mean and the deviation of the Inception Score (Salimans et al. 2016) over ten splits, or fewer if those would have
/// under ten pictures. Pictures are dealt to the splits in turn, so that the order of a sorted folder does not matter.
pub fn inception_score(logits: &[&[f32]]) -> [f64; 2] {
    let softmax = |logits: &&[f32]| {
        let largest = logits.iter().copied().fold(f32::MIN, f32::max);
        let weights: Vec<_> = logits.iter().map(|logit| f64::from(logit - largest).exp()).collect();
        let total: f64 = weights.iter().sum();
        weights.into_iter().map(|weight| weight / total).collect::<Vec<_>>()
    };
    let entropy = |chances: &[f64]| {
        chances.iter().filter(|&&chance| chance > 0.0).map(|chance| -chance * chance.ln()).sum::<f64>()
    };
    let splits = (logits.len() / 10).clamp(1, 10);
    // The mean divergence from the marginal is the marginal's entropy less the mean entropy.
    let score = |split: usize| {
        let chances: Vec<_> = logits[split..].iter().step_by(splits).map(softmax).collect();
        let count = chances.len() as f64;
        let marginal: Vec<_> =
            (0..chances[0].len()).map(|class| chances.iter().map(|it| it[class]).sum::<f64>() / count).collect();
        (entropy(&marginal) - chances.iter().map(|it| entropy(it)).sum::<f64>() / count).exp()
    };
    let scores: Vec<_> = (0..splits).map(score).collect();
    let mean = scores.iter().sum::<f64>() / splits as f64;
    [mean, (scores.iter().map(|score| (score - mean).powi(2)).sum::<f64>() / splits as f64).sqrt()]
}
