"""Adds to tests/fixtures what PyTorch gives in training: DINOv2's features, the VAE's encoding, and gradients."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from authors_way import AuthorsWay
from diffusers import DDPMScheduler
from PIL import Image
from random_model import randomised
from safetensors.torch import load_file, save_file
from transformers import AutoModel, Dinov2WithRegistersConfig, Dinov2WithRegistersModel

MEANS, DEVIATIONS = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
PUBLISHED = ["dinov2-small", "dinov2-with-registers-small"]
# Of a published model's features, only every so many are kept.
STRIDE = 37
TIMESTEP = torch.tensor(400)


def patch_features(model: Any, pictures: torch.Tensor) -> torch.Tensor:
    """From bytes, [pictures, height, width, 3]."""
    pixels = ((pictures / 255 - MEANS) / DEVIATIONS).permute(0, 3, 1, 2)
    states: torch.Tensor = model(pixels.to(model.dtype)).last_hidden_state
    return states[:, 1 + getattr(model.config, "num_register_tokens", 0) :]


def noise_loss(
    model: AuthorsWay, design: dict[str, Any], latent: torch.Tensor, noise: torch.Tensor, timestep: torch.Tensor
) -> torch.Tensor:
    conditioning = model.condition(design)
    predicted = model.base.unet(
        DDPMScheduler.from_config(model.base.scheduler.config).add_noise(latent, noise, timestep).to(model.dtype),
        timestep,
        conditioning.tokens[1:],
        added_cond_kwargs={"text_embeds": conditioning.pooled[1:], "time_ids": conditioning.time_ids[1:]},
        cross_attention_kwargs={"masks": {cells: mask[1:] for cells, mask in conditioning.masks.items()}},
    ).sample
    return torch.nn.functional.mse_loss(predicted.float(), noise)


@torch.no_grad()
def vision(fixtures: Path, poster: torch.Tensor) -> dict[str, torch.Tensor]:
    config = Dinov2WithRegistersConfig(
        hidden_size=12, num_hidden_layers=2, num_attention_heads=2, image_size=70, patch_size=14, num_register_tokens=2
    )
    tiny = randomised(Dinov2WithRegistersModel(config), torch.float32).eval()
    for name, tensor in tiny.named_parameters():
        tensor += name.endswith("lambda1")
    tiny.save_pretrained(fixtures / "dinov2")
    models = [("tiny", tiny, 1), *((name, AutoModel.from_pretrained(f"facebook/{name}"), STRIDE) for name in PUBLISHED)]
    return {
        f"{name}.{width}": patch_features(model, poster[None, :height, :width]).flatten()[::stride]
        for name, model, stride in models
        for width, height in [(224, 224), (112, 42)]
    }


def diffusion(fixtures: Path, poster: torch.Tensor) -> dict[str, torch.Tensor]:
    model, case = AuthorsWay(fixtures, torch.float32), fixtures / "cases/wide-negative"
    pixels, scale = poster[None, :32, :48].permute(0, 3, 1, 2) / 127.5 - 1, model.base.vae.config.scaling_factor
    encoded, noise = model.base.vae.encode(pixels).latent_dist, load_file(case / "expected.safetensors")["noise"]
    latent = torch.randn(noise.shape)
    loss = noise_loss(model, json.loads((case / "design.json").read_bytes()), latent, noise, TIMESTEP)
    loss.backward()  # type: ignore[no-untyped-call, unused-ignore]
    parts = {"unet": model.base.unet, "byt5": model.encoder, "mapper": model.mapper}
    gradients = {
        f"grad.{prefix}.{name.replace('.default', '')}": tensor.grad.flatten()
        for prefix, part in parts.items()
        for name, tensor in part.named_parameters()
        if tensor.grad is not None
    }
    moments = {"pixels": pixels, "mean": encoded.mean * scale, "deviation": encoded.std * scale}
    return gradients | moments | {"latent": latent, "loss": loss[None]}


def main(fixtures: Path) -> None:
    torch.manual_seed(0)
    poster = torch.tensor(np.array(Image.open(fixtures / "poster.png").convert("RGB")))
    tensors = vision(fixtures, poster) | diffusion(fixtures, poster)
    save_file({name: it.detach().contiguous() for name, it in tensors.items()}, fixtures / "training.safetensors")


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "fixtures")
