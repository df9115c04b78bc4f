"""Times the pixel Transformer and InceptionV3 beside eager PyTorch on the CPU. See docs/speed.md."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from compare import build_bench
from contest import BENCHES, allocator
from jobs import PROGRAM
from PIL import Image
from training import SCHEDULE

DTYPES = ["f32", "bf16"]
# Without instructions for bf16, PyTorch is many times slower in it than in f32, so it then keeps to f32.
THEIR_DTYPES = DTYPES if "_bf16" in Path("/proc/cpuinfo").read_text() else ["f32"]
# Each recipe's sizes, its batch, and how many pictures are sampled at once.
MODELS = {
    "CPU recipe": ("grid = 16, width = 128, heads = 4, encoder_layers = 2, decoder_layers = 4", 32, [1, 32]),
    "Paper's recipe": ("grid = 32, width = 512, heads = 8, encoder_layers = 4, decoder_layers = 8", 4, [1]),
}


def write_recipe(work: Path, sizes: str, batch: int) -> Path:
    for number in range(10):
        Image.merge("RGB", [Image.effect_noise((256, 256), 200) for _ in range(3)]).save(work / f"{number}.jpg")
        (work / f"{number}.txt").write_text("a man riding a wave on top of a surfboard")
    recipe = f'batch = {batch}\ndropout = 0.1\nmodel = {{ {sizes}, inception_head = true }}\ndata.dataset = "."'
    (work / "recipe.toml").write_text(recipe + SCHEDULE.replace("steps = 3", "steps = 1"))
    return work / "recipe.toml"


def output(*command: object, **environment: str) -> str:
    return subprocess.check_output(list(map(str, command)), env=os.environ | environment, text=True)


def report(name: str, job: str, path: object, count: int, ours: list[float]) -> None:
    script, environment = (
        BENCHES / "peers/pixel_with_pytorch.py",
        {"PYTHONPATH": str(BENCHES.parent / "tests/reference")},
    )
    environment |= allocator()
    theirs = [float(output(sys.executable, script, job, path, it, count, **environment)) for it in THEIR_DTYPES]
    # Each of our precisions is set against PyTorch's best of those that are at least as wide.
    ratios = [min(theirs[: index + 1]) / own for index, own in enumerate(ours)]
    cells = [f"{peer:.3g} s" for peer in theirs] + [
        f"{own:.3g} s ({it:.2f}x)" for own, it in zip(ours, ratios, strict=True)
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    subprocess.check_call(["cargo", "build", "--release"], cwd=BENCHES.parent)
    program, inception = build_bench("pixel"), "timm/inception_v3.tv_in1k"
    heads = [f"PyTorch, {dtype}" for dtype in THEIR_DTYPES] + [f"glyph-sdxl, {dtype}" for dtype in DTYPES]
    print(f"| | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    for name, (sizes, batch, counts) in MODELS.items():
        with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as run:
            train = [PROGRAM, "train", "pixel", write_recipe(Path(work), sizes, batch), "-o", run, "--device", "cpu"]
            steps = [
                json.loads(output(*train, "--dry-run", "--json", "--dtype", it))["seconds_a_step"] for it in DTYPES
            ]
            output(*train)
            report(f"{name}, a step on {batch}", "train", run, batch, steps)
            for count in counts:
                ours = [float(output(program, "sample", run, dtype, count)) for dtype in DTYPES]
                report(f"{name}, sampling {count}", "sample", run, count, ours)
    ours = [float(output(program, "see", inception, dtype, 32)) for dtype in DTYPES]
    report("InceptionV3, 32 pictures", "see", inception, 32, ours)


if __name__ == "__main__":
    main()
