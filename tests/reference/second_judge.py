"""Has a second engine, RapidOCR, read two runs of `glyph-sdxl eval spelling`: one without --verify and one with it.

Usage: second_judge.py PLAIN_RUN REPAIRED_RUN. Only the boxes that repair changed are read, since the others are the
same pixels. Its models have no Cyrillic and no Hangul.
"""

import json
import math
import sys
import unicodedata
from pathlib import Path

import numpy as np
from PIL import Image
from rapidocr import RapidOCR

QUOTES = str.maketrans("‘’“”„–—", '\'\'"""--')


def canonical(text: str) -> str:
    """This engine drops spaces, so they are not compared."""
    return "".join(unicodedata.normalize("NFKC", text).translate(QUOTES).split())


def main(plain: Path, repaired: Path) -> None:
    engine = RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, "Det.limit_side_len": 64})
    changed, right = 0, [0, 0]
    for outcome in json.loads((repaired / "report.json").read_text())["outcomes"]:
        if outcome["language"] in ("ru", "ko") or not outcome["cost"]["redraws"]:
            continue
        images = [Image.open(run / "images" / f"{outcome['id']}.png") for run in (plain, repaired)]
        design, (width, height) = json.loads(images[0].info["glyph-sdxl"])["design"], images[0].size
        for text, (x, y, w, h) in zip(design["texts"], design["bbox"], strict=True):
            box = (int(x * width), int(y * height), math.ceil((x + w) * width), math.ceil((y + h) * height))
            crops = [np.array(image.crop(box)) for image in images]
            if np.array_equal(*crops):
                continue
            changed += 1
            for index, crop in enumerate(crops):
                framed = np.pad(crop[..., ::-1], ((16, 16), (16, 16), (0, 0)), mode="median")
                right[index] += canonical("".join(engine(framed).txts or ())) == canonical(text)
    print(f"Of {changed} boxes that repair changed, {right[0]} were read exactly before and {right[1]} after.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
