//! What every trainer shares, on the quickest of them.

use glyph_sdxl::data::{DataSettings, Generator, Shard};
use glyph_sdxl::train::{self, Interrupter, Run, Team};
use glyph_tests::{Workshop, exact, repository};

pub const FUSION: &str = "model = 'fusion'\nbatch = 4
[encoder]\nsizes = { blocks = 1, width = 16, heads = 2, head_width = 8, feed_forward = 32 }\ndropout = 0.1
[data]\nsize = '64x32'\nlanguages = ['en']
[schedule]\nsteps = 4\nlearning_rate = 0.01\nwarmup_steps = 0\ndecay_fraction = 0.0\ncheckpoint_every = 2\nseed = 1
[validation]\nevery = 2\nsamples = 3\n";

fn steps_in(workshop: &Workshop, log: &str) -> Vec<String> {
    let text = std::fs::read_to_string(workshop.path(log)).unwrap();
    text.lines().map(|row| row.split(',').next().unwrap().into()).collect()
}

#[test]
fn a_killed_run_ends_exactly_like_an_unbroken_one_with_the_same_logs() {
    let workshop = Workshop::new(train::diffusion);
    workshop.run(FUSION, "whole");
    workshop.train(&*workshop.task(train::diffusion, FUSION).unwrap(), "killed", 2).unwrap();
    // It had logged steps that its checkpoint lacks, and begun another file.
    for (log, rows) in [("killed/metrics.csv", "3,9.9\n4,9"), ("killed/validation.csv", "4,1\n")] {
        std::fs::write(workshop.path(log), std::fs::read_to_string(workshop.path(log)).unwrap() + rows).unwrap();
    }
    std::fs::create_dir(workshop.path("killed/.unfinished-file-x")).unwrap();
    workshop.run(&FUSION.replace("checkpoint_every = 2", "checkpoint_every = 9"), "killed");

    assert_eq!(workshop.checkpoint("killed").digest().unwrap(), workshop.checkpoint("whole").digest().unwrap());
    assert_eq!(steps_in(&workshop, "killed/metrics.csv"), ["step", "1", "2", "3", "4"]);
    assert_eq!(steps_in(&workshop, "killed/validation.csv"), ["step", "2", "4"]);
    assert!(!workshop.path("killed/.unfinished-file-x").exists());
    assert!(std::fs::read_to_string(workshop.path("killed/loss.svg")).unwrap().contains("validation"));
    assert_eq!(image::image_dimensions(workshop.path("killed/samples/000004.png")).unwrap(), (4 + 3 * 68, 40));
}

#[test]
fn gradients_add_up_over_parts_of_a_batch() {
    let (workshop, recipe) = (Workshop::new(train::diffusion), FUSION.replace("steps = 4", "steps = 1"));
    let recipe = recipe.replace("[data]", "[data]\naspects = [1.0, 2.0]");
    workshop.run(&recipe, "whole");
    workshop.run(&recipe.replace("batch = 4", "batch = 4\ntogether = 3"), "parts");
    workshop.assert_same_gradient(["whole", "parts"]);
}

#[test]
fn nothing_that_another_run_made_is_overwritten() {
    let workshop = Workshop::new(train::diffusion);
    for name in ["metrics.csv", "data.png", "model.safetensors"] {
        let folder = workshop.path(&format!("has-{name}"));
        std::fs::create_dir(&folder).unwrap();
        std::fs::write(folder.join(name), "mine").unwrap();
        (0..2).for_each(|_| workshop.assert_refused(FUSION, &format!("has-{name}"), "would be replaced"));
        assert_eq!(std::fs::read_to_string(folder.join(name)).unwrap(), "mine");
    }
}

#[test]
fn a_folder_is_locked_while_it_is_in_use() {
    let (workshop, mut refusals) = (Workshop::new(train::diffusion), 0);
    let run = Run {
        folder: &workshop.path("run"),
        compute: &exact(),
        team: &Team::default(),
        interrupter: &Interrupter::new(),
    };
    let task = workshop.task(train::diffusion, FUSION).unwrap();
    let second_run = |_: &_| {
        workshop.assert_refused(FUSION, "run", "another run is using it");
        refusals += 1;
    };
    assert_eq!((run.train(&*task, second_run).unwrap(), refusals), (4, 4));
}

#[test]
fn a_resume_names_what_has_changed() {
    let workshop = Workshop::new(train::diffusion);
    let font =
        |name: &str| std::fs::copy(repository("crates/glyph-data/fonts").join(name), workshop.path("a.ttf")).unwrap();
    let words =
        |words: &str| std::fs::write(workshop.path("xx.toml"), format!("code = 'xx'\nwords = '{words}'")).unwrap();
    let recipe = FUSION.replace("languages = ['en']", "languages = ['xx.toml']\nfonts = ['a.ttf']");
    font("NotoSans-Bold.ttf");
    words("one two three");
    workshop.run(&recipe, "run");
    workshop.assert_refused(&recipe.replace("steps = 4", "steps = 5"), "run", "`schedule.steps` was 4, and is now 5");
    words("one two four");
    workshop.assert_refused(&recipe, "run", "`data.languages.xx` has changed");
    font("Vollkorn-Bold.ttf");
    workshop.assert_refused(&recipe, "run", "`data.fonts.NotoSans-Bold` is gone");
}

