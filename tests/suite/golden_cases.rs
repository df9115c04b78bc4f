//! Every stage against the outputs of the authors' code.

use burn::Tensor;
use glyph_diffusion::{GlyphSdxl, Sampler, SdxlLayout};
use glyph_nn::{AttentionLayer, Lora, Regions, to_host};
use glyph_tests::{Expected, assert_close, difference, exact, golden, load_case, model_in};
use glyph_unet::{RegionMap, TransformerBlock};

const BLOCK: &str = "down_blocks.1.attentions.0.transformer_blocks.0";

fn check_case(name: &str) {
    let (model, layout, expected) = load_case(&golden().join("glyph-tiny"), name, &exact());
    let tokens = check_text(&model, &layout, &expected);
    let regions = check_masks(&layout, &expected);
    check_block(tokens, &regions, &expected);
    check_sampling(&model, &layout, &expected);
}

/// Returns the caption's tokens followed by the glyph tokens.
fn check_text(model: &GlyphSdxl, layout: &SdxlLayout, expected: &Expected) -> Tensor<2> {
    let (prompt, real) = (&layout.prompt, expected.integers("byt5.attention_mask").iter().sum());
    assert_eq!(prompt.ids, expected.integers("byt5.ids")[..real]);
    assert_eq!(prompt.spans, expected.integers("spans").windows(2).map(|ends| ends[0]..ends[1]).collect::<Vec<_>>());
    let (states, glyphs) = model.glyph_encoder.as_ref().unwrap().encode(prompt).unwrap();
    assert_close(states, expected.tensor::<3>("byt5.hidden").flatten(0, 1).narrow(0, 0, real), "ByT5");
    assert_close(glyphs.clone(), expected.tensor::<3>("mapper.out").flatten(0, 1).narrow(0, 0, real), "the mapper");

    assert_eq!(model.clips.ids(&layout.caption).unwrap(), ["clip1.ids", "clip2.ids"].map(|it| expected.integers(it)));
    let (caption, pooled) = model.clips.encode(&layout.caption).unwrap();
    assert_close(caption.clone(), expected.tensor::<3>("clip.hidden").flatten(0, 1), "CLIP");
    assert_close(pooled, expected.tensor("clip.pooled"), "the pooled caption");
    Tensor::cat(vec![caption, glyphs], 0)
}

/// Returns the regions of level 1.
fn check_masks(layout: &SdxlLayout, expected: &Expected) -> Regions {
    let first = expected.integers("clip1.ids").len();
    let boxes = layout
        .cells
        .iter()
        .zip(&layout.prompt.spans)
        .map(|(cells, span)| (cells.clone(), first + span.start..first + span.end));
    let map = RegionMap { grid: layout.grid, caption: 0..first, boxes: boxes.collect() };
    for level in 0..3 {
        let cells = (layout.grid[0] >> level) * (layout.grid[1] >> level);
        let (mut glyph, mut background) = (vec![0; cells * 512], vec![0; cells]);
        for region in map.at_level(level).list() {
            for &cell in &region.queries {
                background[cell] = usize::from(region.keys.iter().copied().eq(0..first));
                region
                    .keys
                    .iter()
                    .filter(|_| background[cell] == 0)
                    .for_each(|key| glyph[cell * 512 + key - first] += 1);
            }
        }
        if level == 0 {
            assert_eq!(
                glyph.chunks(512).map(|row| row.iter().sum()).collect::<Vec<usize>>(),
                expected.integers("mask.full.glyph_count")
            );
        } else {
            assert_eq!(glyph, expected.integers(&format!("mask.level{level}.glyph")));
            assert_eq!(background, expected.integers(&format!("mask.level{level}.background")));
        }
    }
    map.at_level(1)
}

