"""Runs glyph-sdxl and PyTorch back to back on one full-size random model, and prints a table. See docs/speed.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests/reference"
CONTESTANTS = ["authors-bf16", "plain-bf16", "ours-bf16", "ours-int8"]
TEXTS = ["Summer Festival", "Music, food and dancing in the old harbour", "12 to 14 July"]


@dataclass
class Result:
    start: float
    step: float
    decode: float
    gigabytes: float
    outputs: dict[str, torch.Tensor]


def build_ours() -> str:
    command = ["cargo", "bench", "--bench", "contestant", "--no-run", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return next(str(it["executable"]) for it in messages if it.get("target", {}).get("name") == "contestant")


def write_inputs(work: Path, width: int, height: int, boxes: int) -> None:
    design = {
        "bg_prompt": "Poster. Lanterns over a harbour at dusk.",
        "texts": TEXTS[:boxes] + [f"Row {index}" for index in range(len(TEXTS), boxes)],
        "styles": [{"color": "white", "font-family": "en-Font0"}] * boxes,
        "bbox": [[0.1, 0.1 + 0.8 * index / boxes, 0.8, 0.5 / boxes] for index in range(boxes)],
        "size": [width, height],
    }
    (work / "design.json").write_text(json.dumps(design), encoding="utf-8")
    noise = torch.randn(1, 4, height // 8, width // 8, generator=torch.Generator().manual_seed(0))
    save_file({"noise": noise}, work / "noise.safetensors")


def warm_file_cache(model: Path) -> None:
    for path in filter(Path.is_file, model.rglob("*")):
        with path.open("rb", buffering=0) as file:
            while file.read(1 << 24):
                pass


def run(command: list[str], work: Path) -> Result:
    # Huge pages spare PyTorch most of its page faults.
    environment = os.environ | {"PYTHONPATH": str(REFERENCE), "THP_MEM_ALLOC_ENABLE": "1"}
    with (work / "log.txt").open("w") as log:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment)
        moments = [time.perf_counter() for line in child.stdout or [] if line.strip() in ("ready", "step", "decoded")]
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{(work / 'log.txt').read_text()}")
    start, *steps, decode = (later - earlier for earlier, later in pairwise([started, *moments]))
    outputs = {name: tensor.clone() for name, tensor in load_file(work / "result.safetensors").items()}
    return Result(start, min(steps), decode, usage.ru_maxrss * 1024 / 1e9, outputs)


def print_table(results: dict[str, Result]) -> None:
    first, exact = next(iter(results.values())), results.get("authors-f32")
    print("| | to the first step | guided step | VAE | peak memory | error of the step | error of the VAE |")
    print("|---" * 7 + "|")
    for name, result in results.items():
        pairs = [(first.start, result.start), (first.step, result.step), (first.decode, result.decode)]
        times = [f"{own:.1f} s ({base / own:.2f}x)" for base, own in pairs]
        errors = ["", ""]
        if exact and name.startswith(("ours", "authors")):
            compared = [(result.outputs[key], exact.outputs[key]) for key in ("noise", "pixels")]
            errors = [f"{(found - expected).norm() / expected.norm():.1e}" for found, expected in compared]
        print("|", " | ".join([name, *times, f"{result.gigabytes:.1f} GB", *errors]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder for the random weights, which are made if it is absent")
    parser.add_argument(
        "contestants",
        nargs="*",
        default=CONTESTANTS,
        help="WAY-DTYPE, where WAY is ours, authors, plain or compiled. Ratios are to the first, errors to authors-f32",
    )
    parser.add_argument("--size", default="1024x1024", help="WxH, in multiples of 32")
    parser.add_argument("--boxes", type=int, default=3)
    parser.add_argument("--steps", type=int, default=3, help="the fastest one counts")
    arguments = parser.parse_args()

    ours, results = build_ours(), {}
    if not arguments.model.exists():
        subprocess.check_call([sys.executable, REFERENCE / "random_model.py", arguments.model])
    with tempfile.TemporaryDirectory() as work:
        width, height = map(int, arguments.size.split("x"))
        write_inputs(Path(work), width, height, arguments.boxes)
        for name in arguments.contestants:
            print(f"running {name}", file=sys.stderr)
            way, dtype = name.split("-")
            # The f32 runs are there for their results.
            shared = [str(arguments.model), work, dtype, str(1 if dtype == "f32" else arguments.steps)]
            peer = [sys.executable, str(ROOT / "benches/peer.py"), *shared, way]
            warm_file_cache(arguments.model)
            results[name] = run([ours, *shared] if way == "ours" else peer, Path(work))
            with redirect_stdout(sys.stderr):
                print_table(results)
    print_table(results)


if __name__ == "__main__":
    main()
