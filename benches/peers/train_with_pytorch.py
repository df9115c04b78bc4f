"""Both stages of training in eager PyTorch, on what training.py wrote: STAGE MODEL WORK_FOLDER DTYPE.

It prints what our `--dry-run --json` does. Prompts are padded only to the longest, not to the authors' 512.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import authors_way
import numpy as np
import torch
from glyph_encoder import Sizes
from make_training_fixtures import noise_loss, patch_features
from PIL import Image
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel

TIMED_STEPS = 2
Training = tuple[list[torch.nn.Parameter], Callable[[], torch.Tensor]]


def contrast(image: torch.Tensor, text: torch.Tensor, log_scale: torch.Tensor) -> torch.Tensor:
    scores = log_scale.exp() * image @ text.mT
    answers = torch.arange(scores.shape[1]).expand(scores.shape[:2])
    return (cross_entropy(scores, answers) + cross_entropy(scores.mT, answers)) / 2


def align(_: Path, work: Path, dtype: torch.dtype) -> Training:
    rows = [json.loads(line) for line in (work / "glyphs/train/metadata.jsonl").read_bytes().splitlines()]
    vision = AutoModel.from_pretrained("facebook/dinov2-base", dtype=dtype)
    encoder = Sizes(528, 1472, 6, 64, 3584, 12, 0, 0).stack(12).train()
    layers = [torch.nn.Linear(1472, 1120, bias=False), torch.nn.GELU(), torch.nn.Linear(1120, 768, bias=False)]
    head, log_scales = torch.nn.Sequential(*layers), torch.nn.Parameter(torch.tensor([2.66, 4.6]))

    def clause(text: str) -> list[int]:
        return [byte + 3 for byte in f'Text "{text}" in '.encode()] + [384, 47, 35, 522, 49, 35]

    def pooled(patches: torch.Tensor, box: list[float]) -> torch.Tensor:
        left, top, width, height = (int(224 * value) for value in box)
        return patches[:, top // 14 : -(-(top + height) // 14), left // 14 : -(-(left + width) // 14)].mean((1, 2))

    def loss() -> torch.Tensor:
        pictures = torch.tensor(np.array([Image.open(work / "glyphs/train" / row["file_name"]) for row in rows]))
        with torch.no_grad():
            patches = patch_features(vision, pictures).unflatten(1, (16, 16)).float()
        image = normalize(torch.stack([pooled(patches, box) for box in rows[0]["bbox"]]), dim=-1)
        clauses = [[clause(text) for text in row["texts"]] for row in rows]
        prompts = [torch.tensor([*sum(parts, []), 1]) for parts in clauses]
        ids = torch.nn.utils.rnn.pad_sequence(prompts, batch_first=True)
        states = encoder(input_ids=ids, attention_mask=ids > 0).last_hidden_state
        spans = [[len(part) for part in parts] for parts in clauses]
        means = [[it.mean(0) for it in own[: sum(span)].split(span)] for own, span in zip(states, spans, strict=True)]
        text = normalize(head(torch.stack([torch.stack(row) for row in means], 1)).float(), dim=-1)
        return contrast(image.flatten(0, 1)[None], text.flatten(0, 1)[None], log_scales[0]) + contrast(
            image, text, log_scales[1]
        )

    return [*encoder.parameters(), *head.parameters(), log_scales], loss


def diffusion(folder: Path, work: Path, dtype: torch.dtype) -> Training:
    design: dict[str, Any] = json.loads((work / "design.json").read_bytes())
    authors_way.GLYPH_TOKENS = 1 + sum(len(text.encode()) + 17 for text in design["texts"])
    model: Any = authors_way.AuthorsWay(folder, dtype)
    # Both sides have the caption and the latent cached.
    model.caption = cache(torch.no_grad()(model.caption))
    model.caption(design["bg_prompt"])
    model.base.text_encoder = model.base.text_encoder_2 = model.base.vae = None
    model.encoder.requires_grad_(False)
    model.mapper.stack[0].train()
    model.base.unet.train().enable_gradient_checkpointing()
    lora = [tensor for tensor in model.base.unet.parameters() if tensor.requires_grad]
    for tensor in lora:
        tensor.data = tensor.data.float()
    latent = torch.randn(1, 4, design["size"][1] // 8, design["size"][0] // 8)
    timestep = torch.tensor(500)
    return [*lora, *model.mapper.parameters()], lambda: noise_loss(
        model, design, latent, torch.randn_like(latent), timestep
    )


def main(stage: str, model: str, work: str, name: str) -> None:
    dtype = {"f32": torch.float32, "bf16": torch.bfloat16}[name]
    parameters, loss = {"align": align, "diffusion": diffusion}[stage](Path(model), Path(work), dtype)
    optimizer, times = torch.optim.AdamW(parameters, 5e-5, fused=True), []
    for _ in range(1 + TIMED_STEPS):
        started = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=name == "bf16"):
            value: Any = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        times.append(time.perf_counter() - started)
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    weights = sum(tensor.numel() for tensor in parameters)
    print(json.dumps({"weights": weights, "seconds_a_step": sum(times[1:]) / TIMED_STEPS, "host_bytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
