//! The names of Stability's own code, which single files and kohya's LoRAs use, and those of OpenCLIP.

use std::collections::HashMap;

use glyph_nn::{Inventory, TensorFile};
use glyph_unet::UnetConfig;

use crate::ClipConfig;

/// Replaces the start of a name, if it is one of those listed.
fn swapped(name: &str, starts: &[(&str, &str)]) -> String {
    let swap = |(ours, theirs): &(&str, &str)| Some(format!("{theirs}{}", name.strip_prefix(ours)?));
    starts.iter().find_map(swap).unwrap_or_else(|| name.into())
}

/// The parts of a name such as `up_blocks.1.resnets.2.conv1.weight`. The middle block counts as level 0.
fn in_block(name: &str) -> Option<(&str, usize, &str, usize, &str)> {
    let (side, rest) = name.split_once('.')?;
    let (level, rest) = if side == "mid_block" { ("0", rest) } else { rest.split_once('.')? };
    let ((list, index), rest) = rest
        .split_once('.')
        .and_then(|(list, rest)| rest.split_once('.').map(|(index, rest)| ((list, index), rest)))?;
    Some((side, level.parse().ok()?, list, index.parse().ok()?, rest))
}

/// Theirs for a layer or a tensor of the UNet. They number stages and resamplers straight through each half.
pub fn unet_name(name: &str, config: &UnetConfig) -> String {
    let Some((side, level, list, index, rest)) = in_block(name) else {
        let outside = [
            ("conv_in", "input_blocks.0.0"),
            ("time_embedding.linear_1", "time_embed.0"),
            ("time_embedding.linear_2", "time_embed.2"),
            ("add_embedding.linear_1", "label_emb.0.0"),
            ("add_embedding.linear_2", "label_emb.0.2"),
            ("conv_norm_out", "out.0"),
            ("conv_out", "out.2"),
        ];
        return swapped(name, &outside);
    };
    let in_resnet = [
        ("norm1", "in_layers.0"),
        ("conv1", "in_layers.2"),
        ("time_emb_proj", "emb_layers.1"),
        ("norm2", "out_layers.0"),
        ("conv2", "out_layers.3"),
        ("conv_shortcut", "skip_connection"),
    ];
    let (layers, attends) = (usize::from(config.layers), usize::from(list == "attentions"));
    let (first, rest) = (level * (layers + 1), swapped(rest, if list == "resnets" { &in_resnet } else { &[] }));
    match (side, list) {
        (_, "downsamplers") => format!("input_blocks.{}.0.{}", first + layers + 1, swapped(&rest, &[("conv", "op")])),
        (_, "upsamplers") => format!("output_blocks.{}.2.{rest}", first + layers),
        ("down_blocks", _) => format!("input_blocks.{}.{attends}.{rest}", first + index + 1),
        ("up_blocks", _) => format!("output_blocks.{}.{attends}.{rest}", first + index),
        _ => format!("middle_block.{}.{rest}", 2 * index + attends),
    }
}

fn vae_name(name: &str) -> String {
    let (half, rest) = name.split_once('.').unwrap_or_default();
    let Some((side, level, list, index, rest)) = in_block(rest) else {
        return name.replace("conv_norm_out", "norm_out");
    };
    let in_attention = [("group_norm", "norm"), ("to_out.0", "proj_out"), ("to_", "")];
    let rest = swapped(rest, if list == "attentions" { &in_attention } else { &[("conv_shortcut", "nin_shortcut")] });
    // Their decoder counts its levels from the finest.
    let block = match (side, list) {
        (_, "attentions") => "mid.attn_1".into(),
        ("mid_block", _) => format!("mid.block_{}", index + 1),
        (_, "downsamplers") => format!("down.{level}.downsample"),
        (_, "upsamplers") => format!("up.{}.upsample", 3 - level),
        ("down_blocks", _) => format!("down.{level}.block.{index}"),
        _ => format!("up.{}.block.{index}", 3 - level),
    };
    format!("{half}.{block}.{rest}")
}

fn with_our_names(file: TensorFile, network: &Inventory, theirs: impl Fn(&str) -> String) -> TensorFile {
    let ours: HashMap<_, _> = network.0.keys().map(|name| (theirs(name), name)).collect();
    file.renamed(|name| ours.get(&name).map_or(name, |&name| name.clone()))
}

pub fn unet(checkpoint: TensorFile, network: &Inventory, config: &UnetConfig) -> TensorFile {
    with_our_names(checkpoint.under("model.diffusion_model."), network, |name| unet_name(name, config))
}

/// One that has our names already keeps them.
pub fn vae(file: TensorFile, network: &Inventory) -> TensorFile {
    let file = file.without(|name| name.starts_with("loss.") || name.starts_with("model_ema."));
    // Their attention's projections are 1×1 convolutions.
    with_our_names(file, network, vae_name).flattened(|name| name.contains(".to_") && name.ends_with(".weight"))
}

pub fn first_clip(checkpoint: TensorFile) -> TensorFile {
    let unused = |name: &str| name.starts_with("text_projection") || name == "logit_scale";
    checkpoint.under("conditioner.embedders.0.transformer.").without(unused)
}

pub fn second_clip(checkpoint: TensorFile, config: &ClipConfig) -> TensorFile {
    // Without `.weight`, the projection is a matrix that multiplies from the right.
    let file = checkpoint.under("conditioner.embedders.1.model.").transposed("text_projection");
    let parts = [
        ("token_embedding", "embeddings.token_embedding"),
        ("positional_embedding", "embeddings.position_embedding.weight"),
        ("transformer.resblocks", "encoder.layers"),
        (".attn.", ".self_attn."),
        ("ln_final", "final_layer_norm"),
        (".ln_", ".layer_norm"),
        ("c_fc", "fc1"),
        ("c_proj", "fc2"),
    ];
    let mut file = file.without(|name| name == "logit_scale").renamed(|name| match &*name {
        "text_projection" => name + ".weight",
        _ => parts.iter().fold(name, |name, (theirs, ours)| name.replace(theirs, ours)),
    });
    for (layer, tensor) in (0..config.num_hidden_layers).flat_map(|layer| [(layer, "weight"), (layer, "bias")]) {
        let attention = format!("encoder.layers.{layer}.self_attn");
        let projections = ["q", "k", "v"].map(|letter| format!("{attention}.{letter}_proj.{tensor}"));
        file = file.split(&format!("{attention}.in_proj_{tensor}"), projections);
    }
    file
}
