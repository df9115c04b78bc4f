//! One model, saved in each of the ways that people have it, gives one picture.

use std::collections::BTreeMap;
use std::path::Path;

use burn::Tensor;
use glyph_diffusion::{Clip, VaeDecoder, VaeEncoder};
use glyph_nn::{Inventory, Named, Storage, TensorFile, save_tensors};
use glyph_sdxl::{Design, DesignError, Error, Options, Pipeline, TextBox};
use glyph_tests::{copy_folder, draw, exact, fixtures, golden, json, refusal, rewrite, tiny_sdxl};
use glyph_unet::Unet;
use serde_json::json;

const UNET: &str = "unet/diffusion_pytorch_model.safetensors";

fn copy_of(part: &str) -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("mes modèles 模型").tempdir().unwrap();
    copy_folder(&fixtures().join(part), folder.path());
    folder
}

#[test]
fn variants_and_shards() {
    let plain = draw(tiny_sdxl());
    for index in ["safetensors.index.json", "safetensors.index.fp16.json", "fp16.safetensors.index.json"] {
        let (folder, mut weight_map) = (copy_of("sdxl"), BTreeMap::new());
        let at = |name: &str| folder.path().join(name);
        std::fs::rename(at("text_encoder/model.safetensors"), at("text_encoder/model.fp16.safetensors")).unwrap();
        for (shard, is_up) in [("1-of-2.safetensors", false), ("2-of-2.safetensors", true)] {
            rewrite(&at(UNET), &at("unet").join(shard), |tensor| {
                Some(tensor)
                    .filter(|it| it.0.starts_with("up") == is_up)
                    .inspect(|it| _ = weight_map.insert(it.0.clone(), shard))
            });
        }
        std::fs::remove_file(at(UNET)).unwrap();
        let index = at(&format!("unet/diffusion_pytorch_model.{index}"));
        std::fs::write(&index, json!({"weight_map": weight_map}).to_string()).unwrap();
        assert_eq!(draw(tiny_sdxl().model(folder.path())), plain);

        std::fs::remove_file(at("unet/2-of-2.safetensors")).unwrap();
        assert!(refusal(tiny_sdxl().model(folder.path())).contains("it has no 2-of-2.safetensors"));
        std::fs::write(&index, json!({"weight_map": {"a": "../vae/config.json"}}).to_string()).unwrap();
        assert!(refusal(tiny_sdxl().model(folder.path())).contains("is not the name of a file in it"));
    }
}

#[test]
fn tokenizers_as_transformers_5_saves_them() {
    let folder = copy_of("sdxl");
    for tokenizer in ["tokenizer", "tokenizer_2"].map(|name| folder.path().join(name)) {
        let merges = std::fs::read_to_string(tokenizer.join("merges.txt")).unwrap();
        let merges: Vec<_> = merges.lines().skip(1).map(|line| line.split_once(' ').unwrap()).collect();
        let whole = json!({"model": {"vocab": json(tokenizer.join("vocab.json")), "merges": merges}});
        std::fs::write(tokenizer.join("tokenizer.json"), whole.to_string()).unwrap();
        std::fs::rename(tokenizer.join("special_tokens_map.json"), tokenizer.join("tokenizer_config.json")).unwrap();
        ["vocab.json", "merges.txt"].iter().for_each(|name| std::fs::remove_file(tokenizer.join(name)).unwrap());
    }
    assert_eq!(draw(tiny_sdxl().model(folder.path())), draw(tiny_sdxl()));
}

#[test]
fn the_glyph_encoders_repack() {
    let folder = copy_of("glyph");
    let [archive, repack] = ["byt5_model.pt", "byt5_small_glyphxl_fp16.safetensors"]
        .map(|name| folder.path().join("checkpoints").join(name));
    rewrite(&archive, &repack, |(name, shape, values)| {
        [(
            if name == "embed_tokens.weight" { "shared.weight".into() } else { format!("encoder.{name}") },
            shape,
            values,
        )]
    });
    std::fs::remove_file(archive).unwrap();
    assert_eq!(draw(tiny_sdxl().glyph(folder.path())), draw(tiny_sdxl()));
}

#[test]
fn without_glyph_weights_only_text_is_refused() {
    let pipeline = Pipeline::builder().model(fixtures().join("sdxl")).load().unwrap();
    let (design, options) = (
        Design::new("Dusk").size(64, 64),
        Options { steps: Some(1), negative: Some("fog".into()), ..Options::default() },
    );
    assert_eq!(pipeline.generate(&design, &options).unwrap().image.dimensions(), (64, 64));
    let refused = pipeline.generate(&design.text(TextBox::new("Hi")), &options);
    assert!(matches!(refused, Err(Error::Design(DesignError::NoGlyphWeights))));
}

/// For each tensor: its name and shape in a single file, its network and name in a folder, and how the two differ.
fn single_file_map() -> Vec<[String; 5]> {
    let table = std::fs::read_to_string(golden().join("manifests/sdxl-single-file-map.tsv")).unwrap();
    table.lines().skip(1).map(|line| Vec::from_iter(line.split('\t').map(String::from)).try_into().unwrap()).collect()
}

