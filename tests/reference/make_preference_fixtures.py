"""Adds to tests/fixtures a tiny CLIP, a step-aware checkpoint in the authors' layout, and what both score."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from random_model import randomised, write_json, write_tokenizer
from torch import nn
from transformers import CLIPConfig, CLIPModel, CLIPTokenizer

MEANS, DEVIATIONS = (
    torch.tensor([0.48145466, 0.4578275, 0.40821073]),
    torch.tensor([0.26862954, 0.26130258, 0.27577711]),
)
VOCABULARY = 530
CAPTION = "The poster, and a morning in Köln!"
# Parts of poster.png, as width and height.
SIZES = [(224, 224), (150, 67), (21, 90)]
TIMESTEPS = [0, 251, 951]


def write_clip(folder: Path, width: int, layers: int, side: int, patch: int) -> Any:
    sizes = {
        "hidden_size": width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": max(2, width // 64),
    }
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": VOCABULARY - 2, "eos_token_id": VOCABULARY - 1}
    config = CLIPConfig(
        text_config=sizes | tokens,
        vision_config=sizes | {"image_size": side, "patch_size": patch, "hidden_act": "gelu"},
        projection_dim=width // 2,
    )
    model = CLIPModel(config)
    scale = model.logit_scale
    del model.logit_scale
    randomised(model, torch.float32).logit_scale = scale
    model.save_pretrained(folder)
    write_tokenizer(folder, "<|endoftext|>", VOCABULARY)
    return CLIPModel.from_pretrained(folder)


def prepared(pixels: torch.Tensor, side: int) -> torch.Tensor:
    """From [pictures, 3, height, width], between -1 and 1."""
    size = [side * length // min(pixels.shape[2:]) for length in pixels.shape[2:]]
    top, left = (round((length - side) / 2) for length in size)
    square = nn.functional.interpolate(pixels, size, mode="bicubic")[..., top : top + side, left : left + side]
    return ((square / 2 + 0.5).clamp(0, 1) - MEANS[:, None, None]) / DEVIATIONS[:, None, None]


def add_timing(model: Any) -> None:
    width = model.config.vision_config.hidden_size
    owners = [(layer, 6) for layer in model.vision_model.encoder.layers] + [(model.vision_model, 2)]
    for owner, parts in owners:
        owner.adaLN_modulation = randomised(nn.Sequential(nn.SiLU(), nn.Linear(width, parts * width)), torch.float32)
    perceptron = nn.Sequential(nn.Linear(256, width), nn.SiLU(), nn.Linear(width, width))
    model.t_embedder = randomised(nn.ModuleDict({"mlp": perceptron}), torch.float32)


def timed_score(model: Any, pixels: torch.Tensor, ids: torch.Tensor, timestep: int) -> float:
    angles = timestep * 10000 ** (-torch.arange(128) / 128)
    time, vision = model.t_embedder.mlp(torch.cat([angles.cos(), angles.sin()])), model.vision_model
    x = vision.pre_layrnorm(vision.embeddings(pixels))
    for layer in vision.encoder.layers:
        shift1, scale1, gate1, shift2, scale2, gate2 = layer.adaLN_modulation(time).chunk(6)
        x = x + gate1 * layer.self_attn(layer.layer_norm1(x) * (1 + scale1) + shift1)[0]
        x = x + gate2 * layer.mlp(layer.layer_norm2(x) * (1 + scale2) + shift2)
    shift, scale = vision.adaLN_modulation(time).chunk(2)
    picture = model.visual_projection(vision.post_layernorm(x[:, 0]) * (1 + scale) + shift)
    caption = model.text_projection(model.text_model(ids).pooler_output)
    return float(model.logit_scale.exp() * torch.cosine_similarity(picture, caption))


@torch.no_grad()
def main(fixtures: Path) -> None:
    torch.manual_seed(0)
    folder, side = fixtures / "clip", 16
    model = write_clip(folder, 12, 2, side, 4)
    ids = CLIPTokenizer.from_pretrained(folder)(CAPTION, return_tensors="pt").input_ids
    poster = torch.tensor(np.array(Image.open(fixtures / "poster.png").convert("RGB"))).permute(2, 0, 1) / 127.5 - 1
    pictures = [prepared(poster[None, :, :height, :width], side) for width, height in SIZES]
    plain = [float(model(ids, pixels).logits_per_image) for pixels in pictures]

    add_timing(model)
    timed = [[timed_score(model, pixels, ids, timestep) for pixels in pictures] for timestep in TIMESTEPS]
    state = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    torch.save(state | {"model.vision_model.embeddings.position_ids": torch.arange(17)[None]}, folder / "timed.bin")
    cases = {"caption": CAPTION, "sizes": SIZES, "timesteps": TIMESTEPS, "plain": plain, "timed": timed}
    write_json(folder / "scores.json", cases)


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "fixtures")
