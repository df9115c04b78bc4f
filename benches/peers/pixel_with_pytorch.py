"""PyTorch's side of pixel.py: `sample|train|see PATH DTYPE COUNT` prints the seconds that so many pictures take."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import timm
import torch
import torch.nn.functional as F
from pixel_transformer import COLORS, FEATURES, PixelTransformer
from safetensors import safe_open


def seconds(run: Callable[[], Any]) -> float:
    """The best of three, or of fewer if they are long."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        started = time.perf_counter()
        run()
        times.append(time.perf_counter() - started)
    return min(times)


def load(run: str) -> PixelTransformer:
    with safe_open(f"{run}/model.safetensors", "pt") as file:
        description = json.loads(file.metadata()["model"])
        model = PixelTransformer(description["sizes"], len(description["vocabulary"]) + 4, dropout=0.1)
        model.load_state_dict({name: file.get_tensor(name) for name in model.state_dict()})
    return model


def train(model: PixelTransformer, captions: torch.Tensor, dtype: torch.dtype) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    grids, seen = torch.randint(COLORS, (len(captions), model.grid**2)), torch.rand(len(captions), FEATURES)

    def step() -> None:
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            logits, features = model(captions, grids)
            loss = F.cross_entropy(logits.flatten(0, 1), grids.flatten()) - 0.1 * F.cosine_similarity(features, seen).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    step()
    return step


def main(job: str, path: str, dtype: torch.dtype, count: int) -> float:
    captions = torch.full((count, 12), 4)
    if job == "train":
        return seconds(train(load(path), captions, dtype))
    if job == "sample":
        model = load(path).eval().to(dtype)
        with torch.inference_mode():
            return seconds(lambda: model.sample(captions))
    network = timm.create_model(path.removeprefix("timm/"), pretrained=True).eval()
    network, pictures = network.to(dtype, memory_format=torch.channels_last), torch.rand(8, 3, 256, 256)

    def see() -> None:
        for _ in range(count // len(pictures)):
            network(F.interpolate(pictures, (299, 299), mode="bilinear").to(dtype, memory_format=torch.channels_last))

    with torch.inference_mode():
        return seconds(see)


if __name__ == "__main__":
    print(main(sys.argv[1], sys.argv[2], {"f32": torch.float32, "bf16": torch.bfloat16}[sys.argv[3]], int(sys.argv[4])))
