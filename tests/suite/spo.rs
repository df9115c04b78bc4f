//! `train spo`, on the embedded model and on the tiny SDXL.

use std::cell::RefCell;
use std::path::Path;

use burn::Tensor;
use glyph_nn::{Inventory, Named, Parameters, Storage, TensorFile, Weights, gaussian_noise, save_tensors, to_host};
use glyph_sdxl::train::{self, Judge, SpoRecipe, SpoTraining, Task, TrainError};
use glyph_sdxl::{Design, Options, Pipeline, RgbImage, TextBox};
use glyph_spo::{Policy, Prompted};
use glyph_tests::{Workshop, assert_close, exact, fixtures};
use glyph_train::{Evaluation, Plan, Step, Validation};
use serde_json::Value;

const EMBEDDED: &str = "model.base = 'embedded'\ndata = { size = '48x48', languages = ['en'] }";
const PLAIN: &str = "steps = 10, divert_step = 1, candidates = 4, inner_steps = 0, threshold = 0.1";
const SHORT: &str = "steps = 4, divert_step = 1, inner_steps = 1, threshold = 0.0";

pub fn tiny_sdxl(more: &str) -> String {
    format!("model = {{ base = {:?}, glyph = {:?}{more} }}", fixtures().join("sdxl"), fixtures().join("glyph"))
}

fn recipe(steps: usize, model: &str, spo: &str) -> String {
    format!(
        "batch = 2\n{model}\nspo = {{ {spo} }}\n[schedule]\nsteps = {steps}\nlearning_rate = 0.01\nwarmup_steps = 0
        decay_fraction = 0.5\ncheckpoint_every = 100\nseed = 1\n"
    )
}

fn on_sdxl(steps: usize, more: &str) -> String {
    let clip = fixtures().join("clip");
    let rest = format!("judge = {{ clip = {clip:?}, weights = {:?} }}\ndata.size = '64x64'", clip.join("timed.bin"));
    recipe(steps, &format!("{}\n{rest}", tiny_sdxl(&format!(", rank = 2{more}"))), SHORT)
}

fn parsed(workshop: &Workshop, recipe: &str) -> SpoRecipe {
    std::fs::write(workshop.path("recipe.toml"), recipe).unwrap();
    train::read_recipe(&workshop.path("recipe.toml")).unwrap()
}

/// A user's own judge.
struct Taste(fn(&RgbImage) -> f32);

impl Judge for Taste {
    fn score(&self, pictures: &[RgbImage], _: &Design, _: usize) -> Result<Vec<f32>, TrainError> {
        Ok(pictures.iter().map(self.0).collect())
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        Ok("taste".into())
    }
}

fn warmth(picture: &RgbImage) -> f32 {
    let sum: f32 = picture.pixels().map(|pixel| f32::from(pixel[0]) - f32::from(pixel[2])).sum();
    0.2 * sum / picture.pixels().len() as f32
}

#[test]
fn the_embedded_model_learns_a_users_taste_and_generate_takes_the_result() {
    let workshop = Workshop::new(train::spo);
    let text = recipe(25, EMBEDDED, PLAIN) + "[validation]\nevery = 99\nsamples = 30";
    let task = SpoTraining::with_judge(parsed(&workshop, &text), Box::new(Taste(warmth)), &exact()).unwrap();
    let reports = workshop.train(&task, "run", 0).unwrap();
    assert!((reports[0].loss - 2_f32.ln()).abs() < 1e-5);
    assert!(matches!(reports[0].notes[..], [("kept", 0.01..=1.0), ("reward", _)]));
    let scores = &reports.last().unwrap().scores;
    assert!(scores[0].1 >= 80.0, "{scores:?}");
    assert!(std::fs::read_to_string(workshop.path("run/metrics.csv")).unwrap().contains(",preference,kept,reward\n"));

    let design = Design::new("teal waves").size(128, 128).text(TextBox::new("Hi"));
    let [before, after] = [Pipeline::builder(), Pipeline::builder().model(workshop.path("run"))].map(|builder| {
        let pipeline = builder.load().unwrap();
        (0..8)
            .map(|seed| warmth(&pipeline.generate(&design.clone().seed(seed), &Options::default()).unwrap().image))
            .sum::<f32>()
    });
    assert!(after > before, "{after} against {before}");
}

