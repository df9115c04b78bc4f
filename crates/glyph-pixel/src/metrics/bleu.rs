use std::collections::HashMap;

use crate::Vocabulary;

fn counts(words: &[String], order: usize) -> HashMap<&[String], usize> {
    let mut counts = HashMap::new();
    words.windows(order).for_each(|gram| *counts.entry(gram).or_default() += 1);
    counts
}

/// Corpus BLEU-1 to BLEU-4 (Papineni et al. 2002), from 0 to 1 and without smoothing, of captions that each have some
/// references. All are [cleaned](Vocabulary::words) first.
pub fn bleu(captions: &[(&str, Vec<&str>)]) -> [f64; 4] {
    let (mut matched, mut offered, mut length, mut wanted_length) = ([0; 4], [0; 4], 0, 0);
    for (caption, references) in captions {
        let (words, references) =
            (Vocabulary::words(caption), Vec::from_iter(references.iter().map(|it| Vocabulary::words(it))));
        length += words.len();
        wanted_length += references.iter().map(Vec::len).min_by_key(|&it| (it.abs_diff(words.len()), it)).unwrap_or(0);
        for order in 0..4 {
            let allowed: Vec<_> = references.iter().map(|reference| counts(reference, order + 1)).collect();
            for (gram, count) in counts(&words, order + 1) {
                offered[order] += count;
                matched[order] += count.min(allowed.iter().filter_map(|it| it.get(gram)).copied().max().unwrap_or(0));
            }
        }
    }
    let brevity = (1.0 - wanted_length as f64 / length.max(1) as f64).min(0.0).exp();
    let precision = |order: usize| matched[order] as f64 / offered[order].max(1) as f64;
    std::array::from_fn(|last| brevity * (0..=last).map(precision).product::<f64>().powf(1.0 / (last + 1) as f64))
}
