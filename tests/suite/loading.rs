//! Files are loaded strictly, and a fault in one is named.

use std::path::Path;

use glyph_nn::TensorFile;
use glyph_sdxl::{Design, Options, Pipeline, PipelineBuilder, Precision, TextBox};
use glyph_tests::{copy_folder, draw, fixtures, refusal};

fn builder(folder: &Path) -> PipelineBuilder {
    Pipeline::builder().model(folder.join("sdxl")).glyph(folder.join("glyph")).precision(Precision::F32)
}

#[track_caller]
fn assert_refused(damage: impl Fn(&Path), cause: &str) {
    let folder = tempfile::tempdir().unwrap();
    copy_folder(&fixtures(), folder.path());
    damage(folder.path());
    let message = refusal(builder(folder.path()));
    assert!(message.contains(cause), "{message}");
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = std::fs::read_to_string(path).unwrap();
    assert!(text.contains(from));
    std::fs::write(path, text.replace(from, to)).unwrap();
}

#[test]
fn missing_extra_and_misshapen_tensors_are_named() {
    let copy = |from: &'static str, to: &'static str| {
        move |root: &Path| {
            let folder = root.join("glyph/checkpoints");
            std::fs::copy(folder.join(from), folder.join(to)).unwrap();
        }
    };
    assert_refused(copy("unet_inserted_attn.pt", "unet_lora.pt"), "unet_lora.pt lacks the tensor");
    assert_refused(copy("unet_lora.pt", "unet_inserted_attn.pt"), "unet_inserted_attn.pt has the unexpected tensor");
    assert_refused(copy("byt5_mapper.pt", "byt5_model.pt"), "byt5_model.pt lacks the tensor");
    assert_refused(
        |root| edit(&root.join("glyph/assets/multilingual_10-lang_idx.json"), "{", "{\"en-New\": 9, "),
        "embed_tokens.weight has shape",
    );
}

#[test]
fn cut_files_are_named() {
    for file in [
        "sdxl/unet/diffusion_pytorch_model.safetensors",
        "glyph/checkpoints/byt5_model.pt",
        "sdxl/tokenizer/vocab.json",
    ] {
        for kept in [0, 9, 2000] {
            let cut = |root: &Path| {
                std::fs::File::options().write(true).open(root.join(file)).unwrap().set_len(kept).unwrap()
            };
            assert_refused(cut, file.rsplit('/').next().unwrap());
        }
    }
}

#[test]
fn a_damaged_tensor_is_named_even_if_it_is_read_only_while_drawing() {
    for file in ["byt5_model.pt", "byt5_mapper.pt", "unet_lora.pt"] {
        let folder = tempfile::tempdir().unwrap();
        copy_folder(&fixtures(), folder.path());
        let path = folder.path().join("glyph/checkpoints").join(file);
        let tensors = TensorFile::open(&path).unwrap();
        let matrix = tensors.values(tensors.names().filter(|name| name.contains("q.")).last().unwrap()).unwrap();
        let (mut bytes, start) = (std::fs::read(&path).unwrap(), bytemuck::cast_slice::<_, u8>(&matrix[..4]));
        let place = bytes.windows(start.len()).position(|window| window == start).unwrap();
        bytes[place] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        let design = Design::new("Poster").text(TextBox::new("Hi")).size(64, 64);
        let outcome = builder(folder.path()).load().and_then(|it| it.generate(&design, &Options::default()));
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(&format!("{file} is not a readable file")), "{message}");
    }
}

#[test]
fn settings_that_would_give_a_wrong_picture_are_refused() {
    assert_refused(
        |root| edit(&root.join("sdxl/scheduler/scheduler_config.json"), "epsilon", "v_prediction"),
        "it is a v-prediction model",
    );
    assert_refused(
        |root| edit(&root.join("sdxl/unet/config.json"), "\"norm_num_groups\": 2", "\"norm_num_groups\": 0"),
        "do not divide",
    );
}

#[test]
fn another_vae_is_a_folder_or_a_file() {
    let (vae, plain) = (fixtures().join("sdxl/vae"), draw(builder(&fixtures())));
    assert_eq!(draw(builder(&fixtures()).vae(&vae)), plain);
    assert_eq!(draw(builder(&fixtures()).vae(vae.join("diffusion_pytorch_model.safetensors"))), plain);
    assert!(builder(&fixtures()).vae(fixtures().join("sdxl/unet")).load().is_err());
}
