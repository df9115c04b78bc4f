"""Runs glyph-sdxl and its peers back to back on one full-size random model, and prints a table. See docs/speed.md."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from contest import BENCHES, INSTRUCTIONS, PEERS, Contest, Result
from operations import operations_in_a_step
from safetensors.numpy import save_file

ON_CPU = ["authors-bf16", "ours-bf16", "ours-int8", "plain-bf16", "openvino-bf16", "compiled-bf16", "sdcpp-f16"]
ON_GPU = ["plain-f16", "ours-f16", "authors-f16"]
TEXTS = ["Summer Festival", "Music, food and dancing in the old harbour", "12 to 14 July"]


def build_bench(name: str, device: str = "cpu") -> Path:
    features = [] if device == "cpu" else ["--features", f"glyph-sdxl/{device.split(':')[0]}"]
    command = ["cargo", "bench", "--bench", name, "--no-run", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command + features, cwd=BENCHES.parent, text=True).splitlines())
    return next(Path(it["executable"]) for it in messages if it.get("target", {}).get("name") == name)


def write_inputs(work: Path, width: int, height: int, boxes: int) -> None:
    design = {
        "bg_prompt": "Poster. Lanterns over a harbour at dusk.",
        "texts": TEXTS[:boxes] + [f"No {index}" for index in range(len(TEXTS), boxes)],
        "styles": [{"color": "white", "font-family": "en-Font0"}] * boxes,
        "bbox": [[0.1, 0.1 + 0.8 * index / boxes, 0.8, 0.5 / boxes] for index in range(boxes)],
        "size": [width, height],
    }
    (work / "design.json").write_text(json.dumps(design), encoding="utf-8")
    noise = np.random.default_rng(0).standard_normal((1, 4, height // 8, width // 8), dtype=np.float32)
    save_file({"noise": noise}, work / "noise.safetensors")


def table(results: dict[str, Result], operations: float) -> str:
    first, exact = next(iter(results.values())), results.get("authors-f32") or results.get("ours-f32")
    fastest_peer = min((result.step for name, result in results.items() if not name.startswith("ours")), default=None)
    heads = ["", "to the first step", "guided step", "to the fastest peer", "share of peak", "VAE", "host memory"]
    rows = [[*heads, "error of the step", "error of the VAE"], ["---"] * 9]
    for name, result in results.items():
        pairs = [(first.start, result.start), (first.step, result.step), (first.decode, result.decode)]
        start, step, decode = (f"{own:.3g} s ({base / own:.2f}x)" for base, own in pairs)
        lead = f"{fastest_peer / result.step:.2f}x" if fastest_peer else ""
        share = f"{operations / result.step / result.peak:.0%} of {result.peak / 1e9:.0f} G/s" if result.peak else ""
        errors = ["", ""]
        if exact and name.startswith(("ours", "authors")):
            compared = [(result.outputs[key], exact.outputs[key]) for key in ("noise", "pixels")]
            errors = [f"{np.linalg.norm(found - wanted) / np.linalg.norm(wanted):.1e}" for found, wanted in compared]
        rows.append([name, start, step, lead, share, decode, f"{result.gigabytes:.1f} GB", *errors])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def contestant(name: str) -> str:
    way, _, dtype = name.partition("-")
    if way not in ["ours", *PEERS] or dtype not in ["f32", "bf16", "f16", "int8"]:
        raise ValueError(name)
    return name


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder for the random weights, which are made if it is absent")
    parser.add_argument(
        "contestants",
        nargs="*",
        type=contestant,
        help=f"WAY-DTYPE, where WAY is ours, {', '.join(PEERS)}. Ratios are to the first; errors need one in f32",
    )
    parser.add_argument("--size", default="1024x1024", help="WxH, in multiples of 32")
    parser.add_argument("--boxes", type=int, default=3)
    parser.add_argument("--steps", type=int, default=3, help="the fastest one counts")
    parser.add_argument("--device", default="cpu", help="cpu, cuda or wgpu; beside wgpu, PyTorch uses cuda")
    parser.add_argument("--isa", choices=INSTRUCTIONS, help="hold all but sdcpp to these instructions")
    parser.add_argument("--program", type=Path, help="our contestant, if it is already built")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    program, (width, height) = (
        arguments.program or build_bench("contestant", arguments.device),
        map(int, arguments.size.split("x")),
    )
    if not arguments.model.exists():
        subprocess.check_call([sys.executable, BENCHES.parent / "tests/reference/random_model.py", arguments.model])
    operations, results, failed = operations_in_a_step(arguments.model, width, height), {}, []
    with tempfile.TemporaryDirectory() as work:
        write_inputs(Path(work), width, height, arguments.boxes)
        contest = Contest(
            program, arguments.model, Path(work), arguments.size, arguments.device, arguments.isa, arguments.steps
        )
        for name in arguments.contestants or (ON_CPU if arguments.device == "cpu" else ON_GPU):
            print(f"running {name}", file=sys.stderr)
            try:
                results[name] = contest.run(*name.split("-"))
                print(table(results, operations), file=sys.stderr)
            except subprocess.CalledProcessError as error:
                print(error.output or "", error, sep="\n", file=sys.stderr)
                failed.append(name)
    if results:
        print(f"{table(results, operations)}\n\nA step needs {operations / 1e12:.1f} TFLOP.")
    if failed:
        sys.exit(f"These did not run: {', '.join(failed)}")


if __name__ == "__main__":
    main()
