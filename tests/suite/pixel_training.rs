//! COCO's files, and `train pixel`.

use std::path::Path;

use glyph_data::Dataset;
use glyph_pixel::metrics::Examiner;
use glyph_pixel::{InceptionFile, PixelModel, Sampling};
use glyph_sdxl::train;
use glyph_tests::{Workshop, exact, fixtures};
use image::RgbImage;
use serde_json::json;

const COLORS: [(&str, [u8; 3]); 4] =
    [("red", [220, 30, 30]), ("green", [30, 200, 60]), ("blue", [40, 40, 230]), ("white", [240; 3])];
const CAPTIONS: &str = "annotations/captions_train2017.json";

/// Twenty plain pictures, and then a grey one, a CMYK one, one that is cut short, one that is missing and one with no caption.
fn write_coco(folder: &Path) {
    let at = |id: usize| folder.join(format!("train2017/{id}.jpg"));
    let [grey, cmyk] = ["L", "CMYK"].map(|mode| std::fs::read(fixtures().join(format!("pixel/{mode}.jpg"))).unwrap());
    for (id, bytes) in [(20, &grey[..]), (21, &cmyk), (22, &cmyk[..cmyk.len() - 300]), (24, &grey)] {
        glyph_sdxl::write_whole(&at(id), bytes).unwrap();
    }
    (0..20).for_each(|id| RgbImage::from_pixel(40, 30, COLORS[id % 4].1.into()).save(at(id)).unwrap());
    let name = |id: usize| if id < 20 { COLORS[id % 4].0 } else { "cat" };
    let captions = (0..24).flat_map(|id| {
        ["All {}.\n", "It is {}!"].map(|it| json!({"image_id": id, "caption": it.replace("{}", name(id))}))
    });
    let images = (0..25).map(|id| json!({"id": id, "file_name": format!("{id}.jpg"), "license": 1}));
    let file = json!({"info": {}, "images": Vec::from_iter(images), "annotations": Vec::from_iter(captions)});
    glyph_sdxl::write_whole(&folder.join(CAPTIONS), file.to_string().as_bytes()).unwrap();
}

fn recipe(steps: usize, rate: f64, every: usize) -> String {
    format!(
        "batch = 8\ndropout = 0.1\ndata = {{ dataset = '{CAPTIONS}', cache = 'features' }}
        model = {{ grid = 5, width = 32, heads = 2, encoder_layers = 1, decoder_layers = 1, inception_head = true }}
        schedule = {{ steps = {steps}, learning_rate = {rate}, warmup_steps = 0, decay_fraction = 0.5, checkpoint_every = 100, seed = 1 }}
        validation = {{ every = {every}, samples = 4, patience = 2 }}"
    )
}

#[test]
fn coco_is_read_as_it_is_distributed() {
    let folder = tempfile::tempdir().unwrap();
    write_coco(folder.path());
    let dataset = Dataset::open_captioned(&folder.path().join(CAPTIONS)).unwrap();
    assert_eq!((dataset.len(), Vec::from_iter(dataset.captions(1))), (25, vec!["All green.", "It is green!"]));
    for (index, mode) in [(20, "L"), (21, "CMYK")] {
        let by_pillow = image::open(fixtures().join(format!("pixel/{mode}.png"))).unwrap().into_rgb8();
        assert!(
            dataset.get(index).unwrap().image.iter().zip(by_pillow.iter()).all(|(a, b)| a.abs_diff(*b) <= 3),
            "{mode}"
        );
    }
    assert!(dataset.get(22).unwrap_err().to_string().ends_with("22.jpg: it is cut short"));

    let table = "file_name,text\n0.jpg,Red\nabsent.jpg,Lost\n0.jpg,Crimson\n";
    std::fs::write(folder.path().join("train2017/metadata.csv"), table).unwrap();
    let dataset = Dataset::open_captioned(&folder.path().join("train2017")).unwrap();
    assert_eq!(Vec::from_iter(dataset.captions(0)), ["Red", "Crimson"]);
    assert!(dataset.get(dataset.len() - 1).unwrap_err().to_string().contains("absent.jpg"));
}

#[test]
#[ignore = "needs Hugging Face"]
fn it_learns_its_captions_and_the_metrics_see_that() {
    let workshop = Workshop::new(train::pixel);
    write_coco(&workshop.path(""));
    let notes = workshop.task(train::pixel, &recipe(80, 0.01, 80)).unwrap().notes();
    assert!(["22.jpg", "23.jpg", "24.jpg"].iter().zip(&notes).all(|(name, note)| note.contains(name)), "{notes:?}");
    assert_eq!(notes[3], "18 pictures to learn, 4 held out, and 3 left out");
    workshop.run(&recipe(80, 0.01, 80), "run");
    assert!(workshop.checkpoint("run").metadata("recipe").unwrap().contains(r#""vocabulary":["all","blue","#));

    let model = PixelModel::open(workshop.path("run"), &exact()).unwrap();
    for (name, color) in COLORS {
        let caption = format!("It is {name}");
        let picture =
            model.draw(&[(&caption, 0)], Sampling { temperature: 0.0, ..Sampling::default() }).unwrap().remove(0);
        assert!(
            picture[(128, 128)].0.iter().zip(color).all(|(a, b)| a.abs_diff(b) < 40),
            "{name}: {:?}",
            picture[(128, 128)]
        );
        glyph_sdxl::save_png(&picture, &workshop.path(&format!("drawn/{name}.png"))).unwrap();
        std::fs::write(workshop.path(&format!("drawn/{name}.txt")), format!("{caption}\nAll {name}")).unwrap();
    }
    assert!(
        [1, 7, 300].iter().all(|&side| model.refine(&RgbImage::new(side, side)).unwrap().dimensions() == (256, 256))
    );
    let inception = InceptionFile::open(InceptionFile::USUAL.as_ref()).unwrap().load(&exact()).unwrap();
    let examiner = Examiner { inception: &inception, matcher: Some(&model), caption_of: &|_| None, observe: &|_| () };
    let found = examiner.compare(&workshop.path("drawn"), &workshop.path(CAPTIONS)).unwrap();
    let alignment = found.generated.alignment.unwrap();
    assert_eq!((alignment.accuracy, alignment.chance, found.real.unreadable.len()), (1.0, 0.25, 2));
    assert!(found.frechet > 0.0 && found.baseline.unwrap().pictures == [4, 19] && found.bleu.unwrap()[0] >= 0.5);
}

#[test]
#[ignore = "needs Hugging Face"]
fn it_resumes_and_stops_early_with_its_best_model() {
    let workshop = Workshop::new(train::pixel);
    write_coco(&workshop.path(""));
    // At this rate the loss soon stops falling.
    let (recipe, reports) = (recipe(200, 0.9, 1), workshop.run(&recipe(200, 0.9, 1), "whole"));
    let best = reports.iter().min_by(|a, b| a.scores[0].1.total_cmp(&b.scores[0].1)).unwrap().step;
    assert_eq!(reports.len(), best + 2);
    assert!(workshop.run(&recipe, "whole").is_empty());
    workshop.assert_resumes(&recipe, "whole");
    workshop.train(&*workshop.task(train::pixel, &recipe).unwrap(), "until", best).unwrap();
    let digest =
        |run: &str| glyph_nn::TensorFile::open(&workshop.path(run).join(train::MODEL)).unwrap().digest().unwrap();
    assert!(digest("whole") == digest("until") && digest("whole") == digest("broken"));
    workshop.assert_refused(&recipe.replace("heads = 2", "heads = 3"), "other", "`heads` must divide `width`");
}
