"""PyTorch's side of compare.py, which times the lines that this prints: peer.py MODEL WORK_FOLDER DTYPE STEPS WAY."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from authors_way import AuthorsWay
from diffusers import StableDiffusionXLPipeline
from safetensors.torch import load_file, save_file

TIMESTEP = torch.tensor(999)
GUIDANCE = 5.0
Stage = Callable[[torch.Tensor], torch.Tensor]


def authors(folder: Path, dtype: torch.dtype, design: dict[str, Any]) -> tuple[Stage, Stage]:
    model = AuthorsWay(folder, dtype)
    conditioning = model.condition(design)
    if dtype == torch.float32:
        # Only the result matters in f32, and with these it would need over 20 GB.
        del model.encoder, model.mapper, model.base.text_encoder, model.base.text_encoder_2
    return lambda latent: model.predict(latent, TIMESTEP, conditioning), model.decode


def plain(folder: Path, dtype: torch.dtype, design: dict[str, Any], compiled: bool) -> tuple[Stage, Stage]:
    """SDXL alone, with no glyph tokens and no LoRA: less work than ours, and another picture."""
    base = StableDiffusionXLPipeline.from_pretrained(folder / "sdxl", dtype=dtype)
    unet, vae = (network.to(memory_format=torch.channels_last) for network in (base.unet, base.vae))
    tokens, no_tokens, pooled, no_pooled = base.encode_prompt(design["bg_prompt"])
    width, height = design["size"]
    time_ids = torch.tensor([[height, width, 0, 0, height, width]] * 2, dtype=dtype)
    added = {"text_embeds": torch.cat([no_pooled, pooled]), "time_ids": time_ids}
    context = torch.cat([no_tokens, tokens])
    forward = torch.compile(unet) if compiled else unet
    return (
        lambda latent: forward(latent.to(dtype).repeat(2, 1, 1, 1), TIMESTEP, context, added_cond_kwargs=added).sample,
        lambda latent: vae.decode(latent.to(dtype) / vae.config.scaling_factor).sample,
    )


@torch.no_grad()
def main(model: str, work: str, dtype_name: str, steps: str, way: str) -> None:
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype_name]
    design = json.loads(Path(work, "design.json").read_text(encoding="utf-8"))
    noise = load_file(Path(work, "noise.safetensors"))["noise"]
    if way == "authors":
        predict, decode = authors(Path(model), dtype, design)
    else:
        predict, decode = plain(Path(model), dtype, design, compiled=way == "compiled")
    print("ready", flush=True)
    for _ in range(int(steps)):
        unwanted, wanted = predict(noise).float()
        predicted = unwanted + GUIDANCE * (wanted - unwanted)
        print("step", flush=True)
    pixels = decode(noise).float()
    print("decoded", flush=True)
    save_file({"noise": predicted.flatten(), "pixels": pixels.flatten()}, Path(work, "result.safetensors"))


if __name__ == "__main__":
    main(*sys.argv[1:])
