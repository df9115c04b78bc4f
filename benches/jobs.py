"""Times whole jobs of several kinds, through the library and the program, and prints two tables. See docs/speed.md."""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from compare import build_bench, write_inputs
from contest import BENCHES, Contest

PROGRAM = BENCHES.parent / "target/release/glyph-sdxl"
# Size, boxes and designs.
SDXL_JOBS = [("512x512", 3, 1), ("512x512", 3, 4), ("768x1344", 1, 1), ("768x1344", 20, 1), ("1536x1536", 3, 1)]
EMBEDDED_JOBS = [("512x512", 1, 1), ("512x512", 20, 1), ("512x512", 3, 20), ("1024x1024", 1, 1), ("1024x1024", 20, 1)]


def designs_for(work: Path, size: str, boxes: int, count: int) -> list[str | Path]:
    width, height = map(int, size.split("x"))
    write_inputs(work, width, height, boxes)
    return [shutil.copy(work / "design.json", work / f"{index}.json") for index in range(count)]


def seconds(arguments: list[str | Path], runs: int) -> float:
    def once() -> float:
        started = time.perf_counter()
        subprocess.run([PROGRAM, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    return min(once() for _ in range(runs))


def time_embedded(work: Path) -> None:
    print("| size | boxes | designs | `generate` | `check` |\n|---|---|---|---|---|")
    for size, boxes, count in EMBEDDED_JOBS:
        designs = designs_for(work, size, boxes, count)
        drawn, checked = seconds(["generate", *designs, "-o", work / "out"], 5), seconds(["check", *designs], 5)
        print(f"| {size} | {boxes} | {count} | {drawn:.2f} s | {1000 * checked:.0f} ms |", flush=True)


def time_sdxl(work: Path, model: Path) -> None:
    print("| size | boxes | designs | to the first step | step | VAE | memory | `generate --steps 1` | `check` |")
    print("|---" * 9 + "|")
    contestant, folders = build_bench("contestant"), ["--model", str(model / "sdxl"), "--glyph", str(model / "glyph")]
    for size, boxes, count in SDXL_JOBS:
        designs, library = designs_for(work, size, boxes, count), " | | | "
        if count == 1:
            result = Contest(contestant, model, work, size, "cpu", None, 1).run("ours", "bf16")
            library = f"{result.start:.1f} s | {result.step:.1f} s | {result.decode:.1f} s | {result.gigabytes:.1f} GB"
        drawn = seconds(["generate", *designs, *folders, "--steps", "1", "-o", work / "out"], 1)
        checked = seconds(["check", *designs, *folders], 5)
        print(f"| {size} | {boxes} | {count} | {library} | {drawn:.1f} s | {1000 * checked:.0f} ms |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, nargs="?", help="compare.py's random weights; without them, no SDXL")
    model = parser.parse_args().model
    subprocess.check_call(["cargo", "build", "--release"], cwd=BENCHES.parent)
    with tempfile.TemporaryDirectory() as work:
        time_embedded(Path(work))
        if model:
            print()
            time_sdxl(Path(work), model)


if __name__ == "__main__":
    main()
