//! The preference model, its training, and the rule.

use glyph_data::Pairs;
use glyph_sdxl::train::{self, Judge, PreferenceModel, PreferenceSource, Rule};
use glyph_sdxl::{Design, Options, Pipeline, Reader, RgbImage, TextBox};
use glyph_tests::{Workshop, exact, fixtures, json};
use serde_json::{Value, from_value};

/// Requires the fixtures' CLIP, with these weights, to give the scores that PyTorch gave.
#[track_caller]
fn assert_scores(weights: Option<std::path::PathBuf>, expected: impl Fn(&Value, usize) -> &Value) -> Vec<f32> {
    let (clip, mut all) = (fixtures().join("clip"), Vec::new());
    let (cases, poster) = (json(clip.join("scores.json")), image::open(fixtures().join("poster.png")).unwrap());
    let sizes: Vec<[u32; 2]> = from_value(cases["sizes"].clone()).unwrap();
    let pictures: Vec<_> =
        sizes.iter().map(|&[width, height]| poster.crop_imm(0, 0, width, height).into_rgb8()).collect();
    let model = PreferenceModel::open(&PreferenceSource { clip: Some(clip), weights }, &exact()).unwrap();
    for (index, timestep) in from_value::<Vec<usize>>(cases["timesteps"].clone()).unwrap().into_iter().enumerate() {
        let found = model.score(&pictures, &Design::new(cases["caption"].as_str().unwrap()), timestep).unwrap();
        let wanted: Vec<f32> = from_value(expected(&cases, index).clone()).unwrap();
        assert!(found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-3), "{found:?}, not {wanted:?}");
        all.extend(found);
    }
    all
}

fn recipe(steps: usize, rate: f64, rest: &str) -> String {
    format!(
        "batch = 8\n{rest}\n[schedule]\nsteps = {steps}\nlearning_rate = {rate:e}\nwarmup_steps = 0\ndecay_fraction = 0.5
        checkpoint_every = 100\nseed = 1\n"
    )
}

/// Pairs of greys, of which the lighter is preferred. Every fifth is a tie.
fn write_pairs(workshop: &Workshop, count: usize) {
    std::fs::create_dir(workshop.path("pairs")).unwrap();
    for (name, grey) in ["a", "b", "c", "d", "e"].into_iter().zip([20, 70, 120, 170, 220]) {
        RgbImage::from_pixel(40, 30, [grey; 3].into()).save(workshop.path(&format!("pairs/{name}.png"))).unwrap();
    }
    let rows = (0..count).map(|index| {
        let [first, second] = [index % 5, (index + index / 5) % 5];
        let label = (first.cmp(&second) as i8 + 1) as f32 / 2.0;
        let [first, second] = [first, second].map(|it| char::from(b'a' + it as u8));
        format!("\"grey, {}\";{first}.png;{second}.png;{label};{};TRUE\r\n", index / 2, 1.0 - label)
    });
    let table = format!(
        "\u{feff}Caption;jpg_0;jpg_1;label_0;label_1;has_label\r\nx;a.png;gone.png;0;0;FALSE\r\n{}",
        rows.collect::<String>()
    );
    std::fs::write(workshop.path("pairs/metadata.csv"), table).unwrap();
}

#[test]
fn a_step_aware_checkpoint_in_the_authors_layout_scores_as_in_pytorch() {
    assert_scores(Some(fixtures().join("clip/timed.bin")), |cases, timestep| &cases["timed"][timestep]);
}

#[test]
fn a_fresh_model_scores_as_its_plain_clip_does_in_transformers() {
    let plain = assert_scores(None, |cases, _| &cases["plain"]);
    let workshop = Workshop::new(train::preference);
    let rest = format!("model.base = 'embedded'\npreference.clip = {:?}\ndata.size = '96x96'", fixtures().join("clip"));
    // The rate is too low to move any weight that counts.
    workshop.run(&recipe(1, 1e-30, &rest), "run");
    let fresh = assert_scores(Some(workshop.path("run")), |cases, _| &cases["plain"]);
    assert!(fresh.iter().zip(plain).all(|(a, b)| (a - b).abs() < 2e-5));
}

