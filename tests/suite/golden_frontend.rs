//! The golden cases that need no weights, and the full-size names and shapes.

use std::collections::BTreeMap;

use glyph_byt5::{ByteEncoder, Mapper, T5Sizes};
use glyph_design::{Design, DesignError, TableColor, TextBox};
use glyph_diffusion::{
    Clip, ClipConfig, ClipTokenizer, GlyphFiles, NoiseTable, Sampler, SdxlCatalog, VaeConfig, VaeDecoder, VaeEncoder,
};
use glyph_nn::{Inventory, Lora, ModelFolder};
use glyph_tests::{exact, golden, json};
use glyph_unet::{CellRect, RegionMap, Unet, UnetConfig};
use serde_json::{Value, from_value};

fn frontend(key: &str) -> Value {
    json(golden().join("glyph-tiny/frontend.json"))[key].take()
}

fn cases(key: &str) -> Vec<Value> {
    let cases: Vec<Value> = from_value(frontend(key)).unwrap();
    assert!(!cases.is_empty());
    cases
}

#[test]
#[ignore = "needs the golden vectors"]
fn colours() {
    for case in cases("colors") {
        assert_eq!(
            TableColor::nearest(case["hex"].as_str().unwrap().parse().unwrap()).index(),
            case["index"],
            "{case}"
        );
    }
    for (name, index) in json(golden().join("glyph-tiny/glyph/assets/color_idx.json")).as_object().unwrap() {
        assert_eq!(TableColor::nearest(name.parse().unwrap()).index(), *index, "{name}");
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn caption_tokens() {
    for name in ["tokenizer", "tokenizer_2"] {
        let tokenizer =
            ClipTokenizer::open(&ModelFolder::open(&golden().join("glyph-tiny/sdxl")).unwrap().at(name)).unwrap();
        for case in cases("clip_tokens") {
            let expected: Vec<usize> = from_value(case[name].clone()).unwrap();
            let ids = tokenizer.encode(case["text"].as_str().unwrap()).unwrap();
            assert_eq!(tokenizer.chunks(&ids, 1)[..ids.len() + 2], expected, "{}", case["text"]);
        }
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn boxes() {
    for case in cases("boxes_on_128_grid") {
        let cells = CellRect::new(from_value::<[f64; 4]>(case["bbox"].clone()).unwrap().into(), [128; 2]);
        let edges = [cells.columns.start, cells.columns.end, cells.rows.start, cells.rows.end];
        assert_eq!(edges.map(Value::from), ["x0", "x1", "y0", "y1"].map(|key| case[key].clone()), "{case}");
        assert_eq!(cells.reaches_coarsest_level(), case["cells_32"] != 0, "{case}");
        let map = RegionMap { grid: [128; 2], caption: 0..1, boxes: vec![(cells, 1..2)] };
        for (level, key) in [(1, "cells_64"), (2, "cells_32")] {
            let inside: usize =
                map.at_level(level).list().iter().filter(|it| it.keys == [1]).map(|it| it.queries.len()).sum();
            assert_eq!(inside, case[key], "{case}");
        }
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn an_overlong_prompt_is_refused() {
    let texts: Vec<String> = from_value(frontend("overlong")["texts"].take()).unwrap();
    let design = texts.into_iter().map(TextBox::new).fold(Design::default(), Design::text);
    let catalog = SdxlCatalog::of_sdxl(GlyphFiles::open(&golden().join("glyph-tiny/glyph")).unwrap().fonts);
    let error = catalog.lay_out(&design, false, &mut Vec::new()).unwrap_err();
    assert!(matches!(error, DesignError::TooLong { number: 2, needed: 565, limit: 511, .. }), "{error}");
}

#[test]
#[ignore = "needs the golden vectors"]
fn fifty_step_schedules() {
    for (sampler, key) in [(Sampler::DpmPlusPlus2mKarras, "dpm_50_steps"), (Sampler::Euler, "euler_50_steps")] {
        let levels = NoiseTable::scaled_linear(0.00085, 0.012).levels(sampler, 50);
        let [timesteps, sigmas] =
            ["timesteps", "sigmas"].map(|list| from_value::<Vec<f64>>(frontend(key)[list].take()).unwrap());
        assert_eq!(levels.iter().map(|level| level.timestep).collect::<Vec<_>>(), timesteps);
        assert!(levels.iter().zip(&sigmas).all(|(level, sigma)| (level.sigma - sigma).abs() <= 5e-5 * sigmas[0]));
    }
}

fn manifest(name: &str) -> BTreeMap<String, Vec<usize>> {
    let text = std::fs::read_to_string(golden().join(format!("manifests/{name}.tsv"))).unwrap();
    let rows = text.lines().skip(1).map(|row| row.split_once('\t').unwrap());
    rows.map(|(name, shape)| (name.into(), shape.split(',').map(|side| side.parse().unwrap()).collect())).collect()
}

fn shapes(inventory: &Inventory) -> BTreeMap<String, Vec<usize>> {
    inventory.0.iter().map(|(name, entry)| (name.clone(), entry.shape.clone())).collect()
}

#[test]
#[ignore = "needs the golden vectors"]
fn every_full_size_tensor_is_accounted_for() {
    let compute = exact();
    let t5 = |blocks| T5Sizes { blocks, width: 1472, heads: 6, head_width: 64, feed_forward: 3584 };
    let unet = Inventory::of(&compute, |weights| Unet::new(weights, &UnetConfig::SDXL));
    let networks = [
        ("glyph-unet_lora", Lora::inventory(&unet, Unet::is_adapted, |_| 128)),
        ("glyph-unet_inserted_attn", Inventory::default()),
        ("glyph-byt5_model", Inventory::of(&compute, |weights| ByteEncoder::new(weights, 1510, t5(12)))),
        ("glyph-byt5_mapper", Inventory::of(&compute, |weights| Mapper::new(weights, t5(4), 2048))),
        ("sdxl-text-encoder", Inventory::of(&compute, |weights| Clip::new(weights, &ClipConfig::SDXL[0], false))),
        ("sdxl-text-encoder-2", Inventory::of(&compute, |weights| Clip::new(weights, &ClipConfig::SDXL[1], true))),
        ("sdxl-unet", unet),
    ];
    for (name, inventory) in &networks {
        assert_eq!(shapes(inventory), manifest(name), "{name}");
    }

    let vae =
        Inventory::of(&compute, |it| (VaeEncoder::new(it, &VaeConfig::SDXL), VaeDecoder::new(it, &VaeConfig::SDXL)));
    assert_eq!(shapes(&vae), manifest("sdxl-vae"));

    // ByT5 itself is the same encoder with fewer tokens, and lists its embedding twice.
    let mut base = shapes(&Inventory::of(&compute, |weights| ByteEncoder::new(&weights.at("encoder"), 384, t5(12))));
    base.insert("shared.weight".into(), base["encoder.embed_tokens.weight"].clone());
    assert_eq!(base, manifest("byt5-small-encoder"));

    // The single-file layout is another set of names for tensors that are all known.
    let map = std::fs::read_to_string(golden().join("manifests/sdxl-single-file-map.tsv")).unwrap();
    let known: Vec<_> = ["sdxl-unet", "sdxl-vae", "sdxl-text-encoder", "sdxl-text-encoder-2"].map(manifest).into();
    assert_eq!(map.lines().skip(1).count(), known.iter().map(BTreeMap::len).sum::<usize>());
    assert!(
        map.lines().skip(1).all(|row| row.split('\t').any(|name| known.iter().any(|names| names.contains_key(name))))
    );
}
