//! What trainers read.

use std::collections::BTreeSet;

use glyph_data::{DataRecipe, Kind, Needs, Samples};

fn open(recipe: DataRecipe, seed: u64, held_out: usize) -> Samples {
    let needs = Needs { kind: Kind::Glyphs, seed, multiple: 4, negatives: 0, held_out, held_out_languages: &[] };
    Samples::open(&DataRecipe { languages: vec!["en".into()], ..recipe }, needs).unwrap()
}

#[test]
fn each_pass_meets_every_sample_once() {
    for count in [1, 2, 12, 97, 360] {
        let samples = open(DataRecipe { count: Some(count), ..DataRecipe::default() }, count, 0);
        let passes = [0, 1, 2].map(|pass| (0..count).map(|index| samples.at(pass * count + index)).collect::<Vec<_>>());
        assert!(passes.iter().all(|pass| pass.iter().copied().collect::<BTreeSet<_>>().into_iter().eq(0..count)));
        assert!(count < 12 || passes[0] != passes[1]);
    }
}

#[test]
fn a_lone_word_fills_its_box_and_a_held_out_one_is_never_trained_on() {
    for (seed, size) in [(1, "28x28"), (2, "128x32"), (3, "300x100")] {
        let samples =
            open(DataRecipe { size: Some(size.into()), lengths: Some([3, 5]), ..DataRecipe::default() }, seed, 20);
        let held_out: Vec<_> =
            (0..20).map(|index| samples.held_out(index, 0).unwrap().remove(0).annotation.texts).collect();
        for number in 0..60 {
            let group = samples.group(number, 7).unwrap();
            assert!(group.iter().all(|sample| !held_out.contains(&sample.annotation.texts)));
            let (image, annotation) = (&group[0].image, &group[0].annotation);
            assert!((3..=5).contains(&annotation.texts[0].len()));
            let inked: BTreeSet<_> = image.enumerate_pixels().filter(|it| it.2.0 != [0; 3]).map(|it| it.0).collect();
            let [left, _, width, _] = annotation.bbox[0].map(|it| (it * f64::from(image.width())).round() as u32);
            let (first, last) = (*inked.first().unwrap(), *inked.last().unwrap());
            assert!(
                left <= first && last < left + width && last - first + 4 >= width * 4 / 5,
                "{size}: {annotation:?}"
            );
        }
    }
}
