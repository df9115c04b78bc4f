"""Writes tests/fixtures/compatibility: two LoRAs in each dialect, and diffusers' results for them and each sampler."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import torch
from diffusers import StableDiffusionXLPipeline
from random_model import write_json
from safetensors.torch import save_file

CAPTION, SIDE, RANK = "Summer (evening:1.3)", 64, 2
TRAILING = {"timestep_spacing": "trailing"}
DDIM = {"clip_sample": False, "set_alpha_to_one": True}
SAMPLERS: dict[str, tuple[Any, dict[str, Any]]] = {
    "dpmpp-2m-karras": (diffusers.DPMSolverMultistepScheduler, {"use_karras_sigmas": True}),
    "euler": (diffusers.EulerDiscreteScheduler, {}),
    "euler-trailing": (diffusers.EulerDiscreteScheduler, TRAILING),
    "euler-ancestral": (diffusers.EulerAncestralDiscreteScheduler, {}),
    "euler-ancestral-trailing": (diffusers.EulerAncestralDiscreteScheduler, TRAILING),
    "ddim": (diffusers.DDIMScheduler, DDIM),
    "ddim-trailing": (diffusers.DDIMScheduler, DDIM | TRAILING),
    "lcm": (diffusers.LCMScheduler, {}),
    "lcm-trailing": (diffusers.LCMScheduler, {}),
}
# Parts of the UNet, and what Stability's code calls them.
BLOCKS = {
    "down_blocks.1.attentions.1": "input_blocks.5.1",
    "mid_block.attentions.0": "middle_block.1",
    "up_blocks.1.attentions.2": "output_blocks.5.1",
}
OTHERS = {
    "down_blocks.1.resnets.0.conv1": "input_blocks.4.0.in_layers.2",
    "down_blocks.1.resnets.0.conv_shortcut": "input_blocks.4.0.skip_connection",
    "down_blocks.0.downsamplers.0.conv": "input_blocks.3.0.op",
    "mid_block.resnets.1.time_emb_proj": "middle_block.2.emb_layers.1",
    "up_blocks.0.upsamplers.0.conv": "output_blocks.2.2.conv",
    "up_blocks.2.resnets.1.conv2": "output_blocks.7.0.out_layers.3",
}
ATTENTION = [
    *(
        f"unet.{block}.transformer_blocks.0.attn{number}.{name}"
        for block in BLOCKS
        for number in (1, 2)
        for name in ("to_q", "to_k", "to_v", "to_out.0")
    ),
    *(
        f"{encoder}.text_model.encoder.layers.{layer}.self_attn.{letter}_proj"
        for encoder, layers in [("text_encoder", 2), ("text_encoder_2", 3)]
        for layer in range(layers)
        for letter in ("q", "k", "v", "out")
    ),
]
REST = [
    *(f"unet.{name}" for name in OTHERS),
    *(f"unet.{block}.{name}" for block in BLOCKS for name in ("proj_in", "transformer_blocks.0.ff.net.0.proj")),
]
Factors = dict[str, tuple[torch.Tensor, torch.Tensor]]


def kohya(layer: str, blocks: dict[str, str]) -> list[str]:
    for ours, theirs in (blocks | {"text_encoder_2.": "te2.", "text_encoder.": "te1."}).items():
        layer = layer.replace(ours, theirs)
    return [f"lora_{layer.replace('.', '_')}.{end}" for end in ("lora_down.weight", "lora_up.weight", "alpha")]


def processor(layer: str) -> list[str]:
    parent, leaf = layer.removesuffix(".0").rsplit(".", 1)
    stem = f"{parent}.processor.{leaf}" if layer.startswith("unet") else f"{parent}.to_{leaf.removesuffix('_proj')}"
    return [f"{stem}_lora.{end}.weight" for end in ("down", "up")]


# The keys of a layer's two factors, and of its alpha if the dialect has one.
DIALECTS: dict[str, Callable[[str], list[str]]] = {
    "kohya": lambda layer: kohya(layer, BLOCKS | OTHERS),
    "kohya-diffusers": lambda layer: kohya(layer, {}),
    "peft": lambda layer: [f"{layer}.lora_{end}.weight" for end in "AB"],
    "peft-alpha": lambda layer: [f"{layer}.lora_{end}.weight" for end in "AB"],
    "diffusers": lambda layer: [
        f"{layer}.{'lora' if layer.startswith('unet') else 'lora_linear_layer'}.{end}.weight" for end in ("down", "up")
    ],
    "processor": processor,
}


def draw_factors(pipeline: Any, layers: list[str]) -> Factors:
    factors = {}
    for layer in layers:
        network, name = layer.split(".", 1)
        modules = dict(getattr(pipeline, network).named_modules())
        outputs, *inputs = modules.get(name, modules.get(name.removeprefix("text_model."))).weight.shape  # type: ignore[union-attr]
        down = torch.randn(RANK, *inputs)
        factors[layer] = (down / down[0].numel() ** 0.5, torch.randn(outputs, RANK, *[1] * (len(inputs) - 1)) / 3)
    return factors


def write_lora(path: Path, factors: Factors, dialect: str) -> None:
    """Alpha is half the rank wherever it can be said, and the update is the same."""
    tensors: dict[str, torch.Tensor] = {}
    metadata = {"format": "pt"}
    for layer, (down, up) in factors.items():
        keys = DIALECTS[dialect](layer)
        gain = 2 if len(keys) == 3 or dialect == "peft-alpha" else 1
        tensors |= dict(zip(keys, [down, up * gain, torch.tensor(RANK // 2)], strict=False))
    if dialect == "peft-alpha":
        settings: dict[str, Any] = {}
        for network, name in (layer.split(".", 1) for layer in factors):
            settings |= {f"{network}.r": RANK, f"{network}.lora_alpha": RANK // 2}
            settings.setdefault(f"{network}.target_modules", []).append(name.removeprefix("text_model."))
        metadata["lora_adapter_metadata"] = json.dumps(settings)
    save_file(tensors, path, metadata)


def sample(pipeline: Any, sampler: str, steps: int) -> torch.Tensor:
    kind, settings = SAMPLERS[sampler]
    usual, pipeline.scheduler = pipeline.scheduler, kind.from_config(pipeline.scheduler.config, **settings)
    # These are the timesteps that DMD2's authors give to the scheduler.
    when = {"timesteps": [999, 749, 499, 249][:steps]} if sampler == "lcm-trailing" else {"num_inference_steps": steps}
    size, generator = {"height": SIDE, "width": SIDE}, torch.Generator().manual_seed(0)
    latent: torch.Tensor = pipeline(CAPTION, generator=generator, output_type="latent", **size, **when).images
    pipeline.scheduler = usual
    return latent.contiguous()


def timesteps(pipeline: Any, sampler: str, steps: int) -> list[int]:
    kind, settings = SAMPLERS[sampler]
    scheduler = kind.from_config(pipeline.scheduler.config, **settings)
    scheduler.set_timesteps(steps)
    return [int(timestep) for timestep in scheduler.timesteps[:steps]]


@torch.no_grad()
def main(fixtures: Path) -> None:
    def load() -> Any:
        return StableDiffusionXLPipeline.from_pretrained(fixtures / "sdxl", dtype=torch.float32)

    folder, pipeline, generator = fixtures / "compatibility", load(), torch.Generator().manual_seed(0)
    write_json(
        folder / "timesteps.json",
        {name: [timesteps(pipeline, name, steps) for steps in (3, 7, 16, 48)] for name in ("euler-trailing", "lcm")},
    )
    expected = {"noises": torch.cat([torch.randn(1, 4, SIDE // 8, SIDE // 8, generator=generator) for _ in range(4)])}
    expected |= {f"{name}.{steps}": sample(pipeline, name, steps) for name in SAMPLERS for steps in (1, 4)}

    torch.manual_seed(0)
    attention, rest = draw_factors(pipeline, ATTENTION), draw_factors(pipeline, REST)
    for dialect in DIALECTS:
        # The older dialects have only attention.
        names = ["attention"] if dialect in ("diffusers", "processor") else ["attention", "rest"]
        pipeline = load()
        for name, factors, scale in zip(names, [attention, rest], [0.7, 1.3], strict=False):
            write_lora(folder / f"{name}-{dialect}.safetensors", factors, dialect)
            pipeline.load_lora_weights(folder, weight_name=f"{name}-{dialect}.safetensors", adapter_name=name)
            pipeline.set_adapters(names[: names.index(name) + 1], [0.7, scale][-1 - names.index(name) :])
            latent = sample(pipeline, "euler-trailing", 4)
            print(dialect, name, float((latent - expected.setdefault(f"lora.{name}", latent)).abs().max()))
            torch.testing.assert_close(latent, expected[f"lora.{name}"], atol=2e-3, rtol=0)
    save_file(expected, folder / "expected.safetensors")


if __name__ == "__main__":
    main(Path(__file__).parent.parent / "fixtures")
