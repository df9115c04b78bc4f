"""Trains a LoRA on the tiny SDXL with the program that is named, and loads it in diffusers."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from diffusers import StableDiffusionXLPipeline
from safetensors.torch import load_file

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
RECIPE = f"""
model = "sdxl"
batch = 2
sdxl = {{ base = {json.dumps(str(FIXTURES / "sdxl"))}, rank = 2, train_byt5 = true }}
encoder.sizes = {{ blocks = 1, width = 8, heads = 2, head_width = 4, feed_forward = 8 }}
data.size = "64x64"
schedule = {{ steps = 3, learning_rate = 0.1, warmup_steps = 0, decay_fraction = 0.0, checkpoint_every = 3, seed = 1 }}
"""


def main(program: str, work: Path) -> None:
    (work / "recipe.toml").write_text(RECIPE)
    subprocess.check_call([program, "train", "diffusion", work / "recipe.toml", "-o", work / "run"])
    pipeline = StableDiffusionXLPipeline.from_pretrained(FIXTURES / "sdxl", dtype=torch.float32)
    before = {name: tensor.clone() for name, tensor in pipeline.unet.state_dict().items()}
    pipeline.load_lora_weights(work / "run", weight_name="pytorch_lora_weights.safetensors")
    pipeline.fuse_lora()
    pipeline.unload_lora_weights()
    ours, after = load_file(work / "run/model.safetensors"), pipeline.unet.state_dict()
    layers = [name.removeprefix("unet.").removesuffix(".lora_A.weight") for name in ours if "lora_A" in name]
    for layer in layers:
        update = ours[f"unet.{layer}.lora_B.weight"] @ ours[f"unet.{layer}.lora_A.weight"]
        assert update.abs().max() > 1e-4, layer
        torch.testing.assert_close(after[f"{layer}.weight"], before[f"{layer}.weight"] + update)
    print(f"diffusers merges all {len(layers)} layers as we do")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
