//! The first stage of training.

use burn::Tensor;
use glyph_align::{Dinov2, Features, contrastive_losses};
use glyph_byt5::GlyphFiles;
use glyph_nn::TensorFile;
use glyph_sdxl::train;
use glyph_tests::{Expected, Workshop, assert_close, difference, exact, fixtures, golden, repository};

pub const SCRATCH: &str = "sizes = { blocks = 2, width = 16, heads = 2, head_width = 8, feed_forward = 32 }";

pub fn recipe(steps: usize) -> String {
    let vision = fixtures().join("dinov2");
    format!(
        "vision = {vision:?}\nbatch = 4\nnegatives = 3\n[encoder]\n{SCRATCH}\ndropout = 0.1
        [data]\nsize = '56x42'\nlanguages = ['en', 'zh']
        [schedule]\nsteps = {steps}\noptimizer = 'adamw'\nlearning_rate = 0.01\nweight_decay = 0.2\nwarmup_steps = 0
        decay_fraction = 0.0\ncheckpoint_every = 100\nseed = 1\n"
    )
}

#[test]
#[ignore = "needs the golden vectors"]
fn golden_losses_and_gradients() {
    let file = Expected::open(&golden().join("glyph-tiny/pretrain_loss.safetensors"));
    for weight in [1, 3] {
        let [image, text] = ["image_raw", "text_raw"].map(|name| file.tensor::<2>(name).autodiff().require_grad());
        let scales =
            ["log_scale_global", "log_scale_group"].map(|name| file.tensor::<1>(name).autodiff().require_grad());
        let features = Features { image: image.clone(), text: text.clone() };
        let [global, group] = contrastive_losses(&features, 4, Tensor::cat(scales.to_vec(), 0), weight.into());
        let gradients = (global.clone() + group.clone()).backward();
        let check = |name: &str, found: Tensor<1>| assert_close(found, file.tensor(&format!("w{weight}.{name}")), name);
        check("loss_global", global.inner());
        check("loss_group", group.inner());
        check("grad.log_scale_global", scales[0].grad(&gradients).unwrap());
        check("grad.log_scale_group", scales[1].grad(&gradients).unwrap());
        for (name, input) in [("image_raw", image), ("text_raw", text)] {
            assert_close(input.grad(&gradients).unwrap(), file.tensor(&format!("w{weight}.grad.{name}")), name);
        }
    }
}

/// On two sizes of our own posters, and every `stride`th feature. The picture between them must make no difference.
fn assert_sees_as_transformers(model: &std::path::Path, key: &str, stride: usize) {
    let (vision, expected) =
        (Dinov2::open(model, &exact()).unwrap(), Expected::open(&fixtures().join("training.safetensors")));
    let poster = image::open(fixtures().join("poster.png")).unwrap().into_rgb8();
    for (width, height) in [(224, 224), (112, 42)] {
        let picture = image::imageops::crop_imm(&poster, 0, 0, width, height).to_image();
        let features =
            vision.forward(&[&image::RgbImage::new(width, height), &picture]).narrow(0, 1, 1).flatten::<1>(0, 2);
        let found = features.clone().select(0, exact().indices((0..features.dims()[0]).step_by(stride)));
        let (error, scale) = difference(found, expected.tensor(&format!("{key}.{width}")));
        assert!(error < 2e-4 * scale, "{key} at {width} is off by {}", error / scale);
    }
}

#[test]
fn a_tiny_dinov2_with_registers_sees_as_in_transformers() {
    assert_sees_as_transformers(&fixtures().join("dinov2"), "tiny", 1);
}

#[test]
#[ignore = "downloads from Hugging Face"]
fn the_published_dinov2_sees_as_in_transformers() {
    for name in ["dinov2-small", "dinov2-with-registers-small"] {
        assert_sees_as_transformers(format!("facebook/{name}").as_ref(), name, 37);
    }
}

#[test]
fn gradient_caching_changes_nothing() {
    let workshop = Workshop::new(train::align);
    workshop.run(&recipe(1), "whole");
    workshop.run(&recipe(1).replace("batch = 4", "batch = 4\ntogether = 1"), "cached");
    workshop.assert_same_gradient(["whole", "cached"]);
}

#[test]
fn it_learns_resumes_and_keeps_its_scales_in_range() {
    let workshop = Workshop::new(train::align);
    let recipe = recipe(30).replace("'56x42'", "'56x42'\ncount = 4") + "[validation]\nevery = 30\nsamples = 2";
    let reports = workshop.run(&recipe, "run");
    assert!(reports[29].loss < 0.8 * reports[0].loss, "{} and then {}", reports[0].loss, reports[29].loss);
    assert_eq!(
        reports[29].scores.iter().map(|it| &it.0).collect::<Vec<_>>(),
        ["loss", "accuracy", "spelling_accuracy"]
    );
    assert!(
        workshop.checkpoint("run").values("log_scales").unwrap().iter().all(|it| (0.0..=100_f32.ln()).contains(it))
    );
    workshop.assert_resumes(&recipe, "run");
}

#[test]
fn a_new_font_is_appended_and_every_token_stays() {
    let (workshop, font) = (Workshop::new(train::align), repository("crates/glyph-data/fonts/NotoSans-Bold.ttf"));
    workshop.run(&recipe(1), "first");
    let further = recipe(1).replace(SCRATCH, "start = 'first'").replace("0.01", "1e-30");
    workshop.run(
        &further.replace("languages = ['en', 'zh']", &format!("languages = ['ru']\nfonts = [{font:?}]")),
        "second",
    );
    let [first, second] = ["first", "second"].map(|run| GlyphFiles::open(&workshop.path(run)).unwrap());
    assert!(second.fonts.names().eq(first.fonts.names().chain(["NotoSans-Bold"])));
    let [old, new] = [first, second].map(|files| files.all().unwrap()[0].values("byt5.embed_tokens.weight").unwrap());
    assert!(new.len() == old.len() + 16 && new.starts_with(&old));
}

#[test]
#[ignore = "needs the golden vectors"]
fn golden_byt5_is_a_place_to_start() {
    let (workshop, byt5) = (Workshop::new(train::align), golden().join("glyph-tiny/byt5-small"));
    workshop.run(&recipe(1).replace(SCRATCH, &format!("start = {byt5:?}")).replace("0.01", "1e-30"), "run");
    let (theirs, ours) = (TensorFile::open(&byt5.join("pytorch_model.bin")).unwrap(), workshop.checkpoint("run"));
    assert!(ours.values("byt5.embed_tokens.weight").unwrap().starts_with(&theirs.values("shared.weight").unwrap()));
    let name = "block.2.layer.1.DenseReluDense.wo.weight";
    assert_eq!(ours.values(&format!("byt5.{name}")).unwrap(), theirs.values(&format!("encoder.{name}")).unwrap());
}
