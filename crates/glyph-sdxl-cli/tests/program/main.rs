//! The program, run as users run it.

mod batches;
mod desk;
mod hub;

use std::path::{Path, PathBuf};
use std::process::Command;

use desk::Desk;
use glyph_tests::{Expected, assert_same_picture, fixtures, golden, json, repository};

impl Desk {
    /// Draws a case of the model in `folder` as `case.png`.
    fn draw_case(&self, folder: &Path, case: &Path, flags: &str, more: &[&Path]) {
        let paths =
            [case.join("design.json"), folder.join("sdxl"), folder.join("glyph"), case.join("expected.safetensors")];
        let given =
            [&paths[0], Path::new("--model"), &paths[1], "--glyph".as_ref(), &paths[2], "--noise".as_ref(), &paths[3]];
        self.succeed(&format!("generate -o case.png --dtype f32 {flags}"), &[&given, more].concat());
    }
}

#[test]
fn a_poster_needs_no_file() {
    let desk = Desk::with(&[]);
    let outcome = desk
        .succeed("generate --prompt waves --text -50% --text today --size 200x120 --seed 3 -o new/a.png --json", &[]);
    assert_eq!(outcome.out.trim(), r#"[{"file":"new/a.png","size":[200,120],"seed":3,"warnings":[]}]"#);
    assert!(outcome.errors.starts_with("drawing with the embedded model on "));
    assert_eq!(image::image_dimensions(desk.path("new/a.png")).unwrap(), (200, 120));
}

#[test]
fn the_example_designs_are_drawn_into_a_folder_without_warnings() {
    let names = ["bakery", "fiesta", "hiking", "jazz", "minimal"];
    let (desk, designs) = (Desk::with(&[]), names.map(|name| repository(&format!("examples/designs/{name}.json"))));
    let outcome = desk.succeed("generate -o posters", &designs.each_ref().map(PathBuf::as_path));
    assert!(!outcome.errors.contains("warning"), "{}", outcome.errors);
    assert!(
        names
            .iter()
            .all(|name| image::image_dimensions(desk.path(&format!("posters/{name}.png"))).unwrap() == (512, 512))
    );
}

#[test]
fn check_reports_on_every_design() {
    let small = r#"{"texts": ["Far too many words"], "bbox": [[0, 0, 0.1, 0.02]]}"#;
    let desk = Desk::with(&[("bad.json", r#"{"texts": ["ok", "ก"]}"#), ("small.json", small)]);
    let outcome = desk.run("check bad.json small.json", &[]);
    assert_eq!((outcome.status, outcome.out.as_str()), (1, "small.json: can be drawn, with warnings\n"));
    assert!(outcome.errors.starts_with("error: bad.json: box 2: this model never learned 'ก'"));
    assert!(outcome.errors.contains("warning: small.json: box 1 is too small for its text;"));
    let reports: serde_json::Value =
        serde_json::from_str(&desk.run("check bad.json small.json --json", &[]).out).unwrap();
    assert_eq!([&reports[0]["ok"], &reports[1]["ok"]], [false, true]);
}

#[test]
fn fonts_lists_the_chosen_models() {
    let desk = Desk::with(&[]);
    assert_eq!(desk.succeed("fonts", &[]).out, "sans\nserif\nitalic\ncondensed\nmono\ncjk\njapanese\n");
    assert!(desk.succeed("fonts --glyph", &[&fixtures().join("glyph")]).out.starts_with("en-Font0\ncn-Font0\n"));
}

#[test]
fn bad_input_gets_one_line_and_changes_no_file() {
    let desk = Desk::with(&[
        ("a.json", r#"{"texts": ["A"]}"#),
        ("bad.json", "{"),
        ("a.png", "mine"),
        ("bad.toml", "batch = -1"),
    ]);
    let cases = [
        ("generate bad.json -o .", 1, "bad.json: not a design file"),
        ("generate absent.json -o a.png", 1, "absent.json: cannot be read"),
        ("generate a.json -o a.png --size 3000x100", 1, "16 to 2048"),
        ("generate a.json -o a.png --model absent", 1, "absent"),
        ("generate a.json -o a.png --model a.json", 1, "not a readable file of weights"),
        ("generate a.json -o a.png --noise a.png", 1, "not a readable file of weights"),
        ("generate a.json -o a.json/b.png", 1, "cannot write in a.json"),
        ("generate a.json -o a.png --device cuda:99", 1, "cuda"),
        ("generate a.json -o a.png --steps 0", 2, "steps must be"),
        ("generate a.json -o a.png --guidance nan", 2, "guidance must be"),
        ("generate a.json -o a.png --model .", 1, "it has no unet/"),
        ("generate a.json -o a.png --lora a.json", 2, "for SDXL"),
        ("generate a.json -o a.png --model owner/name", 1, "HF_HUB_OFFLINE is set"),
        ("generate a.json -o a.jpg", 2, "neither a .png nor a folder"),
        ("generate a.json a.json -o out", 2, "would both be saved as"),
        ("generate a.png -o b.png", 1, "neither a PNG nor a JPEG"),
        ("generate a.json --translations bad.toml -o out", 1, "bad.toml: not a table of translations"),
        ("edit a.png --box 1 --text B -o b.png", 1, "neither a PNG nor a JPEG"),
        ("edit a.png --box 1 --text B -o a.png", 2, "is an input"),
        ("train diffusion bad.toml -o run", 1, "bad.toml, line 1"),
    ];
    for (words, status, cause) in cases {
        let outcome = desk.run(words, &[]);
        assert_eq!(
            (outcome.status, outcome.errors.lines().count(), outcome.out.as_str()),
            (status, 1, ""),
            "{words}: {}",
            outcome.errors
        );
        assert!(outcome.errors.starts_with("error: ") && outcome.errors.contains(cause), "{words}: {}", outcome.errors);
    }
    assert_eq!(std::fs::read_dir(&desk.folder).unwrap().count(), 4);
    assert_eq!(std::fs::read_to_string(desk.path("a.png")).unwrap(), "mine");
    assert_eq!(desk.run("generate -o a.png", &[]).status, 2);
}

#[test]
fn a_poster_is_repeated_edited_and_translated() {
    let desk = Desk::with(&[
        ("a.json", r#"{"texts": ["Sale"], "size": [96, 64]}"#),
        ("t.csv", "\u{feff}fr;ja\r\nSoldes;セール\r\n"),
    ]);
    let pixels = |name: &str| desk.pixels(name);
    desk.succeed("generate a.json -o a.png --seed 7 --dtype int8", &[]);
    desk.succeed("generate a.png -o again.png --no-metadata", &[]);
    assert_eq!(pixels("a.png"), pixels("again.png"));
    assert!(desk.run("generate again.png -o b.png", &[]).errors.contains("no record"));
    desk.succeed("edit again.png --design a.json -o b.png", &[]);

    desk.succeed("edit a.png --box 1 --text Soldes -o edited.png", &[]);
    assert_eq!(desk.run("edit a.png --box 2 --text Soldes -o b.png", &[]).status, 2);
    assert_eq!(desk.succeed("generate a.png --translations t.csv -o all", &[]).out, "all/a-fr.png\nall/a-ja.png\n");
    assert_eq!(pixels("edited.png"), pixels("all/a-fr.png"));

    desk.draw_case(&fixtures(), &fixtures().join("cases/square"), "--steps 1", &[]);
    assert!(desk.run("generate case.png -o b.png", &[]).errors.contains("made by another model (sdxl "));
    assert!(desk.succeed("generate case.png -o b.png --model embedded", &[]).errors.contains("drawn afresh"));
}

#[test]
#[ignore = "needs Tesseract"]
fn spelling_is_verified_and_measured() {
    let desk = Desk::with(&[]);
    let report = desk.succeed("generate --text Bonjour -o a.png --verify --json", &[]).out;
    assert!(report.contains(r#""boxes":[{"wanted":"Bonjour","read":"Bonjour","attempts":1,"verdict":"correct"}]"#));
    let outcome = desk.run("generate --text ◆★◆ -o b.png --verify", &[]);
    assert!(outcome.status == 3 && outcome.errors.contains("unverifiable") && desk.path("b.png").exists());

    desk.succeed("eval designs --languages it --limit 1 -o designs", &[]);
    desk.succeed(
        "generate -o images designs/it-001.json designs/it-026.json designs/it-051.json designs/it-076.json",
        &[],
    );
    let table = |more: &str| desk.succeed(&format!("eval spelling --languages it --limit 1 {more}"), &[]).out;
    assert_eq!(table("-o ours"), table("-o theirs --images images"));

    let without = |variable: &str| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_glyph-sdxl"));
        program.args(["generate", "--text", "你好", "--verify", "-o", "c.png"]).env(variable, desk.path("images"));
        String::from_utf8(program.current_dir(&desk.folder).output().unwrap().stderr).unwrap()
    };
    assert!(without("PATH").contains("apt-get install tesseract-ocr`"));
    assert!(without("TESSDATA_PREFIX").contains("apt-get install tesseract-ocr-chi-sim`"));
}

#[test]
fn training_writes_a_model_that_generate_takes() {
    let recipe = std::fs::read_to_string(repository("examples/recipes/diffusion-smoke.toml")).unwrap();
    let desk = Desk::with(&[("short.toml", &recipe.replace("steps = 200", "steps = 2"))]);
    let model = desk.succeed("train diffusion short.toml -o run", &[]).out;
    desk.succeed("generate --text Hi --size 64x64 -o a.png --model", &[model.trim().as_ref()]);
    assert_eq!(std::fs::read_to_string(desk.path("run/metrics.csv")).unwrap().lines().count(), 3);
}

#[test]
fn the_fixtures_come_out_as_from_diffusers() {
    let desk = Desk::with(&[]);
    for name in ["square", "wide-negative", "tall-unguided"] {
        let case = fixtures().join("cases").join(name);
        let flags = json(case.join("flags.json"));
        let words = format!(
            "--steps {} --guidance {} --sampler {}",
            flags["steps"],
            flags["guidance"],
            flags["sampler"].as_str().unwrap()
        );
        desk.draw_case(
            &fixtures(),
            &case,
            &words,
            &["--negative", flags["negative"].as_str().unwrap_or("")].map(Path::new),
        );
        assert_same_picture(&desk.path("case.png"), &image::open(case.join("expected.png")).unwrap().into_rgb8());
    }
}

#[test]
fn data_writes_a_dataset_or_a_contact_sheet() {
    let desk = Desk::with(&[]);
    let written = desk.run("data designs --count 3 --seed 1 --languages zh,en --size 64x64 -o set --json", &[]);
    assert_eq!((written.status, written.out.trim()), (0, r#"{"folder":"set","samples":3}"#), "{}", written.errors);
    assert_eq!(std::fs::read_to_string(desk.path("set/train/metadata.jsonl")).unwrap().lines().count(), 3);
    assert_eq!(desk.run("data glyphs --count 3 -o set", &[]).status, 1);
    assert_eq!(desk.run("data glyphs --languages xx -o other", &[]).status, 2);
    assert_eq!(desk.run("data glyphs --negatives 7 -o sheet.png", &[]).status, 0);
    assert_eq!(image::image_dimensions(desk.path("sheet.png")).unwrap(), (1828, 1372));
}

#[test]
#[ignore = "needs the golden vectors"]
fn the_golden_cases_come_out_as_from_the_authors_code() {
    let (desk, folder) = (Desk::with(&[]), golden().join("glyph-tiny"));
    for name in ["cjk", "overlap", "latin"] {
        let case = folder.join("cases").join(name);
        desk.draw_case(&folder, &case, "--steps 5", &[]);
        assert_same_picture(&desk.path("case.png"), &Expected::of(&case).picture("dpm.image"));
    }
    assert_same_picture(&desk.path("case.png"), &image::open(folder.join("cases/latin/dpm.png")).unwrap().into_rgb8());
}

#[test]
fn every_command_has_an_example_and_completions() {
    let desk = Desk::with(&[]);
    let completions = desk.succeed("completions bash", &[]).out;
    for command in ["generate", "edit", "check", "fonts", "eval", "data", "train", "pixel", "completions"] {
        assert!(desk.succeed(&format!("{command} --help"), &[]).out.contains(&format!("glyph-sdxl {command} ")));
        assert!(
            desk.succeed(&format!("{command} --help"), &[]).out.contains("Example") && completions.contains(command)
        );
    }
    assert!(completions.contains("euler-trailing"));
}

#[test]
#[ignore = "needs Hugging Face"]
fn posters_train_a_pixel_model_and_are_compared_with_its_pictures() {
    let recipe = std::fs::read_to_string(repository("examples/recipes/pixel-cpu.toml")).unwrap();
    let recipe =
        recipe.replace("../../runs/scenes/annotations/captions_train.json", "real").replace("../../runs/scenes/", "");
    let mut desk = Desk::with(&[("pixel.toml", &recipe.replace("\nsteps = ", "\nsteps = 1 # "))]);
    desk.variables.clear();
    for name in ["stars", "waves", "hills", "dots", "rays"] {
        desk.succeed(&format!("generate --prompt {name} --text Hi --size 64x64 -o real/{name}.png"), &[]);
    }
    let report = desk.succeed("eval images real real --json", &[]).out;
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert!(report["frechet"].as_f64().unwrap() < 1e-6 && report["bleu"][0] == 1.0 && report["standard"] == false);

    assert!(desk.run("train pixel pixel.toml -o run", &[]).errors.contains("5 cannot be used, such as"));
    ["stars", "waves", "hills", "dots", "rays"]
        .iter()
        .for_each(|it| std::fs::write(desk.path(&format!("real/{it}.txt")), it).unwrap());
    desk.succeed("train pixel pixel.toml -o run", &[]);
    let outcome = desk.succeed("pixel zebras --model run -o a.png", &[]);
    assert!(
        outcome.errors.contains("does not know these words: zebras") && desk.pixels("a.png").dimensions() == (256, 256)
    );
    desk.succeed("pixel --captions real --model run -o drawn", &[]);
    assert_eq!(desk.run("pixel --captions real --model run -o drawn", &[]).status, 2);
    let text = desk.succeed("eval images drawn real --matcher run", &[]).out;
    assert!(
        text.contains("Fréchet distance by timm/inception_v3.tv_in1k")
            && text.contains("Alignment")
            && !text.contains("FID")
    );
}
