"""Writes a Glyph-SDXL with random weights, in the layout and the formats of the published one.

Usage: random_model.py FOLDER. It has the true shapes, takes 9 GB, and draws noise.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch
from authors_way import ADAPTED
from diffusers import AutoencoderKL, EulerDiscreteScheduler, UNet2DConditionModel
from glyph_encoder import Mapper, Sizes
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

Network = TypeVar("Network", bound=torch.nn.Module)

COLORS = ["white", "black", "darkslategray", "dimgray", "darkolivegreen", "midnightblue", "saddlebrown"]
MERGES = ["t h", "th e</w>", "i n", "in g</w>", "e r</w>", "a n", "an d</w>", "o s", "os t", "p ost", "post er</w>"]


@dataclass(frozen=True)
class Shapes:
    unet_widths: list[int]
    depths: list[int]
    head_width: int
    groups: int
    sample_size: int
    size_width: int
    vae_widths: list[int]
    clips: list[tuple[int, int]]  # width and layers
    clip_vocabulary: int
    glyph: Sizes
    rank: int


FULL = Shapes(
    unet_widths=[320, 640, 1280],
    depths=[1, 2, 10],
    head_width=64,
    groups=32,
    sample_size=128,
    size_width=256,
    vae_widths=[128, 256, 512, 512],
    clips=[(768, 12), (1280, 32)],
    clip_vocabulary=49408,
    glyph=Sizes(1510, 1472, 6, 64, 3584, 12, 4, 2048),
    rank=128,
)


def randomised(network: Network, dtype: torch.dtype) -> Network:
    """Values that keep activations near unit size. None is zero, so a tensor that is left out changes the result."""
    network.to(dtype=dtype).to_empty(device="cpu")
    for name, tensor in network.named_parameters():
        if tensor.ndim == 1:
            values = torch.randn(tensor.shape) * 0.1 + name.endswith("weight")
        else:
            # T5 does not scale its scores.
            values = torch.randn(tensor.shape) * (0.2 if name.endswith(".q.weight") else 1) / tensor[0].numel() ** 0.5
        tensor.data.copy_(values)
    return network


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def write_tokenizer(folder: Path, padding: str, size: int) -> None:
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    symbols = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    tokens = symbols + [f"{symbol}</w>" for symbol in symbols] + [merge.replace(" ", "") for merge in MERGES]
    tokens += [f"unused{index}" for index in range(size - 2 - len(tokens))] + ["<|startoftext|>", "<|endoftext|>"]
    specials = {"bos_token": tokens[-2], "eos_token": tokens[-1], "unk_token": tokens[-1], "pad_token": padding}
    write_json(folder / "vocab.json", {token: index for index, token in enumerate(tokens)})
    write_json(folder / "special_tokens_map.json", specials)
    write_json(folder / "tokenizer_config.json", specials | {"model_max_length": 77})
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]), encoding="utf-8")


def write_text_encoders(folder: Path, shapes: Shapes) -> None:
    kinds = [("", CLIPTextModel, "quick_gelu", "<|endoftext|>"), ("_2", CLIPTextModelWithProjection, "gelu", "!")]
    for (width, layers), (suffix, kind, activation, padding) in zip(shapes.clips, kinds, strict=True):
        config = CLIPTextConfig(
            vocab_size=shapes.clip_vocabulary,
            hidden_size=width,
            intermediate_size=4 * width,
            projection_dim=width,
            num_hidden_layers=layers,
            num_attention_heads=width // shapes.head_width,
            hidden_act=activation,
            bos_token_id=0,
            eos_token_id=2,
        )
        with torch.device("meta"):
            encoder = kind(config)
        randomised(encoder, torch.float16).save_pretrained(folder / f"text_encoder{suffix}")
        write_tokenizer(folder / f"tokenizer{suffix}", padding, shapes.clip_vocabulary)


def write_sdxl(folder: Path, shapes: Shapes) -> torch.nn.Module:
    with torch.device("meta"):
        unet: torch.nn.Module = UNet2DConditionModel(
            sample_size=shapes.sample_size,
            down_block_types=["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
            block_out_channels=shapes.unet_widths,
            transformer_layers_per_block=shapes.depths,
            attention_head_dim=[width // shapes.head_width for width in shapes.unet_widths],
            norm_num_groups=shapes.groups,
            cross_attention_dim=shapes.glyph.context_width,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=shapes.size_width,
            projection_class_embeddings_input_dim=shapes.clips[1][0] + 6 * shapes.size_width,
        )
        vae = AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 4,
            up_block_types=["UpDecoderBlock2D"] * 4,
            block_out_channels=shapes.vae_widths,
            layers_per_block=2,
            norm_num_groups=shapes.groups,
            scaling_factor=0.13025,
        )
    randomised(unet, torch.float16).save_pretrained(folder / "unet")
    randomised(vae, torch.float32).save_pretrained(folder / "vae")
    write_text_encoders(folder, shapes)
    EulerDiscreteScheduler(
        beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear", timestep_spacing="leading", steps_offset=1
    ).save_pretrained(folder / "scheduler")
    index = {
        "_class_name": "StableDiffusionXLPipeline",
        "scheduler": ["diffusers", "EulerDiscreteScheduler"],
        "text_encoder": ["transformers", "CLIPTextModel"],
        "text_encoder_2": ["transformers", "CLIPTextModelWithProjection"],
        "tokenizer": ["transformers", "CLIPTokenizer"],
        "tokenizer_2": ["transformers", "CLIPTokenizer"],
        "unet": ["diffusers", "UNet2DConditionModel"],
        "vae": ["diffusers", "AutoencoderKL"],
    }
    write_json(folder / "model_index.json", index)
    return unet


def write_glyph(folder: Path, shapes: Shapes, unet: torch.nn.Module) -> None:
    prefixes = ["en", "cn", "jp", "kr"]
    fonts = [f"{prefixes[index % 4]}-Font{index // 4}" for index in range(shapes.glyph.vocabulary - 522)]
    for name, table in [("color_idx", COLORS), ("multilingual_10-lang_idx", fonts)]:
        write_json(folder / f"assets/{name}.json", {key: index for index, key in enumerate(table)})

    lora = {}
    for name, layer in unet.named_modules():
        if isinstance(layer, torch.nn.Linear) and name.endswith(tuple(ADAPTED)):
            lora[f"{name}.lora_A.weight"] = torch.randn(shapes.rank, layer.in_features) / layer.in_features**0.5
            lora[f"{name}.lora_B.weight"] = torch.randn(layer.out_features, shapes.rank) * 0.3 / shapes.rank**0.5
    with torch.device("meta"):
        encoder, mapper = shapes.glyph.stack(shapes.glyph.encoder_blocks), Mapper(shapes.glyph)
    files = {
        "byt5_model": randomised(encoder, torch.float32).state_dict(),
        "byt5_mapper": randomised(mapper, torch.float32).state_dict(),
        "unet_lora": lora,
        "unet_inserted_attn": {},
    }
    (folder / "checkpoints").mkdir(exist_ok=True)
    for name, tensors in files.items():
        torch.save(tensors, folder / f"checkpoints/{name}.pt")


def write_model(folder: Path, shapes: Shapes) -> None:
    torch.manual_seed(0)
    write_glyph(folder / "glyph", shapes, write_sdxl(folder / "sdxl", shapes))


if __name__ == "__main__":
    write_model(Path(sys.argv[1]), FULL)
