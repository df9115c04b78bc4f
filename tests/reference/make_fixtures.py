"""Writes tests/fixtures: a tiny random Glyph-SDXL, and what diffusers and transformers make of it."""

from pathlib import Path
from typing import Any

import torch
from authors_way import AuthorsWay
from diffusers import DPMSolverMultistepScheduler
from glyph_encoder import Sizes
from random_model import Shapes, write_json, write_model
from safetensors.torch import save_file

TINY = Shapes(
    unet_widths=[8, 16, 24],
    depths=[1, 1, 2],
    head_width=8,
    groups=2,
    sample_size=16,
    size_width=4,
    vae_widths=[4, 6, 8, 8],
    clips=[(8, 2), (16, 3)],
    clip_vocabulary=530,
    glyph=Sizes(530, 20, 3, 4, 28, 2, 2, 24),
    rank=3,
)
STEPS = 4
BOXES = {
    "texts": ["Fête d'été </s>", "夏祭り\n<color-3>", "여름"],
    "styles": [
        {"color": "saddlebrown", "font-family": "en-Font1"},
        {"color": "white", "font-family": "jp-Font0"},
        {"color": "black", "font-family": "kr-Font1"},
    ],
    "bbox": [[0.1, 0.05, 0.7, 0.4], [0.45, 0.3, 0.5, 0.35], [0.0, 0.72, 0.4, 0.28]],
}
# The design, and the flags that go with it.
CASES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "square": (
        {"bg_prompt": "Poster! The lanterns and the dancing, " * 3, "size": [128, 128]},
        {"sampler": "dpmpp-2m-karras", "guidance": 5.0},
    ),
    "wide-negative": (
        {"bg_prompt": "Summer evening", "size": [192, 96]},
        {"sampler": "euler", "guidance": 3.0, "negative": "blurry, dark"},
    ),
    "tall-unguided": ({"bg_prompt": "", "size": [96, 160]}, {"sampler": "dpmpp-2m-karras", "guidance": 1.0}),
}


def write_case(folder: Path, model: AuthorsWay, design: dict[str, Any], flags: dict[str, Any]) -> None:
    scheduler = model.base.scheduler
    if flags["sampler"] != "euler":
        scheduler = DPMSolverMultistepScheduler.from_config(scheduler.config, use_karras_sigmas=True)
    scheduler.set_timesteps(STEPS)
    conditioning = model.condition(design, flags.get("negative", ""))
    width, height = design["size"]
    noise = torch.randn(1, 4, height // 8, width // 8)
    latent = noise * scheduler.init_noise_sigma
    for timestep in scheduler.timesteps:
        unwanted, wanted = model.predict(scheduler.scale_model_input(latent, timestep), timestep, conditioning)
        latent = scheduler.step((unwanted + flags["guidance"] * (wanted - unwanted))[None], timestep, latent)[0]
    write_json(folder / "design.json", design)
    write_json(folder / "flags.json", flags | {"steps": STEPS})
    save_file({"noise": noise, "latent": latent.contiguous()}, folder / "expected.safetensors")
    model.base.image_processor.postprocess(model.decode(latent))[0].save(folder / "expected.png")


@torch.no_grad()
def main(fixtures: Path) -> None:
    write_model(fixtures, TINY)
    model = AuthorsWay(fixtures, torch.float32)
    for name, (design, flags) in CASES.items():
        write_case(fixtures / "cases" / name, model, BOXES | design, flags)


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "fixtures")