#[test]
fn it_learns_from_a_folder_of_pairs_and_reports_accuracy_by_noise_level() {
    let workshop = Workshop::new(train::preference);
    write_pairs(&workshop, 60);
    let recipe = recipe(30, 0.002, "pairs = 'pairs'\nmodel.base = 'embedded'\ndata.size = '32x32'");
    let reports = workshop.run(&(recipe + "[validation]\nevery = 99\nsamples = 20"), "run");
    let scores = &reports.last().unwrap().scores;
    let names: Vec<_> = scores.iter().map(|score| score.0.as_str()).collect();
    assert_eq!(names, ["loss", "accuracy_0", "accuracy_251", "accuracy_501", "accuracy_701", "accuracy_951"]);
    assert!(scores[0].1 < 0.3 && scores[1..].iter().all(|score| score.1 > 90.0), "{scores:?}");
}

#[test]
fn on_sdxl_it_resumes_and_does_not_depend_on_how_a_batch_is_divided() {
    let workshop = Workshop::new(train::preference);
    write_pairs(&workshop, 11);
    let rest = format!("pairs = 'pairs'\n{}\ndata.size = '32x32'", crate::spo::tiny_sdxl(""));
    workshop.run(&recipe(2, 0.002, &rest), "run");
    workshop.assert_resumes(&recipe(2, 0.002, &rest), "run");
    workshop.run(&recipe(1, 0.002, &rest), "whole");
    workshop.run(&recipe(1, 0.002, &format!("together = 3\n{rest}")), "divided");
    workshop.assert_same_gradient(["whole", "divided"]);
}

#[test]
fn pairs_are_weighted_by_their_caption_and_bad_rows_are_named() {
    let workshop = Workshop::new(train::preference);
    write_pairs(&workshop, 9);
    let open = |held_out| Pairs::open(&workshop.path("pairs"), held_out);
    let Pairs { training, held_out } = open(2).unwrap();
    // The seventh shares its caption with one that is held out.
    assert_eq!((training.len(), held_out.iter().map(|pair| pair.weight).collect::<Vec<_>>()), (6, vec![0.5, 1.0]));
    assert!(open(9).err().unwrap().to_string().contains("leaves none"));
    for (row, words) in [("a.png,b.png,1,1", "line 2: its labels"), ("a.png,z.png,1,0", "line 2: z.png is not")] {
        std::fs::write(workshop.path("pairs/metadata.csv"), format!("caption,jpg_0,jpg_1,label_0,label_1\nx,{row}"))
            .unwrap();
        assert!(open(0).err().unwrap().to_string().contains(words));
    }
}

#[test]
fn the_rule_prefers_contrast_and_calm() {
    let design = Design::new("").text(TextBox::new("Hi").at([0.1, 0.3, 0.8, 0.4]).color("white").unwrap());
    let grey = |of: fn(u32) -> u8| RgbImage::from_fn(120, 120, |x, _| [of(x); 3].into());
    let pictures = [grey(|_| 60), grey(|x| if x / 20 % 2 == 0 { 40 } else { 74 }), grey(|_| 140), grey(|_| 255)];
    let scores = Rule::default().score(&pictures, &design, 0).unwrap();
    assert!(scores.is_sorted_by(|a, b| *a > b + 0.2), "{scores:?}");
}

#[test]
#[ignore = "needs Tesseract"]
fn with_a_reader_it_prefers_the_right_spelling() {
    let (pipeline, design) =
        (Pipeline::embedded().unwrap(), |text| Design::new("navy").text(TextBox::new(text).at([0.1, 0.4, 0.8, 0.15])));
    let pictures =
        ["Open today", "Opon tobay"].map(|text| pipeline.generate(&design(text), &Options::default()).unwrap().image);
    let scores = Rule::reading_with(Reader::tesseract().unwrap()).score(&pictures, &design("Open today"), 0).unwrap();
    assert!(scores[0] > scores[1] + 1.0, "{scores:?}");
}
