//! The two small models, from nothing and taught more.

use glyph_nano::NanoFile;
use glyph_sdxl::{Design, Options, Pipeline, TextBox, Warning, train};
use glyph_tests::{Workshop, repository};

use crate::training::FUSION;

const NANO: &str = "model = 'nano'\nbatch = 2
[schedule]\nsteps = 40\nlearning_rate = 0.004\nwarmup_steps = 2\ndecay_fraction = 0.5\ncheckpoint_every = 50\nseed = 1\n";

fn assert_falls(reports: &[train::Report], factor: f32) {
    let losses: Vec<_> = reports.iter().map(|report| report.loss).collect();
    assert!(losses[35..].iter().sum::<f32>() < factor * losses[..5].iter().sum::<f32>(), "{losses:?}");
}

#[test]
fn the_embedded_models_loss_falls_and_it_draws() {
    let workshop = Workshop::new(train::diffusion);
    assert_falls(&workshop.run(NANO, "run"), 0.7);
    let design = Design::new("waves").text(TextBox::new("Hi")).size(64, 64);
    let draw = |pipeline: Pipeline| pipeline.generate(&design, &Options::default()).unwrap().image;
    assert_ne!(
        draw(Pipeline::builder().model(workshop.path("run")).load().unwrap()),
        draw(Pipeline::embedded().unwrap())
    );
}

#[test]
fn a_new_font_and_script_are_appended_to_the_embedded_model() {
    let (workshop, font) = (Workshop::new(train::diffusion), repository("crates/glyph-data/tests/fonts/thai.ttf"));
    std::fs::write(workshop.path("thai.toml"), "code = 'thai'\nwords = 'กา ขา'").unwrap();
    let start = NANO
        .replace("batch = 2", "batch = 2\nstart = 'embedded'")
        .replace("steps = 40", "steps = 2")
        .replace("0.004", "1e-5");
    let recipe =
        format!("{start}[data]\nfonts = [{font:?}]\nlanguages = ['thai.toml']\n[validation]\nevery = 9\nsamples = 1");
    workshop.run(&recipe, "run");
    workshop.assert_resumes(&recipe, "run");

    let (old, new) = (NanoFile::embedded().unwrap(), NanoFile::open(&workshop.path("run/model.safetensors")).unwrap());
    let same = |(old, new): (&glyph_design::FontMetrics, &glyph_design::FontMetrics)| {
        (&old.name, &old.glyphs) == (&new.name, &new.glyphs)
    };
    assert!(old.catalog().fonts.iter().zip(&new.catalog().fonts).all(same) && new.catalog().fonts.len() == 8);
    // So little training leaves the old fonts as they were. A text finds the font that has it.
    let taught = Pipeline::builder().model(workshop.path("run")).load().unwrap();
    let draw = |pipeline: &Pipeline, text: TextBox| {
        pipeline.generate(&Design::new("").text(text).size(96, 64), &Options::default())
    };
    let [before, after] =
        [&Pipeline::embedded().unwrap(), &taught].map(|it| draw(it, TextBox::new("Hi字").font("mono")).unwrap().image);
    assert!(before.iter().zip(after.iter()).all(|(a, b)| a.abs_diff(*b) < 24));
    assert!(draw(&taught, TextBox::new("กา")).is_ok());

    workshop.assert_refused(&start.replace("'embedded'", "'run'"), "next", "would forget its font NotoSansThai");
    workshop.assert_refused(
        &format!("{start}[data]\nlanguages = ['thai.toml']"),
        "next",
        "no font has the characters of thai",
    );
    std::fs::write(workshop.path("ar.toml"), "code = 'ar'\nwords = 'سلام'").unwrap();
    workshop.assert_refused(&format!("{start}[data]\nlanguages = ['ar.toml']"), "next", "right to left");
}

#[test]
fn the_fusion_models_loss_falls_and_it_draws_at_any_size() {
    let workshop = Workshop::new(train::diffusion);
    let recipe = FUSION
        .replace("steps = 4", "steps = 40")
        .replace("every = 2", "every = 40")
        .replace("[data]", "[data]\nkind = 'glyphs'");
    assert_falls(&workshop.run(&recipe, "run"), 0.5);
    let pipeline = Pipeline::builder().model(workshop.path("run")).load().unwrap();
    let draw = |design: Design| pipeline.generate(&design, &Options::default()).unwrap();
    assert_eq!(draw(Design::new("").text(TextBox::new("Hi"))).image.dimensions(), (64, 32));
    let poster = draw(Design::new("dusk").text(TextBox::new("Hi")).text(TextBox::new("Да").font("mono")).size(101, 67));
    assert_eq!(poster.image.dimensions(), (101, 67));
    assert_eq!(poster.warnings, [Warning::Untrained { number: 2, font: "mono".into(), character: 'Д' }]);
}

#[test]
#[ignore = "needs Tesseract"]
fn validation_reads_the_words_back() {
    let workshop = Workshop::new(train::diffusion);
    let start = NANO
        .replace("batch = 2", "batch = 2\nstart = 'embedded'")
        .replace("steps = 40", "steps = 1")
        .replace("0.004", "1e-5");
    let scores = workshop
        .run(&format!("{start}[validation]\nevery = 1\nsamples = 10\nlanguages = ['ru']\nocr = true"), "run")
        .remove(0)
        .scores;
    assert!(scores.iter().any(|(name, score)| name == "read_ru" && *score >= 90.0), "{scores:?}");

    let recipe = FUSION
        .replace("samples = 3", "samples = 10\nocr = true")
        .replace("size = '64x32'", "size = '160x32'\nlengths = [5, 7]");
    let scores = workshop.run(&recipe, "untrained").remove(3).scores;
    assert!(scores[1] == ("read".into(), 0.0) && scores[2].0 == "read_in_data" && scores[2].1 >= 70.0, "{scores:?}");
}
