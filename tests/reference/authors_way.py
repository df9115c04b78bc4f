"""Glyph-SDXL on diffusers and transformers, as the authors compute it: unmerged LoRA, 512 glyph tokens, dense mask.

It shares no code with the Rust, and serves as its reference and as its peer in benchmarks. Designs must name table
colours and fonts. Other aspect ratios and negative prompts, which the authors' code lacks, follow docs/sdxl.md.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import StableDiffusionXLPipeline
from diffusers.models.attention_processor import AttnProcessor2_0
from glyph_encoder import Mapper, Sizes
from peft import LoraConfig, set_peft_model_state_dict

GLYPH_TOKENS = 512
ADAPTED = ["to_q", "to_k", "to_v", "to_out.0"]


class MaskedAttention(AttnProcessor2_0):
    """Takes the mask that has as many rows as this level has cells."""

    def __call__(
        self,
        attn: Any,
        hidden_states: torch.Tensor,
        encoder_hidden_states: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        masks: dict[int, torch.Tensor] | None = None,
    ) -> Any:
        if masks and encoder_hidden_states is not None:
            attention_mask = masks[hidden_states.shape[1]]
        return super().__call__(attn, hidden_states, encoder_hidden_states, attention_mask)


@dataclass
class Conditioning:
    """The first axis is [unconditional, conditional]."""

    tokens: torch.Tensor
    pooled: torch.Tensor
    time_ids: torch.Tensor
    masks: dict[int, torch.Tensor]


def box_cells(bbox: list[float], rows: int, columns: int) -> torch.Tensor:
    left, top, width, height = (int(value * side + 0.5) for value, side in zip(bbox, [columns, rows] * 2, strict=True))
    left, top = min(left, columns - 1), min(top, rows - 1)
    cells = torch.zeros(rows, columns, dtype=torch.bool)
    cells[top : top + max(height, 1), left : left + max(width, 1)] = True
    return cells


class AuthorsWay:
    def __init__(self, folder: Path, dtype: torch.dtype) -> None:
        self.base = StableDiffusionXLPipeline.from_pretrained(folder / "sdxl", dtype=dtype)
        self.base.vae.to(memory_format=torch.channels_last)
        self.dtype = dtype
        self.colors, self.fonts = (
            list(json.loads((folder / "glyph/assets" / name).read_text(encoding="utf-8")))
            for name in ("color_idx.json", "multilingual_10-lang_idx.json")
        )
        encoder, mapper, lora = (
            torch.load(folder / f"glyph/checkpoints/{name}.pt", weights_only=True, mmap=True)
            for name in ("byt5_model", "byt5_mapper", "unet_lora")
        )
        sizes = Sizes.of(encoder, mapper)
        with torch.device("meta"):
            self.encoder, self.mapper = sizes.stack(sizes.encoder_blocks), Mapper(sizes)
        self.encoder.load_state_dict(encoder, assign=True)
        self.mapper.load_state_dict(mapper, assign=True)

        rank = min(next(iter(lora.values())).shape)
        self.base.unet.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=ADAPTED))
        unexpected = set_peft_model_state_dict(self.base.unet, lora).unexpected_keys
        assert not unexpected, unexpected
        self.base.unet.set_attn_processor(MaskedAttention())
        self.base.unet.to(dtype=dtype, memory_format=torch.channels_last)

    def caption(self, text: str) -> tuple[torch.Tensor, torch.Tensor]:
        tokenizers = (self.base.tokenizer, self.base.tokenizer_2)
        all_ids = [tokenizer(text, add_special_tokens=False, verbose=False).input_ids for tokenizer in tokenizers]
        starts = range(0, max(1, *map(len, all_ids)), 75)
        outputs = []
        for tokenizer, encoder, ids in zip(
            tokenizers, (self.base.text_encoder, self.base.text_encoder_2), all_ids, strict=True
        ):
            chunks = [[tokenizer.bos_token_id, *ids[start : start + 75], tokenizer.eos_token_id] for start in starts]
            padded = [chunk + [tokenizer.pad_token_id] * (77 - len(chunk)) for chunk in chunks]
            outputs.append(encoder(torch.tensor(padded), output_hidden_states=True))
        tokens = torch.cat([output.hidden_states[-2] for output in outputs], -1)
        return tokens.flatten(0, 1), outputs[1].text_embeds[0]

    def glyphs(self, design: dict[str, Any]) -> tuple[torch.Tensor, list[slice]]:
        def encoded(text: str) -> list[int]:
            return [byte + 3 for byte in text.encode()]

        ids: list[int] = []
        spans = []
        for text, style in zip(design["texts"], design["styles"], strict=True):
            color, font = 384 + self.colors.index(style["color"]), 522 + self.fonts.index(style["font-family"])
            clause = [*encoded(f'Text "{text}" in '), color, *encoded(", "), font, *encoded(". ")]
            spans.append(slice(len(ids), len(ids) + len(clause)))
            ids += clause
        padded = torch.tensor([[*ids, 1] + [0] * (GLYPH_TOKENS - 1 - len(ids))])
        states = self.encoder(input_ids=padded, attention_mask=padded > 0).last_hidden_state
        return self.mapper(states, padded > 0)[0].to(self.dtype), spans

    def condition(self, design: dict[str, Any], negative: str = "") -> Conditioning:
        """A negative prompt must have as many chunks as the caption."""
        (caption, pooled), (glyphs, spans) = self.caption(design["bg_prompt"]), self.glyphs(design)
        unwanted, unwanted_pooled = self.caption(negative) if negative else (caption * 0, pooled * 0)
        width, height = design["size"]
        visible = torch.zeros(height // 8, width // 8, GLYPH_TOKENS, dtype=torch.bool)
        for bbox, span in zip(design["bbox"], spans, strict=True):
            visible[..., span] |= box_cells(bbox, height // 8, width // 8)[..., None]
        background = ~visible.any(-1, keepdim=True).expand(-1, -1, len(caption))
        mask = torch.cat([background, visible], -1).logical_not().to(self.dtype) * -10000
        levels = [mask[::stride, ::stride].flatten(0, 1) for stride in (2, 4)]
        return Conditioning(
            tokens=torch.stack([torch.cat([unwanted, glyphs * 0]), torch.cat([caption, glyphs])]),
            pooled=torch.stack([unwanted_pooled, pooled]),
            time_ids=torch.tensor([[height, width, 0, 0, height, width]] * 2, dtype=self.dtype),
            masks={len(level): torch.stack([level * bool(negative), level]) for level in levels},
        )

    def predict(self, latent: torch.Tensor, timestep: Any, conditioning: Conditioning) -> torch.Tensor:
        """The noise in one latent, without and with the design."""
        noise: torch.Tensor = self.base.unet(
            latent.to(self.dtype).repeat(2, 1, 1, 1),
            timestep,
            conditioning.tokens,
            added_cond_kwargs={"text_embeds": conditioning.pooled, "time_ids": conditioning.time_ids},
            cross_attention_kwargs={"masks": conditioning.masks},
        ).sample
        return noise.float()

    def decode(self, latent: torch.Tensor) -> torch.Tensor:
        vae = self.base.vae
        pixels: torch.Tensor = vae.decode(latent.to(vae.dtype) / vae.config.scaling_factor).sample
        return pixels.float()
