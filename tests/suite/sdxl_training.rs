//! The second stage of training, on the tiny SDXL.

use glyph_diffusion::{Lesson, NoiseTable, VaeEncoder};
use glyph_nn::{Inventory, Parameters, TensorFile};
use glyph_sdxl::train::{self, SdxlTraining, Task};
use glyph_sdxl::{Design, Options, Pipeline, TextBox};
use glyph_tests::{Expected, Workshop, assert_close, copy_folder, difference, exact, fixtures, json, load_case};

fn recipe(start: &str, sdxl: &str) -> String {
    let base = fixtures().join("sdxl");
    format!(
        "model = 'sdxl'\nbatch = 3\n[sdxl]\nbase = {base:?}\n{sdxl}\n[encoder]\nstart = {start:?}\ndropout = 0.1
        [data]\nsize = '64x64'\naspects = [1.0, 2.0]\ncount = 4\nlanguages = ['en']
        [schedule]\nsteps = 3\noptimizer = 'adamw'\nlearning_rate = 0.01\nwarmup_steps = 0\ndecay_fraction = 0.0
        checkpoint_every = 100\nseed = 1\n"
    )
}

#[test]
fn the_vae_encodes_as_in_diffusers() {
    let (folder, expected) = (fixtures().join("sdxl/vae"), Expected::open(&fixtures().join("training.safetensors")));
    let config = serde_json::from_value(json(folder.join("config.json"))).unwrap();
    let file = TensorFile::open(&folder.join("diffusion_pytorch_model.safetensors"))
        .unwrap()
        .without(|it| !VaeEncoder::owns(it));
    let [mean, deviation] =
        file.load(&exact(), &[], |it| VaeEncoder::new(it, &config)).unwrap().forward(expected.images("pixels"));
    assert_close(mean, expected.images("mean"), "the mean");
    assert_close(deviation, expected.images("deviation"), "the deviation");
}

#[test]
fn gradients_are_those_of_pytorch() {
    let (expected, compute) = (Expected::open(&fixtures().join("training.safetensors")), exact());
    let (model, layout, case) = load_case(&fixtures(), "wide-negative", &compute);
    let lesson = Lesson {
        caption: model.clips.encode(&layout.caption).unwrap().into(),
        layout,
        unconditional: false,
        latent: expected.images("latent"),
        noise: case.images("noise"),
        level: NoiseTable::scaled_linear(0.00085, 0.012).level(400),
        seed: None,
    };
    // A GPU's functions are rougher, and the way back to ByT5 is long.
    let tolerance = if compute.on_cpu() { 2e-4 } else { 2e-3 };
    for checkpointing in [true, false] {
        let workshop = Workshop::new(train::diffusion);
        let text = recipe(
            fixtures().join("glyph").to_str().unwrap(),
            &format!("train_byt5 = true\ncheckpointing = {checkpointing}"),
        );
        std::fs::write(workshop.path("recipe.toml"), text).unwrap();
        let task = SdxlTraining::new(train::read_recipe(&workshop.path("recipe.toml")).unwrap(), &compute).unwrap();
        let plain =
            Parameters::start(&Inventory::of(&compute, |it| task.survey(it)), &task.earlier(), 0, &compute).unwrap();
        let (tracked, mut sums) =
            (plain.tracked(), plain.tensors.values().map(|it| it.zeros_like()).collect::<Vec<_>>());
        task.student.loss([&plain, &tracked], &lesson, |loss, deferred| {
            assert_close(loss.clone().inner(), expected.tensor("loss"), "the loss");
            deferred.backward(loss, |gradients| {
                for (sum, value) in sums.iter_mut().zip(tracked.tensors.values()) {
                    *sum = value.grad_remove(gradients).into_iter().fold(sum.clone(), |sum, part| sum + part);
                }
            });
        });
        let stored = TensorFile::open(&fixtures().join("training.safetensors")).unwrap();
        assert!(stored.names().filter_map(|name| name.strip_prefix("grad.")).eq(plain.tensors.keys()));
        for (name, sum) in plain.tensors.keys().zip(sums) {
            // The data's fonts have added rows to the embedding.
            let wanted = expected.tensor::<1>(&format!("grad.{name}"));
            let (error, scale) = difference(sum.narrow(0, 0, wanted.dims()[0]), wanted);
            assert!(scale > 0.0 && error < tolerance * scale, "{name} is off by {}", error / scale);
        }
    }
}

