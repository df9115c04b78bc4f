"""Cuts the bundled fonts down to the characters in alphabet.txt.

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
    for name in FONTS:
        source = next(folder.rglob(name))
        options = ["--layout-features=kern", "--no-hinting", "--name-IDs=*"]
        subset.main([str(source), f"--text={alphabet}", f"--output-file={here / name}", *options])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
