"""Plain SDXL in stable-diffusion.cpp. It offers only whole pictures, so its progress reports time the stages."""

import os

from job import GUIDANCE, Job
from safetensors.numpy import load_file, save_file
from stable_diffusion_cpp import StableDiffusion

WEIGHTS = {"f32": "f32", "f16": "f16", "bf16": "bf16", "int8": "q8_0"}


def main(job: Job) -> None:
    first_encoder = job.work / "clip_l.safetensors"
    if job.steps == 0:
        # transformers 5 saves the first encoder without the prefix that the published file has.
        tensors = load_file(job.model / "sdxl/text_encoder/model.safetensors")
        save_file({f"text_model.{name.removeprefix('text_model.')}": it for name, it in tensors.items()}, first_encoder)
        return

    def report(step: int, steps: int, _seconds: float) -> None:
        if steps == job.steps:
            print("step" if step else "ready", flush=True)

    model = StableDiffusion(
        model_path=str(job.model / "sdxl"),
        # It does not recognise the encoders in a diffusers folder.
        clip_l_path=str(first_encoder),
        clip_g_path=str(job.model / "sdxl/text_encoder_2/model.safetensors"),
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
