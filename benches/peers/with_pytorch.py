"""PyTorch: the authors' way, and plain diffusers, eager or compiled."""

from typing import Any

import torch
from authors_way import AuthorsWay
from diffusers import StableDiffusionXLPipeline
from job import TIMESTEP, Job, Stage

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def authors(job: Job) -> tuple[Stage, Stage]:
    model = AuthorsWay(job.model, DTYPES[job.dtype])
    for network in (model.base, model.encoder, model.mapper):
        network.to(job.device)
    with torch.device(job.device):
        conditioning, timestep = model.condition(job.design), torch.tensor(TIMESTEP)
    if job.dtype == "f32":
        # With these it would need over 20 GB.
        del model.encoder, model.mapper, model.base.text_encoder, model.base.text_encoder_2
    widen_vae(model.base, job)
    return lambda latent: model.predict(latent, timestep, conditioning), model.decode


def widen_vae(base: Any, job: Job) -> None:
    """SDXL's VAE overflows f16, so diffusers runs it in f32, and so do we."""
    if job.dtype == "f16":
        base.vae.float()


def encode_caption(base: Any, job: Job) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
    tokens, no_tokens, pooled, no_pooled = base.encode_prompt(job.design["bg_prompt"], device=job.device)
    time_ids = torch.tensor([[job.height, job.width, 0, 0, job.height, job.width]] * 2).to(pooled)
    return torch.cat([no_tokens, tokens]), {"text_embeds": torch.cat([no_pooled, pooled]), "time_ids": time_ids}


def plain(job: Job) -> tuple[Stage, Stage]:
    """SDXL alone, with no glyph tokens and no LoRA: less work than the authors' way, and another picture."""
    base = StableDiffusionXLPipeline.from_pretrained(job.model / "sdxl", dtype=DTYPES[job.dtype]).to(job.device)
    widen_vae(base, job)
    unet, vae = (network.to(memory_format=torch.channels_last) for network in (base.unet, base.vae))
    (context, added), timestep = encode_caption(base, job), torch.tensor(TIMESTEP, device=job.device)
    if job.way == "compiled" and job.device == "cpu":
        # Freezing packs the weights once, as oneDNN likes them.
        unet.compile(options={"freezing": True})
    elif job.way == "compiled":
        unet.compile(mode="max-autotune")
    return (
        lambda latent: (
            unet(latent.to(unet.dtype).repeat(2, 1, 1, 1), timestep, context, added_cond_kwargs=added).sample
        ),
        lambda latent: vae.decode(latent.to(vae.dtype) / vae.config.scaling_factor).sample,
    )


@torch.no_grad()
def main(job: Job) -> None:
    def on_arrays(stage: Stage) -> Stage:
        return lambda array: stage(torch.from_numpy(array).to(job.device)).float().cpu().numpy()

    torch.backends.cudnn.benchmark = True
    job.run(*map(on_arrays, authors(job) if job.way == "authors" else plain(job)))


if __name__ == "__main__":
    main(Job())
