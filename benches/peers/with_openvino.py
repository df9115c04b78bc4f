"""Plain SDXL with its UNet and VAE in OpenVINO, converted once for each size. The caption stays in PyTorch."""

from pathlib import Path
from typing import Any

import openvino
import torch
from diffusers import AutoencoderKL, StableDiffusionXLPipeline, UNet2DConditionModel
from job import TIMESTEP, Job
from with_pytorch import DTYPES, encode_caption


class Predict(torch.nn.Module):
    def __init__(self, base: Path) -> None:
        super().__init__()
        self.unet = UNet2DConditionModel.from_pretrained(base / "unet", dtype=torch.float32)

    def forward(self, latent: Any, timestep: Any, context: Any, pooled: Any, time_ids: Any) -> Any:
        added = {"text_embeds": pooled, "time_ids": time_ids}
        return self.unet(latent, timestep, context, added_cond_kwargs=added, return_dict=False)[0]


class Decode(torch.nn.Module):
    def __init__(self, base: Path) -> None:
        super().__init__()
        self.vae = AutoencoderKL.from_pretrained(base / "vae", dtype=torch.float32)

    def forward(self, latent: Any) -> Any:
        return self.vae.decode(latent / self.vae.config.scaling_factor, return_dict=False)[0]


def converted(job: Job, name: str) -> Path:
    return job.model / f"openvino/{job.width}x{job.height}/{name}.xml"


def convert(job: Job) -> None:
    latent = torch.zeros(2, 4, job.height // 8, job.width // 8)
    conditioning = [torch.zeros(shape) for shape in [(1,), (2, 77, 2048), (2, 1280), (2, 6)]]
    parts: list[Any] = [(Predict, "unet", (latent, *conditioning)), (Decode, "vae", (latent[:1],))]
    for network, name, example in parts:
        if not converted(job, name).exists():
            exported = torch.export.export(network(job.model / "sdxl").eval(), example)
            model = openvino.convert_model(exported, input=[list(tensor.shape) for tensor in example])
            openvino.save_model(model, converted(job, name))


@torch.no_grad()
def main(job: Job) -> None:
    if job.steps == 0:
        return convert(job)
    base = StableDiffusionXLPipeline.from_pretrained(job.model / "sdxl", unet=None, vae=None, dtype=DTYPES[job.dtype])
    context, added = encode_caption(base, job)
    del base
    conditioning = [it.float().numpy() for it in (torch.tensor([TIMESTEP]), context, *added.values())]
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": job.dtype}
    unet, vae = (openvino.Core().compile_model(converted(job, name), "CPU", settings) for name in ("unet", "vae"))
    job.run(lambda latent: unet([latent.repeat(2, 0), *conditioning])[0], lambda latent: vae([latent])[0])


if __name__ == "__main__":
    main(Job())