#[test]
fn a_dataset_on_disk_is_trained_on_and_watched() {
    let workshop = Workshop::new(train::diffusion);
    let settings =
        DataSettings { size: Some("100x40".parse().unwrap()), languages: vec!["de".into()], ..Default::default() };
    let write = Generator::new(&settings)
        .unwrap()
        .write(&workshop.path("set"), (8, Shard::WHOLE), 1, |_| std::ops::ControlFlow::Continue(()));
    let (table, recipe) =
        (write.unwrap().join("metadata.jsonl"), FUSION.replace("languages = ['en']", "dataset = 'set'"));
    workshop.run(&recipe, "run");
    // The pictures keep their shape, at the recipe's area.
    assert_eq!(image::image_dimensions(workshop.path("run/samples/000004.png")).unwrap(), (4 + 3 * 76, 36));
    workshop.assert_refused(&recipe.replace("samples = 3", "samples = 8"), "other", "takes them all");
    let rows = std::fs::read_to_string(&table).unwrap();
    std::fs::write(&table, rows.replacen("\"text\":\"\"", "\"text\":\"dusk\"", 1)).unwrap();
    workshop.assert_refused(&recipe, "run", "`data.dataset` has changed");
    std::fs::write(&table, rows.replacen("\"color\":\"#", "\"color\":\"?", 1)).unwrap();
    workshop.assert_refused(&recipe, "other", "000000000_00.png");
}

#[test]
fn a_loss_that_is_not_finite_spares_the_checkpoint() {
    let workshop = Workshop::new(train::diffusion);
    workshop.train(&*workshop.task(train::diffusion, FUSION).unwrap(), "run", 1).unwrap();
    let (file, path) = (workshop.checkpoint("run"), workshop.path("run/checkpoint.safetensors"));
    let metadata = ["format", "step", "recipe"].map(|key| (key.into(), file.metadata(key).unwrap().into()));
    let huge = |(name, shape, values): glyph_nn::Named| {
        (name.clone(), shape, if name == "fusion.head.bias" { values + 1e30 } else { values })
    };
    let tensors = file.read_all(&exact()).unwrap().into_iter().map(huge);
    glyph_nn::save_tensors(&path, tensors, glyph_nn::Storage::F32, metadata.into()).unwrap();
    let before = std::fs::read(&path).unwrap();
    workshop.assert_refused(FUSION, "run", "diverged at step 2");
    assert!(std::fs::read(&path).unwrap() == before);
}

#[test]
fn a_bad_recipe_is_refused_before_a_folder_is_made() {
    let workshop = Workshop::new(train::diffusion);
    for (good, bad, words) in [
        ("batch = 4", "batch = 0", "`batch` must be"),
        ("batch = 4", "batch = 4\ntogether = 0", "`together` must be"),
        ("batch = 4", "batch = 4\nbach = 1", "line 3: unknown field `bach`"),
        ("'fusion'", "'flux'", "expected one of `nano`, `fusion`, `sdxl`"),
        ("learning_rate = 0.01", "learning_rate = nan", "`learning_rate` must be"),
        ("dropout = 0.1", "dropout = 1.0", "`encoder.dropout` must be"),
        ("dropout = 0.1", "start = 'x'", "either `start` or `sizes`"),
        ("heads = 2", "heads = 0", "`encoder.sizes`"),
        ("64x32", "66x32", "multiples of 4"),
        ("64x32", "large", "`data.size`"),
        ("['en']", "['en']\nlengths = [5, 2]", "`lengths` must rise"),
        ("['en']", "['en']\naspects = [0.0]", "`data.aspects`"),
        ("['en']", "['en']\ncount = 0", "`data.count`"),
        ("['en']", "['en']\ndataset = 'x'", "only `data.size`"),
        ("['en']", "['en']\nfonts = ['nowhere']", "nowhere"),
        ("every = 2\nsamples", "every = 0\nsamples", "`validation.every`"),
    ] {
        workshop.assert_refused(&FUSION.replace(good, bad), "run", words);
        assert!(!workshop.path("run").exists());
    }
}

#[test]
fn every_shipped_recipe_parses() {
    let recipe = |name: &str| repository(&format!("examples/recipes/{name}.toml"));
    for name in ["align", "align-smoke", "words/align", "letters/align", "letters/align-plain"] {
        train::read_recipe::<train::AlignRecipe>(&recipe(name)).unwrap();
    }
    for name in ["words/fusion", "words/fusion-aligned"] {
        train::read_recipe::<train::FusionRecipe>(&recipe(name)).unwrap();
    }
    for name in ["nano", "diffusion-smoke", "greek"] {
        train::read_recipe::<train::NanoRecipe>(&recipe(name)).unwrap();
    }
    for name in ["preference", "preference-smoke", "nano/preference"] {
        train::read_recipe::<train::PreferenceRecipe>(&recipe(name)).unwrap();
    }
    for name in ["spo", "spo-smoke", "nano/spo"] {
        train::read_recipe::<train::SpoRecipe>(&recipe(name)).unwrap();
    }
    assert_eq!(train::read_recipe::<train::SdxlRecipe>(&recipe("diffusion")).unwrap().batch, 256);
}
