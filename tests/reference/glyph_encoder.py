"""ByT5 and the mapper, on transformers' own T5 blocks and under the names that the authors' files have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import torch
from transformers import T5Config, T5EncoderModel


@dataclass(frozen=True)
class Sizes:
    vocabulary: int
    width: int
    heads: int
    head_width: int
    feed_forward: int
    encoder_blocks: int
    mapper_blocks: int
    context_width: int

    @classmethod
    def of(cls, encoder: Mapping[str, torch.Tensor], mapper: Mapping[str, torch.Tensor]) -> Self:
        vocabulary, width = encoder["embed_tokens.weight"].shape
        heads = encoder["block.0.layer.0.SelfAttention.relative_attention_bias.weight"].shape[1]
        head_width = len(encoder["block.0.layer.0.SelfAttention.q.weight"]) // heads
        feed_forward = len(encoder["block.0.layer.1.DenseReluDense.wi_0.weight"])
        blocks = [sum(name.endswith(".q.weight") for name in part) for part in (encoder, mapper)]
        context_width = len(mapper["channel_mapper.bias"])
        return cls(vocabulary, width, heads, head_width, feed_forward, blocks[0], blocks[1], context_width)

    def stack(self, blocks: int) -> torch.nn.Module:
        config = T5Config(
            vocab_size=self.vocabulary,
            d_model=self.width,
            d_kv=self.head_width,
            num_heads=self.heads,
            d_ff=self.feed_forward,
            num_layers=blocks,
            feed_forward_proj="gated-gelu",
        )
        stack: torch.nn.Module = T5EncoderModel(config).encoder
        return stack.eval()


class Mapper(torch.nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        # In a tuple, so that only the parts that the authors' file has count as this module's own.
        self.stack = (sizes.stack(sizes.mapper_blocks),)
        self.blocks = self.stack[0].block
        self.layer_norm = self.stack[0].final_layer_norm
        self.channel_mapper = torch.nn.Linear(sizes.width, sizes.context_width)
        self.final_layer_norm = torch.nn.RMSNorm(sizes.context_width, eps=1e-6)

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = self.stack[0](inputs_embeds=states, attention_mask=mask).last_hidden_state
        tokens: torch.Tensor = self.final_layer_norm(self.channel_mapper(states))
        return tokens
