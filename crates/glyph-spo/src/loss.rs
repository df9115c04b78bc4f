//! Which candidates are learned from, and what is learned.

use burn::Tensor;
use burn::tensor::activation;

/// The best and the worst of some scores, if the softmax of the two has a gap above `threshold`.
pub fn select(scores: &[f32], threshold: f32) -> Option<[usize; 2]> {
    let by_score = |a: &usize, b: &usize| scores[*a].total_cmp(&scores[*b]);
    let [winner, loser] = [(0..scores.len()).max_by(by_score)?, (0..scores.len()).min_by(by_score)?];
    (((scores[winner] - scores[loser]) / 2.0).tanh() > threshold).then_some([winner, loser])
}

/// How much likelier the policy makes a step than the reference does. Past `1 ± clip` it passes no gradient.
pub fn clipped_log_ratio(policy: Tensor<1>, reference: Tensor<1>, clip: f64) -> Tensor<1> {
    (policy - reference).clamp((1.0 - clip).ln(), (1.0 + clip).ln())
}

/// DPO's, for each pair of those ratios.
pub fn pair_losses([winners, losers]: [Tensor<1>; 2], beta: f64) -> Tensor<1> {
    -activation::log_sigmoid((winners - losers) * beta)
}
