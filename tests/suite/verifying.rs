//! Reading back and repairing, with judges whose answers are known and with Tesseract.

use std::sync::Mutex;

use glyph_sdxl::{
    Design, Judge, Language, OcrError, Options, Picture, Pipeline, Poster, Reader, RgbImage, TextBox, Verdict,
    Verifier, unobserved,
};
use glyph_tests::{assert_differ_only_in, tiny_sdxl};

const RECTS: [[f64; 4]; 3] = [[0.1, 0.05, 0.8, 0.25], [0.1, 0.375, 0.8, 0.25], [0.1, 0.7, 0.8, 0.25]];

/// Reads its answers in turn, one for each box.
struct Scripted(Mutex<Vec<&'static str>>);

impl Judge for Scripted {
    fn name(&self) -> String {
        "scripted".into()
    }

    fn check(&self, _: Language) -> Result<(), OcrError> {
        Ok(())
    }

    fn read(&self, _: &RgbImage, _: &[Language]) -> Result<String, OcrError> {
        Ok(self.0.lock().unwrap().remove(0).into())
    }
}

fn design() -> Design {
    ["SALE", "20", "NEW"]
        .into_iter()
        .zip(RECTS)
        .fold(Design::new("plain").size(128, 128), |design, (text, rect)| design.text(TextBox::new(text).at(rect)))
}

fn verify(pipeline: &Pipeline, poster: &Poster, attempts: usize, answers: &[&'static str]) -> Poster {
    let verifier = Verifier::new(Reader::new(Scripted(answers.to_vec().into())), attempts).unwrap();
    pipeline.verify(poster.clone(), &verifier, unobserved).unwrap()
}

#[test]
fn only_wrong_boxes_are_drawn_again_and_the_result_repeats() {
    for pipeline in [Pipeline::embedded().unwrap(), tiny_sdxl().load().unwrap()] {
        let first = pipeline.generate(&design(), &Options { steps: Some(2), ..Options::default() }).unwrap();
        // Box 2 is wrong, though not when typeset; then wrong again; then right. Box 3 is misread typeset too.
        let poster = verify(&pipeline, &first, 4, &["SALE", "02", "20", "NEVV", "NEVV", "02", "20"]);
        let found: Vec<_> = poster.readings.iter().map(|it| (it.read.as_str(), it.attempts, it.verdict)).collect();
        assert_eq!(
            found,
            [("SALE", 1, Verdict::Correct), ("20", 3, Verdict::Correct), ("NEVV", 1, Verdict::Unverifiable)]
        );
        assert!(!poster.is_confirmed() && poster.redraws == 2);
        assert_differ_only_in(&first.image, &poster.image, &RECTS[1..2]);

        let record = Picture::from(poster.clone()).record().unwrap();
        assert_eq!(pipeline.repeat(&record, &record.options(), unobserved).unwrap().image, poster.image);
    }
}

#[test]
fn the_best_attempt_is_kept() {
    let pipeline = Pipeline::embedded().unwrap();
    let first = pipeline.generate(&design(), &Options::default()).unwrap();
    let answers = ["SXXE", "SALE", "20", "NEW", "SXLE", "XXXX"];
    let (second, third) = (verify(&pipeline, &first, 2, &answers), verify(&pipeline, &first, 3, &answers));
    assert_ne!(first.image, second.image);
    assert_eq!(second.image, third.image);
    let reading = &third.readings[0];
    assert_eq!((reading.read.as_str(), reading.attempts, reading.verdict), ("SXLE", 3, Verdict::Wrong));
}

#[test]
#[ignore = "needs Tesseract"]
fn tesseract_finds_a_box_that_says_something_else_and_it_is_mended() {
    let (pipeline, verifier) = (Pipeline::embedded().unwrap(), Verifier::tesseract().unwrap());
    for (wanted, drawn) in
        [("Only €20", "Only $20"), ("入場は1980円です", "入場は9180円です"), ("Très bon café", "Tres bon cafe")]
    {
        let draw = |text| {
            let design = Design::new("plain navy").text(TextBox::new(text).at([0.05, 0.3, 0.9, 0.3])).size(320, 128);
            pipeline.generate(&design, &Options::default()).unwrap()
        };
        let mut poster = draw(wanted);
        poster.image = draw(drawn).image;
        let poster = pipeline.verify(poster, &verifier, unobserved).unwrap();
        assert!(poster.is_confirmed() && poster.readings[0].attempts > 1, "{:?}", poster.readings);
    }
}
