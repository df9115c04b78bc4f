"""Cuts the bundled fonts down to the characters in alphabet.txt, and the CJK fonts to their languages' too.

Usage: subset.py FOLDER, where FOLDER holds the whole fonts at any depth. Needs fonttools.
"""

import sys
from pathlib import Path

from fontTools import subset

FONTS = [
    "NotoSans-Bold.ttf",
    "Vollkorn-Bold.ttf",
    "NotoSerif-BoldItalic.ttf",
    "YanoneKaffeesatz-Medium.otf",
    "NotoSansMono-Bold.ttf",
]


def main(folder: Path) -> None:
    here = Path(__file__).parent
    alphabet = " " + (here / "alphabet.txt").read_text(encoding="utf-8")
    marks = (here / "square-marks.txt").read_text(encoding="utf-8")
    options = ["--layout-features=kern", "--no-hinting", "--name-IDs=*"]
    for name in FONTS:
        subset.main([str(next(folder.rglob(name))), f"--text={alphabet}", f"--output-file={here / name}", *options])
    sets = {code: (here.parent / f"languages/{code}-characters.txt").read_text("utf-8") for code in ["ja", "ko", "zh"]}
    # Faces 0 and 2 of the collection have the shapes of Japanese and of simplified Chinese.
    for face, name, characters in [(0, "jp", sets["ja"]), (2, "sc", "".join(sets.values()))]:
        source = [str(next(folder.rglob("NotoSansCJK-Regular.ttc"))), f"--font-number={face}"]
        output = here / f"NotoSansCJK{name}-Regular.otf"
        subset.main([*source, f"--text={alphabet}{characters}{marks}", f"--output-file={output}", *options])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
