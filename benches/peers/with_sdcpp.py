"""Plain SDXL in stable-diffusion.cpp. It offers only whole pictures, so the stages are timed from its progress reports."""

import os

from job import GUIDANCE, Job
from stable_diffusion_cpp import StableDiffusion

WEIGHTS = {"f32": "f32", "f16": "f16", "bf16": "bf16", "int8": "q8_0"}


def main(job: Job) -> None:
    def report(step: int, steps: int, _seconds: float) -> None:
        if steps == job.steps:
            print("step" if step else "ready", flush=True)

    model = StableDiffusion(
        model_path=str(job.model / "sdxl"),
        wtype=WEIGHTS[job.dtype],
        n_threads=os.cpu_count(),
        vae_decode_only=True,
        flash_attn=True,
        diffusion_conv_direct=True,
        vae_conv_direct=True,
    )
    model.generate_image(
        job.design["bg_prompt"],
        width=job.width,
        height=job.height,
        cfg_scale=GUIDANCE,
        sample_method="euler",
        sample_steps=job.steps,
        progress_callback=report,
    )
    print("decoded", flush=True)


if __name__ == "__main__":
    main(Job())
