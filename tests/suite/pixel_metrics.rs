//! InceptionV3 and the metrics, against the standard tools.

use burn::Tensor;
use glyph_nn::{model_file, to_host};
use glyph_pixel::InceptionFile;
use glyph_pixel::metrics::{bleu, frechet_distance, inception_score};
use glyph_tests::{Expected, assert_close, exact, fixtures, json, rewrite};

fn expected() -> Expected {
    Expected::open(&fixtures().join("pixel/expected.safetensors"))
}

fn flat(name: &str) -> Vec<f32> {
    to_host(expected().tensor::<2>(name)).unwrap()
}

#[track_caller]
fn assert_near(found: &[f64], key: &str, allowed: f64) {
    let scores = json(fixtures().join("pixel/scores.json"));
    let wanted = scores.pointer(key).unwrap();
    let wanted: Vec<f64> =
        wanted.as_f64().map_or_else(|| serde_json::from_value(wanted.clone()).unwrap(), |it| vec![it]);
    assert!(
        found.len() == wanted.len() && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() <= allowed * b),
        "{found:?} {wanted:?}"
    );
}

#[test]
fn the_distance_is_pytorch_fids_from_two_rows_on() {
    let (first, second) = (flat("first"), flat("second"));
    for count in [2, 5, 40] {
        let [first, second] = [&first, &second].map(|rows| Vec::from_iter(rows.chunks(12).take(count)));
        assert_near(&[frechet_distance(&first, &second)], &format!("/frechet/{count}"), 1e-6);
        assert!(frechet_distance(&first, &first) < 1e-9);
    }
}

#[test]
fn the_inception_score_is_torch_fidelitys() {
    assert_near(&inception_score(&Vec::from_iter(flat("classes").chunks(7))), "/inception_score", 1e-5);
}

#[test]
fn bleu_is_nltks() {
    let captions: Vec<(String, Vec<String>)> =
        serde_json::from_value(json(fixtures().join("pixel/scores.json"))["captions"].take()).unwrap();
    let captions =
        captions.iter().map(|(caption, references)| (&**caption, references.iter().map(String::as_str).collect()));
    assert_near(&bleu(&Vec::from_iter(captions)), "/bleu", 1e-12);
    assert_eq!(bleu(&[("", vec!["a cat"])]), [0.0; 4]);
}

#[test]
#[ignore = "needs Hugging Face"]
fn inception_is_timms_and_its_standard_graph_torch_fidelitys() {
    let (folder, usual) = (tempfile::tempdir().unwrap(), InceptionFile::USUAL.as_ref());
    let standard = folder.path().join("standard.safetensors");
    rewrite(&model_file(usual, &["model.safetensors"]).unwrap(), &standard, |(name, mut shape, mut values)| {
        if name.starts_with("fc.") {
            values =
                Tensor::cat(vec![values.clone(), values.narrow(0, 0, 8 * shape[1..].iter().product::<usize>())], 0);
            shape[0] += 8;
        }
        [(name, shape, values)]
    });
    let cat = image::open(fixtures().join("pixel/cat.png")).unwrap().into_rgb8();
    for (path, name) in [(usual, "timm"), (&standard, "standard")] {
        let inception = InceptionFile::open(path).unwrap().load(&exact()).unwrap();
        let seen = inception.see(&cat).unwrap();
        for (values, part) in [(seen.features, "features"), (seen.logits, "logits")] {
            let shape = [values.len()];
            assert_close(exact().tensor(values, shape), expected().tensor(&format!("{name}.{part}")), part);
        }
        assert!(!inception.is_standard);
    }
}
