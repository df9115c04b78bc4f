"""One rollout and update of SPO in eager PyTorch, on what training.py wrote: WORK_FOLDER DTYPE.

It prints what our `--dry-run --json` does. The glyph LoRA is merged, prompts have no padding, and nothing is
checkpointed, all of which favours PyTorch.
"""

import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import authors_way
import torch
from diffusers import DDIMScheduler
from make_preference_fixtures import prepared
from peft import LoraConfig
from transformers import CLIPModel, CLIPTokenizer

TIMED_STEPS = 2
# The paper's, for SDXL.
DIVERT_STEP, CANDIDATES, INNER_STEPS, GUIDANCE, RANK = 4, 2, 3, 5.0, 64
Transition = tuple[int, torch.Tensor, torch.Tensor]


class Trainer:
    def __init__(self, work: Path, dtype: torch.dtype) -> None:
        self.design = json.loads((work / "prompts/design.json").read_bytes())
        authors_way.GLYPH_TOKENS = 1 + sum(len(text.encode()) + 17 for text in self.design["texts"])
        self.model: Any = authors_way.AuthorsWay(work, dtype)
        self.unet = self.model.base.unet
        self.unet.fuse_lora()
        self.unet.unload_lora()
        self.unet.requires_grad_(False)
        self.unet.add_adapter(LoraConfig(r=RANK, lora_alpha=RANK, target_modules=authors_way.ADAPTED))
        self.lora = [tensor for tensor in self.unet.parameters() if tensor.requires_grad]
        for tensor in self.lora:
            tensor.data = tensor.data.float()
        self.judge = CLIPModel.from_pretrained(work / "clip", dtype=dtype)
        self.ids = CLIPTokenizer.from_pretrained(work / "clip")(self.design["bg_prompt"], return_tensors="pt").input_ids
        self.signals = DDIMScheduler.from_config(self.model.base.scheduler.config).alphas_cumprod
        self.autocast = torch.autocast("cpu", torch.bfloat16, enabled=dtype == torch.bfloat16)

    def denoise(self, x: torch.Tensor, t: int, told: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The clean latent, and the mean and deviation of the next one."""
        tokens, pooled, time_ids = (it.repeat_interleave(len(x), 0) for it in (told.tokens, told.pooled, told.time_ids))
        masks = {cells: mask.repeat_interleave(len(x), 0) for cells, mask in told.masks.items()}
        added = {"text_embeds": pooled, "time_ids": time_ids}
        with self.autocast:
            latent = x.repeat(2, 1, 1, 1).to(self.model.dtype)
            both = self.unet(latent, t, tokens, added_cond_kwargs=added, cross_attention_kwargs={"masks": masks}).sample
        noise = torch.lerp(*both.float().chunk(2), GUIDANCE)
        now, then = self.signals[t], self.signals[max(t - 50, 0)]
        clean, variance = (x - (1 - now).sqrt() * noise) / now.sqrt(), (1 - then) / (1 - now) * (1 - now / then)
        return clean, then.sqrt() * clean + (1 - then - variance).sqrt() * noise, variance.sqrt()

    @torch.no_grad()
    def roll_out(self, told: Any) -> list[Transition]:
        """Each has the winner's row and then the loser's."""
        width, height = self.design["size"]
        x, pairs = torch.randn(1, 4, height // 8, width // 8), []
        segment: list[Transition] = []
        for index, t in enumerate(range(951, 0, -50)):
            clean, mean, deviation = self.denoise(x, t, told)
            if len(segment) > INNER_STEPS:
                pairs += self.judged(segment, clean)
                x, mean, segment = x[:1], mean[:1], []
            rows = CANDIDATES if index >= DIVERT_STEP else 1
            x, start = mean + deviation * torch.randn(rows, *x.shape[1:]), x
            segment += [(t, start.expand_as(x), x)] * (index >= DIVERT_STEP)
        return pairs + self.judged(segment, x)

    def judged(self, segment: list[Transition], latents: torch.Tensor) -> list[Transition]:
        pixels = prepared(self.model.decode(latents), self.judge.config.vision_config.image_size)
        order = self.judge(self.ids, pixels.to(self.model.dtype)).logits_per_text[0].argsort(descending=True)[[0, -1]]
        return [(t, start[order], reached[order]) for t, start, reached in segment]

    def learn(self) -> None:
        with torch.no_grad():
            told = self.model.condition(self.design)
        pairs = self.roll_out(told)
        for t, start, reached in pairs:
            self.unet.disable_adapters()
            with torch.no_grad():
                _, reference, deviation = self.denoise(start, t, told)
            self.unet.enable_adapters()
            policy = self.denoise(start, t, told)[1]
            log_ratios = ((reached - reference) ** 2 - (reached - policy) ** 2).mean((1, 2, 3)) / (2 * deviation**2)
            winner, loser = log_ratios.exp().clamp(0.9, 1.1).log()
            torch.autograd.backward(-torch.nn.functional.logsigmoid(10 * (winner - loser)) / len(pairs))


def main(work: str, name: str) -> None:
    trainer = Trainer(Path(work), {"f32": torch.float32, "bf16": torch.bfloat16}[name])
    optimizer, times = torch.optim.AdamW(trainer.lora, 1e-6, fused=True), []
    for _ in range(1 + TIMED_STEPS):
        started = time.perf_counter()
        trainer.learn()
        torch.nn.utils.clip_grad_norm_(trainer.lora, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter() - started)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    weights = sum(tensor.numel() for tensor in trainer.lora)
    print(json.dumps({"weights": weights, "seconds_a_step": sum(times[1:]) / TIMED_STEPS, "host_bytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
