"""Times glyph images beside the same texts, boxes and fonts in Pillow, the authors' way. See docs/speed.md."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parent.parent
FONTS = ROOT / "crates/glyph-data/fonts"
CASES = [("en", "NotoSans-Bold.ttf"), ("zh", "NotoSansCJKsc-Regular.otf")]
SIDE = 224
OUR_SAMPLES, PILLOW_SAMPLES = 1000, 40


def wrap(text: str, font: Any, width: float, gap: str) -> str:
    lines: list[str] = []
    for word in text.split() if gap else text:
        if lines and font.getlength(lines[-1] + gap + word) <= width:
            lines[-1] += gap + word
        else:
            lines.append(word)
    return "\n".join(lines)


def draw(row: dict[str, Any], font_file: Path) -> None:
    """Each box gets the largest whole size from 1 to 200 that fits, by a binary search that reopens the font."""
    pen, gap = ImageDraw.Draw(Image.new("RGB", (SIDE, SIDE))), "" if row["lang"] == "zh" else " "
    for text, style, box in zip(row["texts"], row["styles"], row["bbox"], strict=True):
        (left, top, width, height), fits, too_large = (SIDE * value for value in box), 1, 201
        while too_large - fits > 1:
            size = (fits + too_large) // 2
            font = ImageFont.truetype(font_file, size)
            _, _, right, bottom = pen.multiline_textbbox((0, 0), wrap(text, font, width, gap), font=font)
            fits, too_large = (size, too_large) if right <= width and bottom <= height else (fits, size)
        font, centre = ImageFont.truetype(font_file, fits), (left + width / 2, top + height / 2)
        pen.multiline_text(centre, wrap(text, font, width, gap), style["color"], font, anchor="mm", align="center")


def cargo(*arguments: object) -> str:
    return subprocess.check_output(["cargo", *map(str, arguments)], cwd=ROOT, text=True)


def main() -> None:
    print("| | Pillow, one core | glyph-sdxl, one core | glyph-sdxl, all cores |\n|---|---|---|---|")
    for language, font in CASES:
        with tempfile.TemporaryDirectory() as work:
            flags = ["--languages", language, "--fonts", FONTS / font, "--count", PILLOW_SAMPLES, "--negatives", 15]
            cargo("run", "-q", "--release", "--", "data", "glyphs", *flags, "-o", work)
            rows = [json.loads(line) for line in Path(work, "train/metadata.jsonl").read_bytes().splitlines()]
        times = cargo("bench", "-q", "--bench", "glyph_images", "--", language, FONTS / font, OUR_SAMPLES).split()
        started = time.perf_counter()
        for row in rows:
            draw(row, FONTS / font)
        theirs = len(rows) / (time.perf_counter() - started)
        ours = [16 * OUR_SAMPLES / float(seconds) for seconds in times]
        print(f"| {language} | {theirs:.0f} |", *(f"{rate:.0f} ({rate / theirs:.0f}x) |" for rate in ours))


if __name__ == "__main__":
    main()