fn check_block(tokens: Tensor<2>, regions: &Regions, expected: &Expected) {
    let files = model_in(&golden().join("glyph-tiny")).open(&exact()).unwrap();
    let ((config, unet), lora) = (files.unet, files.glyph.unwrap().part(glyph_byt5::Part::Lora).unwrap());
    let under = |prefix: &str| {
        let [unet, lora] = [&unet, &lora].map(|file| file.clone().without(|name| !name.starts_with(prefix)));
        (unet, [Lora::new(lora)])
    };
    let branch =
        |name: &str, index| expected.tensor::<3>(&format!("dpm.block0.{name}")).narrow(0, index, 1).flatten::<2>(0, 1);

    let attn2 = format!("{BLOCK}.attn2");
    let (file, lora) = under(&attn2);
    let build = |weights: &glyph_nn::Weights| {
        AttentionLayer::new(&weights.at(&attn2), config.widths[1], config.context_width, config.heads[1])
    };
    let layer = file.load(&exact(), &lora, build).unwrap();
    assert_close(
        layer.forward_empty(branch("attn2_in", 0).zeros_like()),
        branch("attn2_out", 0),
        "unconditional attn2",
    );
    assert_close(
        layer.forward(branch("attn2_in", 1), &layer.context(tokens.clone()), regions, None),
        branch("attn2_out", 1),
        "attn2",
    );

    let (file, lora) = under(BLOCK);
    let block = file.load(&exact(), &lora, |weights| TransformerBlock::new(&weights.at(BLOCK), &config, 1)).unwrap();
    let (cells, context) = (Regions::sequences(1, branch("in", 0).dims()[0]), block.cross.context(tokens));
    for (index, text) in [None, Some((&context, regions))].into_iter().enumerate() {
        assert_close(block.forward(branch("in", index), &cells, text), branch("out", index), "the first block");
    }
}

fn check_sampling(model: &GlyphSdxl, layout: &SdxlLayout, expected: &Expected) {
    let guided = model.condition(layout, 5.0, None).unwrap();
    for (sampler, name) in [(Sampler::DpmPlusPlus2mKarras, "dpm"), (Sampler::Euler, "euler")] {
        let levels = model.noise_table.levels(sampler, 5);
        let sigmas: Vec<_> = levels.iter().map(|level| level.sigma as f32).chain([0.0]).collect();
        assert_close(exact().tensor(sigmas.clone(), [6]), expected.tensor(&format!("{name}.sigmas")), "sigmas");
        let timesteps = to_host(expected.tensor::<1>(&format!("{name}.timesteps"))).unwrap();
        assert_eq!(levels.iter().map(|level| level.timestep as f32).collect::<Vec<_>>(), timesteps);

        for (index, conditioning) in [guided.unwanted.as_ref().unwrap(), &guided.wanted].into_iter().enumerate() {
            let branch = |tensor: &str| expected.images(&format!("{name}.{tensor}")).narrow(0, index, 1);
            assert_close(
                model.unet.forward(branch("unet_in0"), exact().number(levels[0].timestep), conditioning),
                branch("unet_out0"),
                "the UNet",
            );
            if name == "dpm" {
                assert_close(
                    model.unet.middle_features(branch("unet_in0"), exact().number(levels[0].timestep), conditioning),
                    branch("mid_out"),
                    "the middle",
                );
            }
        }
        for (index, step) in
            sampler.steps(&guided.for_steps(levels.len()), &levels, [expected.images("noise")]).enumerate()
        {
            // diffusers' DPM-Solver keeps its latents at unit variance.
            let scale = if name == "dpm" { sigmas[index + 1].hypot(1.0) } else { 1.0 };
            assert_close(
                step.noisy.clone() / scale,
                expected.images(&format!("{name}.latents")).narrow(0, index, 1),
                "a latent",
            );
            if name == "dpm" && index == 4 {
                let (error, _) = difference(model.decode(step.noisy).unwrap(), expected.images("dpm.image"));
                assert!(error <= 2e-4, "the image is off by {error}");
            }
        }
    }
}

#[test]
#[ignore = "needs the golden vectors"]
fn latin() {
    check_case("latin");
}

#[test]
#[ignore = "needs the golden vectors"]
fn cjk() {
    check_case("cjk");
}

#[test]
#[ignore = "needs the golden vectors"]
fn overlap() {
    check_case("overlap");
}
