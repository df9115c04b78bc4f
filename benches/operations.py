"""The arithmetic that a guided step needs, counted from the UNet's shapes."""

from pathlib import Path

import torch
from diffusers import UNet2DConditionModel
from torch.utils.flop_counter import FlopCounterMode


def operations_in_a_step(model: Path, width: int, height: int) -> float:
    """Two plain passes, less the keys and values of the text and the unconditional cross-attention, which are constant.

    Convolutions count at their direct cost, so a method that needs fewer products can pass the processor's peak.
    """
    with torch.device("meta"), torch.no_grad():
        unet = UNet2DConditionModel.from_config(UNet2DConditionModel.load_config(model / "sdxl/unet"))
        config = unet.config
        pooled_width = config.projection_class_embeddings_input_dim - 6 * config.addition_time_embed_dim
        added = {"text_embeds": torch.zeros(1, pooled_width), "time_ids": torch.zeros(1, 6)}
        latent, context = torch.zeros(1, 4, height // 8, width // 8), torch.zeros(1, 77, config.cross_attention_dim)
        with FlopCounterMode(display=False) as counter:
            unet(latent, torch.zeros(1), context, added_cond_kwargs=added)

    def within(*suffixes: str) -> int:
        return sum(
            sum(counts.values()) for name, counts in counter.get_flop_counts().items() if name.endswith(suffixes)
        )

    return float(2 * counter.get_total_flops() - within("attn2") - within("attn2.to_k", "attn2.to_v"))
