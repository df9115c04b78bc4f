//! A file that is not what it should be gets one line, which says what it is.

use glyph_sdxl::{PipelineBuilder, Precision};
use glyph_tests::{compatibility, copy_folder, draw, fixtures, refusal, rewrite, save_ones, tiny_sdxl};

const SDXL: &str = "conditioner.embedders.1.model.ln_final.bias";

#[test]
fn what_a_download_can_leave_behind() {
    let folder = tempfile::tempdir().unwrap();
    let [safe, archive] = ["sdxl/vae/diffusion_pytorch_model.safetensors", "glyph/checkpoints/unet_lora.pt"]
        .map(|name| std::fs::read(fixtures().join(name)).unwrap());
    let cases: [(&[u8], &str); 10] = [
        (b"", "it is empty"),
        (&safe[..5], "cut short"),
        (&safe[..100], "cut short"),
        (&safe[..safe.len() - 1], "cut short"),
        (&archive[..archive.len() / 2], "cut short"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 6938078334\n",
            "Git LFS pointer; run `git lfs pull`",
        ),
        (b"\n<!DOCTYPE html><title>Log in</title>", "a web page"),
        (b"GGUF\x03\0\0\0\0\0\0\0", "a GGUF file"),
        (b"\xff\xff\xff\xff\0\0\0\0{}", "it is damaged"),
        (b"\xff\xff\xff\xff\xff\xff\xff\x7f{}", "neither safetensors nor"),
    ];
    for (name, (bytes, cause)) in
        ["it.safetensors", "it.ckpt"].into_iter().flat_map(|name| cases.map(|case| (name, case)))
    {
        let path = folder.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        for builder in [tiny_sdxl().model(&path), tiny_sdxl().vae(&path), tiny_sdxl().lora(&path, 1.0)] {
            let message = refusal(builder);
            assert!(message.contains(name) && message.contains(cause), "{cause}: {message}");
        }
    }
}

#[test]
fn another_kind_of_model() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it.safetensors");
    let unet = "model.diffusion_model.time_embed.0.weight";
    let cases: [(&[&str], &str); 9] = [
        (
            &[unet, "cond_stage_model.transformer.text_model.final_layer_norm.bias"],
            "a Stable Diffusion 1.5 checkpoint, not an SDXL",
        ),
        (&[unet, "cond_stage_model.model.ln_final.bias"], "a Stable Diffusion 2 checkpoint"),
        (&[unet, "conditioner.embedders.0.model.ln_final.bias"], "SDXL's refiner"),
        (&["double_blocks.0.img_attn.qkv.weight"], "a Flux or"),
        (&[unet], "a UNet alone"),
        (&["decoder.conv_in.weight"], "give it as --vae"),
        (&["weight"], "another kind of model"),
        (&[SDXL, "v_pred"], "a v-prediction model"),
        (&[SDXL, "edm_mean"], "EDM's noise levels"),
    ];
    for (names, cause) in cases {
        save_ones(&path, names);
        assert!(refusal(tiny_sdxl().model(&path)).contains(cause), "{}", refusal(tiny_sdxl().model(&path)));
    }
    save_ones(&path, &[SDXL]);
    std::fs::write(path.with_extension("yaml"), "model:\n  params:\n    parameterization: \"v\"\n").unwrap();
    assert!(refusal(tiny_sdxl().model(&path)).contains("a v-prediction model"));
    let lora = compatibility("rest-kohya.safetensors");
    assert!(refusal(tiny_sdxl().model(lora)).contains("it is a LoRA, not an SDXL checkpoint; give it as --lora"));
    assert!(refusal(tiny_sdxl().model(fixtures().join("glyph"))).contains("give it as --glyph"));

    std::fs::create_dir(folder.path().join("unet")).unwrap();
    std::fs::write(folder.path().join("unet/config.json"), r#"{"cross_attention_dim": 768}"#).unwrap();
    assert!(refusal(tiny_sdxl().model(folder.path())).contains("a Stable Diffusion 1.5 checkpoint"));
}

#[test]
fn an_empty_marker_of_v_prediction_is_seen() {
    let (file, empty) =
        (tempfile::NamedTempFile::new().unwrap(), r#"{"dtype":"F32","shape":[0],"data_offsets":[0,0]}"#);
    let header = format!(r#"{{"v_pred":{empty},"{SDXL}":{empty}}}"#);
    std::fs::write(&file, [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat()).unwrap();
    assert!(refusal(tiny_sdxl().model(file.path())).contains("a v-prediction model"));
}

#[test]
fn a_pickle_is_not_executed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, trace) = (folder.path().join("it.ckpt"), folder.path().join("trace"));
    // Python would call `os.mkdir(trace)`.
    std::fs::write(&path, [b"\x80\x02cos\nmkdir\n(V", trace.to_str().unwrap().as_bytes(), b"\ntR."].concat()).unwrap();
    assert!(refusal(tiny_sdxl().model(path)).contains("it.ckpt") && !trace.exists());
}

/// The tiny SDXL, in which the tensors of `file` that start with `prefix` are multiplied by `gain`.
fn amplified(folder: &tempfile::TempDir, file: &str, prefix: &str, gain: f32) -> PipelineBuilder {
    copy_folder(&fixtures().join("sdxl"), folder.path());
    let path = folder.path().join(file);
    rewrite(&path, &path, |(name, shape, values)| {
        let gain = if name.starts_with(prefix) { gain } else { 1.0 };
        [(name, shape, values * gain)]
    });
    tiny_sdxl().model(folder.path())
}

#[test]
fn what_is_not_finite_names_its_stage_in_every_precision() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        ("text_encoder_2/model.safetensors", "text_model.encoder.layers.0.mlp.fc1.weight", "a text encoder gave"),
        ("unet/diffusion_pytorch_model.safetensors", "mid_block.resnets.0.conv1.weight", "the UNet, at step 1, gave"),
        (
            "unet/diffusion_pytorch_model.safetensors",
            "mid_block.attentions.0.proj_in.weight",
            "the UNet, at step 1, gave",
        ),
        ("vae/diffusion_pytorch_model.safetensors", "decoder.up_blocks.2.resnets.0.conv1.weight", "the VAE gave"),
    ];
    for (file, prefix, stage) in cases {
        for gain in [f32::NAN, f32::INFINITY] {
            let builder = amplified(&folder, file, prefix, gain);
            for precision in [Precision::F32, Precision::Bf16, Precision::F16, Precision::Int8] {
                let message = refusal(builder.clone().precision(precision));
                assert!(message.starts_with(stage), "{prefix} in {precision}: {message}");
            }
        }
    }
}

#[test]
fn a_vae_that_overflows_f16_works_in_f16() {
    let (folder, file) = (tempfile::tempdir().unwrap(), "vae/diffusion_pytorch_model.safetensors");
    // Like SDXL's, it has modest weights, and activations of hundreds of thousands that its last norm takes away.
    let builder = amplified(&folder, file, "decoder.up_blocks.1.upsamplers", 2e3);
    let path = folder.path().join(file);
    rewrite(&path, &path, |(name, shape, values)| {
        let gain = if name.starts_with("decoder.up_blocks.2.upsamplers") { 5e2 } else { 1.0 };
        [(name, shape, values * gain)]
    });
    let [exact, half] = [Precision::F32, Precision::F16].map(|it| draw(builder.clone().precision(it)));
    let error = exact.iter().zip(half.iter()).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / exact.len() as f64;
    assert!(error < 3.0 && exact.iter().any(|&value| value > 100), "the mean error is {error}");
}
