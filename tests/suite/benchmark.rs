//! The spelling benchmark: its cases, and runs of a few of them.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use glyph_sdxl::benchmark::{Benchmark, Case, Report, Subject};
use glyph_sdxl::{Design, Error, Language, Options, Pipeline, Reader, Verifier};
use glyph_tests::golden;

#[test]
fn it_has_25_cases_of_each_language_and_length_and_all_fit() {
    let (cases, checker) = (Case::benchmark(), Pipeline::builder().checker().unwrap());
    assert_eq!(cases.len(), 1000);
    for (index, case) in cases.iter().enumerate() {
        assert_eq!((case.language, case.bucket()), (Language::ALL[index / 100], index % 100 / 25), "{}", case.id);
        assert!((1..=6).contains(&case.design.boxes.len()) && case.design.boxes.iter().all(|it| it.color.is_some()));
        assert_eq!(checker.check(&case.design, &Options::default()).unwrap(), [], "{}", case.id);
        assert_eq!(
            Design::from_json(&serde_json::json!(case.design).to_string()).unwrap(),
            (case.design.clone(), vec![])
        );
    }
}

/// Figures can be compared only while this holds.
#[test]
fn its_designs_never_change() {
    let designs: String = Case::benchmark().iter().map(|case| serde_json::json!(case.design).to_string()).collect();
    assert_eq!(xxhash_rust::xxh3::xxh3_64(designs.as_bytes()), 56_774_174_854_497_200);
}

#[test]
#[ignore = "needs the golden vectors"]
fn the_papers_texts_beside_the_golden_vectors_are_read() {
    let text = std::fs::read_to_string(golden().join("../prompts/paper-texts.json")).unwrap();
    assert_eq!(Case::from_json(&text).unwrap().len(), 45);
}

#[test]
#[ignore = "needs Tesseract"]
fn a_run_resumes_scores_other_images_and_escapes_its_page() {
    let texts = r#"{"images": [{"language": "en", "texts": ["Fresh bread daily"]}, {"language": "de", "texts": ["Schöne Grüße"]},
        {"language": "en", "texts": ["<script>alert(1)</script> ก"]}]}"#;
    let (cases, folder) = (Case::from_json(texts).unwrap(), tempfile::tempdir().unwrap());
    let (pipeline, options, verifier) =
        (Pipeline::embedded().unwrap(), Options::default(), Verifier::new(Reader::tesseract().unwrap(), 1).unwrap());
    let run = |cases: &[Case], subject, name: &str, most: usize| -> Result<Report, Error> {
        let done = AtomicUsize::new(0);
        Benchmark { cases, subject, verifier: &verifier, folder: &folder.path().join(name) }.run(|_| {
            if done.fetch_add(1, Ordering::Relaxed) < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    };
    let model = Subject::Model(&pipeline, &options);
    assert!(matches!(run(&cases, model, "run", 0), Err(Error::Cancelled)));
    let report = run(&cases, model, "run", 9).unwrap();
    let figures: Vec<_> = report.rows.iter().map(|row| (row.language, row.all.precision.round())).collect();
    assert_eq!(figures, [("en", 50.0), ("de", 100.0), ("all", 67.0)]);
    // Even the times are the same, so nothing was drawn again.
    assert_eq!(run(&cases, model, "run", 9).unwrap(), report);
    let page = std::fs::read_to_string(folder.path().join("run/report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;alert(1)") && !page.contains("<script"));
    let other = Options { seed: Some(1), ..Options::default() };
    assert!(
        run(&cases, Subject::Model(&pipeline, &other), "run", 9).unwrap_err().to_string().contains("another model")
    );

    let images = folder.path().join("run/images");
    assert!(run(&cases, Subject::Images(&images), "theirs", 9).unwrap_err().to_string().contains("lacks 1 of the 3"));
    assert_eq!(run(&cases[..2], Subject::Images(&images), "theirs", 9).unwrap().rows[0].all.recall, 100.0);
    std::fs::copy(images.join("de-001.png"), images.join("en-001.png")).unwrap();
    assert_eq!(run(&cases[..2], Subject::Images(&images), "theirs", 9).unwrap().rows[0].all.recall, 0.0);
    assert!(std::fs::read_to_string(folder.path().join("theirs/report.html")).unwrap().contains("data:image/png"));
}