#[test]
fn sdxl_resumes_and_its_lora_is_merged_under_any_of_its_names() {
    let workshop = Workshop::new(train::spo);
    let reports = workshop.run(&on_sdxl(2, ""), "run");
    // Only a reference that has the LoRA off can differ from the policy.
    assert!((reports[0].loss - 2_f32.ln()).abs() < 1e-5 && (reports[1].loss - 2_f32.ln()).abs() > 1e-4);
    workshop.assert_resumes(&on_sdxl(2, ""), "run");

    let (ours, published) = (workshop.path("run/model.safetensors"), workshop.path("published.safetensors"));
    let renamed =
        TensorFile::open(&ours).unwrap().renamed(|it| it.replace("lora_A", "lora.down").replace("lora_B", "lora.up"));
    save_tensors(&published, renamed.read_all(&exact()).unwrap(), Storage::F32, Default::default()).unwrap();
    let draw = |loras: &[(&Path, f32)]| {
        let builder = loras.iter().fold(glyph_tests::tiny_sdxl(), |builder, (path, scale)| builder.lora(path, *scale));
        let options = Options { steps: Some(2), ..Options::default() };
        builder.load().unwrap().generate(&Design::new("dusk").text(TextBox::new("Hi")), &options).unwrap().image
    };
    assert_eq!(draw(&[(&ours, 1.0)]), draw(&[(&published, 1.0)]));
    assert_ne!(draw(&[(&published, 1.0)]), draw(&[(&published, 0.5)]));
    assert_eq!(draw(&[(&published, 0.0)]), draw(&[]));
}

fn latents(model: &dyn Prompted, count: usize, seed: u64) -> Tensor<4> {
    let [_, rows, columns, channels] = model.shape();
    exact().tensor(gaussian_noise(seed, count * rows * columns * channels), [count, rows, columns, channels])
}

#[test]
fn the_reference_is_glyph_sdxl_and_a_batch_is_denoised_as_its_rows_are() {
    use glyph_diffusion::Denoiser;
    let (workshop, compute) = (Workshop::new(train::spo), exact());
    let (sdxl, layout, _) = glyph_tests::load_case(&fixtures(), "square", &compute);
    let policy = parsed(&workshop, &on_sdxl(1, "")).model.open(&compute).unwrap();
    let model = policy.prompt(&Design::open(fixtures().join("cases/square/design.json")).unwrap().0).unwrap();
    let (noisy, level, guided) =
        (latents(&*model, 3, 0), sdxl.noise_table.level(300), sdxl.condition(&layout, 5.0, None).unwrap());
    let rows = noisy.clone().iter_dim(0).map(|row| guided.for_steps(1).denoise(row, level));
    let batch = model.denoising(None, |it| Ok(it.denoise(noisy.clone(), level))).unwrap();
    assert_close(batch, Tensor::cat(rows.collect(), 0), "the batch");
}

/// A task whose loss is the projection of one estimate, and which remembers that loss as a function of the weights.
struct Probe {
    task: SpoTraining,
    policy: Box<dyn Policy>,
    start: RefCell<Parameters>,
}

impl Probe {
    fn case(&self) -> (Box<dyn Prompted + '_>, [Tensor<4>; 2]) {
        let model = self.policy.prompt(&Design::new("dusk").size(32, 32).text(TextBox::new("Hi"))).unwrap();
        let tensors = [1, 2].map(|seed| latents(&*model, 2, seed) * 1e-3_f32.powi(seed as i32 - 1));
        (model, tensors)
    }
}

impl Task for Probe {
    fn plan(&self) -> Plan<'_> {
        self.task.plan()
    }

    fn survey(&self, weights: &Weights) {
        self.policy.survey(weights);
    }

    fn earlier(&self) -> Vec<TensorFile> {
        Vec::new()
    }

    fn learn(&self, step: &Step) -> Result<(), TrainError> {
        let (model, [noisy, slope]) = self.case();
        self.start.replace(step.plain.clone());
        step.log("none", exact().number(0.0));
        model.backward(step, noisy, self.policy.noise_table().level(300), slope);
        Ok(())
    }

    fn validate(&self, parameters: &Parameters, validation: &Validation) -> Result<Evaluation, TrainError> {
        self.task.validate(parameters, validation)
    }

    fn contact_sheet(&self) -> Result<RgbImage, TrainError> {
        Ok(RgbImage::new(1, 1))
    }

    fn fingerprint(&self) -> Result<Value, TrainError> {
        self.task.fingerprint()
    }

    fn save(&self, folder: &Path, tensors: Vec<Named>) -> Result<(), TrainError> {
        self.task.save(folder, tensors)
    }
}