#[test]
fn both_stages_lead_to_a_model_that_generate_takes() {
    let workshop = Workshop::new(train::diffusion);
    workshop.train(&*workshop.task(train::align, &crate::alignment::recipe(1)).unwrap(), "aligned", 0).unwrap();
    let builder = Pipeline::builder().model(fixtures().join("sdxl"));
    assert!(
        builder.clone().glyph(workshop.path("aligned")).load().err().unwrap().to_string().contains("`train diffusion`")
    );

    let recipe = recipe("aligned", "rank = 2\nmapper_blocks = 1\ncondition_dropout = 0.4\noffset_noise = 0.1")
        + "[validation]\nevery = 9\nsamples = 1";
    workshop.run(&recipe, "run");
    workshop.assert_resumes(&recipe, "run");
    assert!(workshop.path("run/samples/000003.png").exists());
    let (lora, model) = (workshop.path("run/pytorch_lora_weights.safetensors"), builder.glyph(workshop.path("run")));
    let lora = TensorFile::open(&lora).unwrap();
    assert!(
        lora.names().all(|name| name.starts_with("unet.") && lora.values(name).unwrap().iter().any(|it| *it != 0.0))
    );
    let (pipeline, mut options) = (model.load().unwrap(), Options::default());
    options.steps = Some(2);
    let draw =
        |font| pipeline.generate(&Design::new("dusk").text(TextBox::new("Hi").font(font)), &options).unwrap().image;
    assert_ne!(draw("serif"), draw("mono"));

    // Training goes on from the result, but a frozen encoder learns no font.
    let further = self::recipe("run", "");
    assert_eq!(workshop.run(&further, "further").len(), 3);
    workshop.assert_refused(&self::recipe("run", "rank = 3"), "other", "`sdxl.rank` is not that of");
    workshop.assert_refused(
        &self::recipe(fixtures().join("glyph").to_str().unwrap(), ""),
        "other",
        "has not learned every font",
    );
}

#[test]
fn a_cache_changes_nothing_and_is_refused_when_it_is_stale() {
    let (workshop, glyph) = (Workshop::new(train::diffusion), fixtures().join("glyph"));
    let recipe = |more: &str| recipe(glyph.to_str().unwrap(), &format!("train_byt5 = true\n{more}"));
    workshop.run(&recipe(""), "plain");
    workshop.run(&recipe("cache = 'cache'"), "cached");
    assert_eq!(workshop.checkpoint("cached").digest().unwrap(), workshop.checkpoint("plain").digest().unwrap());
    assert_eq!(workshop.path("cache/000000").read_dir().unwrap().count(), 4);

    workshop.assert_refused(
        &recipe("cache = 'cache'").replace("['en']", "['de']"),
        "other",
        "`data.languages.en` is gone",
    );
    workshop.assert_refused(&recipe("cache = 'plain'"), "other", "holds other files");
    copy_folder(&fixtures().join("sdxl/vae"), &workshop.path("vae"));
    let config = workshop.path("vae/config.json");
    std::fs::write(&config, std::fs::read_to_string(&config).unwrap().replace("0.13025", "0.2")).unwrap();
    workshop.assert_refused(&recipe("cache = 'cache'\nvae = 'vae'"), "other", "out of date: `sdxl.vae` has changed");
    workshop.assert_refused(&recipe("vae = 'vae'"), "plain", "another recipe: `sdxl.vae` has changed");
}
