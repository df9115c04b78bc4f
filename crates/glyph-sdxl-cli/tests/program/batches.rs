//! Many designs in one call, and where their posters go.

use std::path::Path;

use glyph_tests::fixtures;
use serde_json::Value;

use crate::Desk;

const GOOD: &str = r#"{"texts": ["Hi"], "size": [64, 64], "seed": 18446744073709551615}"#;

#[test]
fn a_bad_design_is_reported_and_the_others_are_drawn() {
    let desk = Desk::with(&[("a.json", GOOD), ("bad.json", "{"), ("c.json", GOOD), ("t.csv", "fr,ja\nก,セール\n")]);
    let outcome = desk.run("generate a.json bad.json absent.json c.json -o out", &[]);
    assert_eq!((outcome.status, outcome.out.as_str()), (1, "out/a.png\nout/c.png\n"));
    assert_eq!((outcome.errors.matches("error: ").count(), outcome.errors.matches("drawing with").count()), (2, 1));

    let reports: Value = serde_json::from_str(&desk.run("generate bad.json c.json -o out --json", &[]).out).unwrap();
    assert_eq!([&reports[0]["design"], &reports[1]["file"]], ["bad.json", "out/c.png"]);
    assert_eq!(reports[1]["seed"], u64::MAX);
    let outcome = desk.run("generate a.json --translations t.csv -o all", &[]);
    assert_eq!((outcome.status, outcome.out.as_str()), (1, "all/a-ja.png\n"));
    // A PNG's precision is here the usual one.
    assert_eq!(desk.succeed("generate out/a.png c.json -o again", &[]).errors.matches("drawing with").count(), 1);
}

#[test]
fn a_seed_gives_one_picture_alone_or_in_a_batch_on_any_threads() {
    let desk = Desk::with(&[("a.json", r#"{"texts": ["Other"], "size": [96, 64]}"#), ("b.json", GOOD)]);
    let (sdxl, glyph) = (fixtures().join("sdxl"), fixtures().join("glyph"));
    for model in [&[][..], &[Path::new("--model"), &sdxl, "--glyph".as_ref(), &glyph]] {
        desk.succeed("generate b.json -o b.png --steps 4 --sampler euler-ancestral --threads 1", model);
        desk.succeed("generate a.json b.json -o both --steps 4 --sampler euler-ancestral --threads 5", model);
        assert_eq!(desk.pixels("b.png"), desk.pixels("both/b.png"));
    }
}

#[test]
fn clashes_are_refused_before_anything_is_drawn() {
    let desk = Desk::with(&[("de/poster.json", GOOD), ("fr/Poster.json", GOOD), ("table.png", "fr\nSalut\n")]);
    desk.succeed("generate de/poster.json -o mine.png", &[]);
    let long = format!("generate de/poster.json -o {}.png", "x".repeat(300));
    let cases = [
        ("generate de/poster.json fr/Poster.json -o out", "would both be saved as"),
        ("generate mine.png -o .", "is an input"),
        ("generate mine.png -o new/../mine.png", "is an input"),
        ("generate de/poster.json --translations table.png -o table.png", "is an input"),
        (&long, "over 255 bytes"),
    ];
    for (words, cause) in cases {
        let outcome = desk.run(words, &[]);
        assert!(outcome.errors.contains(cause) && !outcome.errors.contains("drawing"), "{words}: {}", outcome.errors);
    }
}

#[test]
fn any_path_and_the_usual_sizes() {
    let desk = Desk::with(&[("Мои файлы/夏 poster.json", r#"{"texts": ["Hi"]}"#)]);
    for (size, sides) in [("1080x1350", (1080, 1350)), ("1000×1000", (1000, 1000))] {
        desk.succeed(
            &format!("generate --size {size}"),
            &["Мои файлы/夏 poster.json", "-o", "νέος φάκελος/"].map(Path::new),
        );
        assert_eq!(desk.pixels("νέος φάκελος/夏 poster.png").dimensions(), sides);
    }
}