#[test]
fn the_gradient_through_guidance_is_the_slope_of_the_estimate() {
    for more in ["", ", checkpointing = false"] {
        let (workshop, compute) = (Workshop::new(train::spo), exact());
        let recipe = parsed(&workshop, &on_sdxl(1, more));
        let policy = recipe.model.open(&compute).unwrap();
        let probe = Probe { task: SpoTraining::new(recipe, &compute).unwrap(), policy, start: RefCell::default() };
        let norm = workshop.train(&probe, "run", 0).unwrap()[0].gradient_norm;
        // Adam's first moment is a tenth of the gradient, along which the loss must rise at the rate of its norm.
        let (checkpoint, (model, [noisy, slope]), length) = (workshop.checkpoint("run"), probe.case(), 0.01);
        let inventory = Inventory::of(&compute, |weights| probe.survey(weights));
        assert!(norm < 1.0 && inventory.0.keys().all(|name| name.contains(".lora_")));
        let [behind, ahead] = [-length, length].map(|length| {
            let mut moved = probe.start.borrow().clone();
            for (name, tensor) in &mut moved.tensors {
                let moment = checkpoint.tensor::<1>(&format!("{name}.moment1"), &compute).unwrap();
                *tensor = tensor.clone() + moment * (10.0 * length / norm);
            }
            let clean = model
                .denoising(Some(&moved), |it| Ok(it.denoise(noisy.clone(), probe.policy.noise_table().level(300))));
            to_host((clean.unwrap() * slope.clone()).sum()).unwrap()[0]
        });
        let rate = (ahead - behind) / (2.0 * length);
        assert!((rate / norm - 1.0).abs() < 0.02, "{rate} against {norm}");
    }
}

#[test]
fn prompts_are_captions_or_designs() {
    let workshop = Workshop::new(train::spo);
    let fingerprint = |name: &str, text: &str| {
        std::fs::write(workshop.path(name), text).unwrap();
        let task = workshop.task(train::spo, &recipe(1, &format!("prompts = {name:?}\n{EMBEDDED}"), PLAIN)).unwrap();
        (task.fingerprint().unwrap(), task.contact_sheet().unwrap())
    };
    let clean = fingerprint("clean.txt", "gold stars\nteal waves\n");
    assert!(clean == fingerprint("notepad.txt", "\u{feff}gold stars \r\n\r\nteal waves"));
    assert!(clean == fingerprint("list.json", r#"[{"caption": "gold stars", "id": 1}, "teal waves"]"#));
    assert!(clean.1 != fingerprint("other.txt", "pink hearts").1);

    std::fs::create_dir(workshop.path("designs")).unwrap();
    let of_designs = recipe(1, &format!("prompts = 'designs'\n{EMBEDDED}"), SHORT);
    let design = |text| format!(r#"{{"bg_prompt": "waves", "texts": ["{text}"]}}"#);
    std::fs::write(workshop.path("designs/a.json"), design("Hi")).unwrap();
    assert_eq!(workshop.run(&of_designs, "run").len(), 1);
    std::fs::write(workshop.path("designs/b.json"), design("\u{e01}")).unwrap();
    workshop.assert_refused(&of_designs, "other", "b.json: box 1");
}

#[test]
fn what_could_teach_nothing_is_refused() {
    let workshop = Workshop::new(train::spo);
    for (name, text) in [("empty.txt", " \n\r\n"), ("empty.json", "[]"), ("blank.json", "")] {
        std::fs::write(workshop.path(name), text).unwrap();
        workshop.assert_refused(
            &recipe(1, &format!("prompts = {name:?}\n{EMBEDDED}"), PLAIN),
            "run",
            "there is no prompt",
        );
    }
    workshop.assert_refused(&recipe(1, EMBEDDED, "eta = 0.0"), "run", "`spo.eta` must be above 0");
    workshop.assert_refused(&recipe(1, EMBEDDED, "eta = nan"), "run", "`spo.eta` must be above 0");
    workshop.assert_refused(&recipe(1, EMBEDDED, "divert_step = 19"), "run", "`spo.divert_step`");
    workshop.assert_refused(&recipe(1, EMBEDDED, "candidates = 1"), "run", "`spo.candidates`");
    workshop.assert_refused(
        &recipe(1, &format!("model.base = {:?}", fixtures().join("sdxl")), ""),
        "run",
        "`model.glyph`",
    );
    for (taste, words) in
        [(Taste(|_| f32::NAN), "the judge gave the score NaN"), (Taste(|_| 1.0), "no pair was kept in 8")]
    {
        let task = SpoTraining::with_judge(parsed(&workshop, &recipe(1, EMBEDDED, SHORT)), Box::new(taste), &exact());
        let error = workshop.train(&task.unwrap(), "run", 0).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
