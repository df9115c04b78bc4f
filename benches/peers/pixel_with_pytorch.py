"""PyTorch's side of pixel.py: `sample|train|see PATH DTYPE COUNT` prints the seconds that so many pictures take."""

import json
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import timm
import torch
import torch.nn.functional as F
from pixel_transformer import COLORS, FEATURES, LENGTH, PixelTransformer, stack
from safetensors import safe_open
from torch import Tensor, nn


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


class Companions(nn.Module):
    """The refiner and the matcher, which a step of `train pixel` trains too."""

    def __init__(self, grid: int, tokens: int) -> None:
        super().__init__()
        self.grid, self.conv_in, self.conv_out = grid, nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 48, 1)
        halves = [nn.Sequential(nn.SiLU(), nn.Conv2d(32, 32, 3, padding=1)) for _ in range(4)]
        self.blocks = nn.ModuleList([nn.Sequential(*halves[:2]), nn.Sequential(*halves[2:])])
        stem = [nn.Conv2d(3, 32, 3, 2), nn.Conv2d(32, 32, 3), nn.Conv2d(32, 64, 3, padding=1)]
        self.stem = nn.Sequential(*(it for layer in stem for it in (layer, nn.ReLU()))).requires_grad_(False)
        self.text, self.text_out = (
            stack(128, 4, 2, ["self"], {"words": tokens, "positions": LENGTH}),
            nn.Linear(128, 128),
        )
        merges = [nn.Conv2d(3, 32, 3, padding=1), nn.Conv2d(32, 64, 2, 2), nn.Conv2d(64, 64, 2, 2)]
        layers = [it for layer in merges for it in (layer, nn.SiLU())]
        self.picture = nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * (grid // 4) ** 2, 128))

    def forward(self, captions: Tensor) -> Tensor:
        grids, wanted = torch.rand(len(captions), 3, self.grid, self.grid), torch.rand(1, 3, 256, 256)
        x = self.conv_in(F.interpolate(grids[:1], 64, mode="bicubic"))
        for block in self.blocks:
            x = x + block(x)
        refined = F.interpolate(grids[:1], 256, mode="bicubic") + F.pixel_shuffle(self.conv_out(x), 4)
        loss = F.l1_loss(refined, wanted) + 0.1 * F.l1_loss(*(self.stem(it[..., :32, :32]) for it in (refined, wanted)))

        x = self.text.words(captions) + self.text.positions.weight[: captions.shape[1]]
        for layer in self.text.layers:
            normed = layer["self"].norm(x)
            x = x + layer["self"](normed, layer["self"].context(normed))
            x = x + layer.feed(x)
        scores = F.normalize(self.picture(grids)) @ F.normalize(self.text_out(self.text.norm(x).mean(1))).T / 0.07
        return loss + sum(F.cross_entropy(it, torch.arange(len(it))) for it in (scores, scores.T)) / 2


def train(model: PixelTransformer, captions: Tensor, dtype: torch.dtype) -> float:
    """The mean of two steps after a first, as `--dry-run` takes it."""
    companions = Companions(model.grid, model.encoder.words.num_embeddings)
    parameters = [it for network in (model, companions) for it in network.parameters() if it.requires_grad]
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True)
    grids, seen = torch.randint(COLORS, (len(captions), model.grid**2)), torch.rand(len(captions), FEATURES)

    def step() -> None:
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            logits, features = model(captions, grids)
            loss = (
                F.cross_entropy(logits.flatten(0, 1), grids.flatten())
                - 0.1 * F.cosine_similarity(features, seen).mean()
            )
            loss = loss + companions(captions)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    step()
    return timeit.timeit(step, number=2) / 2


def main(job: str, path: str, dtype: torch.dtype, count: int) -> float:
    captions = torch.full((count, 12), 4)
    if job == "train":
        return train(load(path), captions, dtype)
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