/// The fixtures' SDXL, with the other tensors that real files have.
fn as_single_file() -> Vec<Named> {
    let files = glyph_tests::model_in(&fixtures()).open(&exact()).unwrap();
    let (mut map, mut tensors) = (single_file_map(), BTreeMap::<String, (Vec<usize>, Tensor<1>)>::new());
    map.sort_by_key(|[.., change]| change.clone());
    for [theirs, _, network, name, change] in map {
        let file = match &*network {
            "unet" => &files.unet.1,
            "vae" => &files.vae.1,
            _ => &files.clips[usize::from(network.ends_with('2'))].1,
        };
        let Some(mut shape) = file.any_shape(&name).map(Vec::from) else { continue };
        let mut values = exact().tensor(file.values(&name).unwrap(), [shape.iter().product()]);
        if change == "drop_1x1" {
            shape.extend([1, 1]);
        } else if change == "transpose" {
            values = values.reshape([shape[0], shape[1]]).transpose().flatten(0, 1);
            shape.reverse();
        } else if let Some((above, earlier)) = tensors.remove(&theirs) {
            (shape[0], values) = (above[0] + shape[0], Tensor::cat(vec![earlier, values], 0));
        }
        tensors.insert(theirs, (shape, values));
    }
    let others = ["conditioner.embedders.1.model.logit_scale", "denoiser.sigmas", "first_stage_model.loss.logvar"];
    tensors.extend(others.map(|name| (name.into(), (vec![1], exact().number(1.0)))));
    tensors.into_iter().map(|(name, (shape, values))| (name, shape, values)).collect()
}

#[test]
#[ignore = "needs the golden vectors"]
fn a_single_file_by_the_golden_map() {
    let (folder, plain) = (copy_of("sdxl"), tiny_sdxl());
    let [single, vae, bare] = ["all", "vae", "bare"].map(|name| folder.path().join(format!("{name}.safetensors")));
    std::fs::remove_file(folder.path().join(UNET)).unwrap();
    save_tensors(&single, as_single_file(), Storage::F32, Default::default()).unwrap();
    assert_eq!(draw(tiny_sdxl().model(&single)), draw(plain.clone()));
    let notes = tiny_sdxl().model(&single).load().unwrap().notes().concat();
    assert!(notes.ends_with("its settings are from beside it, and its tokenizers from beside it"), "{notes}");

    rewrite(&single, &vae, |(name, shape, values)| {
        Some((name.strip_prefix("first_stage_model.")?.into(), shape, values))
    });
    rewrite(&single, &bare, |tensor| Some(tensor).filter(|it| !it.0.starts_with("first_stage_model.")));
    assert!(refusal(tiny_sdxl().model(&bare)).contains("it has no VAE"));
    for vae in [vae, single] {
        assert_eq!(draw(tiny_sdxl().model(&bare).vae(vae)), draw(plain.clone()));
    }
}

/// A file of the true size, whose tensors are holes.
fn write_hollow_sdxl(path: &Path) {
    let (mut header, mut end) = (serde_json::Map::new(), 0);
    for [name, shape, ..] in single_file_map() {
        let shape: Vec<u64> = shape.split(',').map(|side| side.parse().unwrap()).collect();
        header.entry(name).or_insert_with(|| {
            let start = end;
            end += 2 * shape.iter().product::<u64>();
            json!({"dtype": "F16", "shape": shape, "data_offsets": [start, end]})
        });
    }
    let header = serde_json::to_vec(&header).unwrap();
    std::fs::write(path, [&(header.len() as u64).to_le_bytes()[..], &header].concat()).unwrap();
    std::fs::File::options().write(true).open(path).unwrap().set_len(8 + header.len() as u64 + end).unwrap();
}

#[test]
#[ignore = "needs the golden vectors"]
fn a_full_size_single_file_has_every_golden_tensor_under_sdxls_own_settings() {
    let (folder, compute) = (tempfile::tempdir().unwrap(), exact());
    let base = folder.path().join("sdxl.safetensors");
    write_hollow_sdxl(&base);
    copy_folder(&fixtures().join("sdxl/tokenizer"), &folder.path().join("tokenizer"));
    let files = glyph_diffusion::SdxlPaths { base, ..Default::default() }.open(&compute).unwrap();
    assert!(files.borrowed.unwrap().contains("its settings are SDXL 1.0's own"));
    let check = |file: &TensorFile, inventory| file.check(&inventory).unwrap();
    check(&files.unet.1, Inventory::of(&compute, |it| Unet::new(it, &files.unet.0)));
    check(
        &files.vae.1,
        Inventory::of(&compute, |it| (VaeEncoder::new(it, &files.vae.0), VaeDecoder::new(it, &files.vae.0))),
    );
    for (index, (config, file, _)) in files.clips.iter().enumerate() {
        check(file, Inventory::of(&compute, |it| Clip::new(it, config, index == 1)));
    }
}
