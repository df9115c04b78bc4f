//! LoRAs in every dialect, against diffusers.

use glyph_diffusion::Sampler;
use glyph_tests::{
    Expected, assert_close, compatibility, difference, draw, fixtures, last_latent, refusal, rewrite, save_ones,
    tiny_sdxl,
};

#[test]
fn every_dialect_gives_what_diffusers_does_alone_and_with_another() {
    let expected = Expected::open(&compatibility("expected.safetensors"));
    let (moved, scale) = difference(expected.images("lora.attention"), expected.images("euler-trailing.4"));
    assert!(moved > 0.01 * scale);
    let lora = |name: &str, dialect: &str, scale| (compatibility(&format!("{name}-{dialect}.safetensors")), scale);
    for dialect in ["kohya", "kohya-diffusers", "peft", "peft-alpha", "diffusers", "processor"] {
        let alone = last_latent(vec![lora("attention", dialect, 0.7)], Sampler::EulerTrailing, 4);
        assert_close(alone, expected.images("lora.attention"), dialect);
    }
    for dialect in ["kohya", "kohya-diffusers", "peft", "peft-alpha"] {
        let both =
            last_latent(vec![lora("attention", "peft", 0.7), lora("rest", dialect, 1.3)], Sampler::EulerTrailing, 4);
        assert_close(both, expected.images("lora.rest"), dialect);
    }
}

#[test]
fn an_adapter_as_peft_saves_it_takes_its_alpha_from_beside_it() {
    let (folder, plain) = (tempfile::tempdir().unwrap(), compatibility("rest-peft.safetensors"));
    rewrite(&plain, &folder.path().join("adapter_model.safetensors"), |(name, shape, values)| {
        let gain = if name.contains("proj_in.lora_B") { 0.25 } else { 1.0 };
        [(name.replace("unet.", "base_model.model."), shape, values * gain)]
    });
    let settings = r#"{"r": 2, "lora_alpha": 4, "alpha_pattern": {"proj_in": 16}}"#;
    std::fs::write(folder.path().join("adapter_config.json"), settings).unwrap();
    assert_eq!(draw(tiny_sdxl().lora(folder.path(), 0.5)), draw(tiny_sdxl().lora(plain, 1.0)));
}

#[test]
fn scales_add_up_and_the_layers_are_counted() {
    let lora = fixtures().join("glyph/checkpoints/unet_lora.pt");
    let plain = draw(tiny_sdxl());
    assert_ne!(draw(tiny_sdxl().lora(&lora, 1.0)), plain);
    let cancelled = draw(tiny_sdxl().lora(&lora, 0.5).lora(&lora, -0.5));
    assert!(cancelled.iter().zip(plain.iter()).all(|(a, b)| a.abs_diff(*b) <= 1));
    let pipeline = tiny_sdxl().lora(compatibility("attention-kohya.safetensors"), 1.0).load().unwrap();
    assert!(pipeline.notes()[0].ends_with("applied to 24 layers of the UNet and 20 of the text encoders"));
}

#[test]
fn a_key_that_would_be_passed_over_is_an_error() {
    let (folder, layer) = (tempfile::tempdir().unwrap(), "lora_unet_middle_block_1_proj_in");
    let [down, up, alpha, dora] =
        ["lora_down.weight", "lora_up.weight", "alpha", "dora_scale"].map(|end| format!("{layer}.{end}"));
    let cases: [(&[&str], &str); 8] = [
        (
            &[&down, &up, "lora_unet_down_blocks_0_attentions_0_proj_in.lora_up.weight"],
            "1 of its 3 keys match no layer",
        ),
        (&[&down], "lacks the tensor mid_block.attentions.0.proj_in.lora_B"),
        (&[&up], "but not that layer's first factor"),
        (&[&alpha], "but not that layer's first factor"),
        (&[&down, &up], "has shape [1, 1]"),
        (&[&down, &up, &dora], "it is a DoRA"),
        (&[&down, "unet.mid_block.attentions.0.proj_in.lora_A.weight"], "in two dialects"),
        (&["conditioner.embedders.1.model.ln_final.bias"], "it is an SDXL checkpoint, not a LoRA; give it as --model"),
    ];
    for (keys, cause) in cases {
        let path = folder.path().join("style.safetensors");
        save_ones(&path, keys);
        let message = refusal(tiny_sdxl().lora(path, 1.0));
        assert!(message.contains("style.safetensors") && message.contains(cause), "{message}");
    }
}
