"""The pixel Transformer in PyTorch, under the names of our file. It is the reference, and the peer in benchmarks."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

COLORS, FEATURES, LENGTH = 512, 2048, 30
Pair = tuple[Tensor, Tensor]


class Attending(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width, bias=False) for _ in range(3))
        self.to_out = nn.Sequential(nn.Linear(width, width))

    def split(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def context(self, tokens: Tensor) -> Pair:
        return self.split(self.to_k(tokens)), self.split(self.to_v(tokens))

    def forward(self, normed: Tensor, context: Pair, mask: Tensor | None = None, causal: bool = False) -> Tensor:
        read = F.scaled_dot_product_attention(self.split(self.to_q(normed)), *context, mask, is_causal=causal)
        return self.to_out(read.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.widen, self.narrow = (
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.narrow(F.gelu(self.widen(self.norm(x))))


def stack(width: int, heads: int, layers: int, attentions: list[str], tables: dict[str, int]) -> nn.ModuleDict:
    def layer() -> nn.ModuleDict:
        return nn.ModuleDict({name: Attending(width, heads) for name in attentions} | {"feed": FeedForward(width)})

    rest = {"layers": nn.ModuleList(layer() for _ in range(layers)), "norm": nn.LayerNorm(width)}
    return nn.ModuleDict({name: nn.Embedding(rows, width) for name, rows in tables.items()} | rest)


class PixelTransformer(nn.Module):
    def __init__(self, sizes: dict[str, int], tokens: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.grid, width, heads, self.drop = sizes["grid"], sizes["width"], sizes["heads"], nn.Dropout(dropout)
        self.encoder = stack(width, heads, sizes["encoder_layers"], ["self"], {"words": tokens, "positions": LENGTH})
        self.head = nn.ModuleDict({"features": nn.Linear(width, FEATURES), "token": nn.Linear(FEATURES, width)})
        tables = {"colors": COLORS + 1, "rows": self.grid, "columns": self.grid}
        self.decoder = stack(width, heads, sizes["decoder_layers"], ["self", "cross"], tables)
        self.decoder["logits"] = nn.Linear(width, COLORS)

    def read(self, captions: Tensor) -> tuple[list[Pair], Tensor, Tensor]:
        """Each layer's keys and values, their mask, and the predicted features. Padding is 0."""
        real = captions > 0
        x = self.encoder.words(captions) + self.encoder.positions.weight[: captions.shape[1]]
        for layer in self.encoder.layers:
            normed = layer["self"].norm(x)
            x = x + self.drop(layer["self"](normed, layer["self"].context(normed), real[:, None, None]))
            x = x + self.drop(layer.feed(x))
        x = self.encoder.norm(x)
        features = self.head.features((x * real[..., None]).sum(1) / real.sum(1, keepdim=True))
        memory = torch.cat([x, self.head.token(features)[:, None]], 1)
        contexts = [layer.cross.context(memory) for layer in self.decoder.layers]
        return contexts, F.pad(real, (0, 1), value=True)[:, None, None], features

    def places(self) -> Tensor:
        return (self.decoder.rows.weight[:, None] + self.decoder.columns.weight).flatten(0, 1)

    def forward(self, captions: Tensor, grids: Tensor) -> Pair:
        contexts, mask, features = self.read(captions)
        x = self.decoder.colors(F.pad(grids[:, :-1], (1, 0), value=COLORS)) + self.places()
        for layer, context in zip(self.decoder.layers, contexts, strict=True):
            normed = layer["self"].norm(x)
            x = x + self.drop(layer["self"](normed, layer["self"].context(normed), causal=True))
            x = x + self.drop(layer.cross(layer.cross.norm(x), context, mask))
            x = x + self.drop(layer.feed(x))
        return self.decoder.logits(self.decoder.norm(x)), features

    def sample(self, captions: Tensor) -> Tensor:
        """With a cache that is made once, at temperature 1 and top-k 100."""
        (contexts, mask, _), places = self.read(captions), self.places()
        count, heads, _, head_width = contexts[0][0].shape
        caches = places.new_empty(len(contexts), 2, count, heads, len(places), head_width)
        layers = [
            (it["self"], it.cross, it.feed, *cache) for it, cache in zip(self.decoder.layers, caches, strict=True)
        ]
        tokens = [torch.full((count, 1), COLORS)]
        for cell, place in enumerate(places):
            x = self.decoder.colors(tokens[-1]) + place
            for (own, cross, feed, keys, values), context in zip(layers, contexts, strict=True):
                normed = own.norm(x)
                keys[:, :, cell : cell + 1], values[:, :, cell : cell + 1] = own.context(normed)
                x = x + own(normed, (keys[:, :, : cell + 1], values[:, :, : cell + 1]))
                x = x + cross(cross.norm(x), context, mask)
                x = x + feed(x)
            logits, colors = self.decoder.logits(self.decoder.norm(x))[:, 0].float().topk(100)
            tokens.append(colors.gather(1, torch.multinomial(logits.softmax(1), 1)))
        return torch.cat(tokens[1:], 1)
