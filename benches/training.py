"""Times a step of each stage at the paper's sizes, or of SPO, beside eager PyTorch on the CPU. See docs/speed.md."""

import argparse
import dataclasses
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from compare import write_inputs
from contest import BENCHES, allocator
from jobs import PROGRAM
from PIL import Image

CONTESTANTS = ["pytorch-f32", "pytorch-bf16", "ours-f32", "ours-bf16"]
SCHEDULE = """
[schedule]
steps = 3
optimizer = "adamw"
learning_rate = 1e-6
weight_decay = 0.01
warmup_steps = 0
decay_fraction = 0.0
checkpoint_every = 3
seed = 1
"""


def prepare_align(work: Path) -> str:
    flags = ["--count", "1", "--negatives", "15", "--languages", "en"]
    subprocess.run([PROGRAM, "data", "glyphs", *flags, "-o", work / "glyphs"], check=True, capture_output=True)
    return """
        vision = "facebook/dinov2-base"
        batch = 1
        negatives = 15
        data.dataset = "glyphs"
        encoder.sizes = { blocks = 12, width = 1472, heads = 6, head_width = 64, feed_forward = 3584 }
        encoder.dropout = 0.1"""


def prepare_diffusion(work: Path, model: Path, side: int) -> str:
    write_inputs(work, side, side, 3)
    design = json.loads((work / "design.json").read_bytes())
    (work / "designs").mkdir()
    Image.new("RGB", (side, side), "navy").save(work / "designs/a.png")
    (work / "designs/metadata.jsonl").write_text(
        json.dumps(design | {"file_name": "a.png", "text": design["bg_prompt"]})
    )
    return f"""
        model = "sdxl"
        batch = 1
        sdxl = {{ base = {json.dumps(str(model / "sdxl"))}, cache = "cache", condition_dropout = 0.0 }}
        encoder = {{ start = {json.dumps(str(model / "glyph"))}, dropout = 0.1 }}
        data = {{ dataset = "designs", size = "{side}x{side}" }}"""


def prepare_spo(work: Path, side: int) -> str:
    """A small SDXL, and a small CLIP as the judge. With no threshold, both sides keep all sixteen pairs."""
    sys.path.append(str(BENCHES.parent / "tests/reference"))
    from glyph_encoder import Sizes
    from make_preference_fixtures import write_clip
    from random_model import FULL, write_model

    clips, glyph = [(128, 2), (128, 2)], Sizes(530, 128, 2, 64, 256, 2, 1, 256)
    widths: Any = {"unet_widths": [64, 128, 256], "vae_widths": [32, 64, 128, 128], "depths": [1, 1, 2]}
    write_model(work, dataclasses.replace(FULL, **widths, clips=clips, clip_vocabulary=530, glyph=glyph, size_width=32))
    write_clip(work / "clip", 128, 4, 224, 14)
    write_inputs(work, side, side, 3)
    (work / "prompts").mkdir()
    (work / "design.json").rename(work / "prompts/design.json")
    return """
        batch = 1
        prompts = "prompts"
        model = { base = "sdxl", glyph = "glyph", checkpointing = false }
        judge.clip = "clip"
        spo.threshold = 0.0"""


def run(contestant: str, stage: str, model: Path, work: Path) -> Any:
    who, dtype = contestant.split("-")
    if who == "ours":
        flags = ["--dry-run", "--json", "--device", "cpu", "--dtype", dtype]
        return json.loads(
            subprocess.check_output([PROGRAM, "train", stage, work / "recipe.toml", "-o", work / "run", *flags])
        )
    environment = os.environ | allocator() | {"PYTHONPATH": str(BENCHES.parent / "tests/reference")}
    script, inputs = (
        ("spo_with_pytorch.py", [work]) if stage == "spo" else ("train_with_pytorch.py", [stage, model, work])
    )
    command = [sys.executable, BENCHES / "peers" / script, *inputs, dtype]
    return json.loads(subprocess.check_output(list(map(str, command)), env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["align", "diffusion", "spo"])
    parser.add_argument("contestants", nargs="*", default=CONTESTANTS, help=", ".join(CONTESTANTS))
    parser.add_argument("--model", type=Path, default="runs/random-model", help="compare.py's random weights")
    parser.add_argument("--side", type=int, help="of the picture: 1024 for stage 2, and 256 for SPO")
    arguments = parser.parse_args()
    model, stage, first = arguments.model.resolve(), arguments.stage, None
    subprocess.check_call(["cargo", "build", "--release"], cwd=BENCHES.parent)
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        if stage == "spo":
            recipe = prepare_spo(work, arguments.side or 256)
        else:
            recipe = prepare_align(work) if stage == "align" else prepare_diffusion(work, model, arguments.side or 1024)
        (work / "recipe.toml").write_text(recipe + SCHEDULE)
        print("| | weights trained | a step | pictures a second | peak memory |\n|---|---|---|---|---|")
        for contestant in arguments.contestants:
            result = run(contestant, stage, model, work)
            seconds, pictures = result["seconds_a_step"], 16 if stage == "align" else 1
            first = first or seconds
            speed = f"{seconds:.1f} s | {pictures / seconds:.3g} ({first / seconds:.2f}x)"
            print(
                f"| {contestant} | {result['weights']:,} | {speed} | {result['host_bytes'] / 1e9:.1f} GB |", flush=True
            )


if __name__ == "__main__":
    main()
