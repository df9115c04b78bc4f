"""Cuts the bundled fonts down to the characters in alphabet.txt, and for the CJK font those of its languages too.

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
CJK_PUNCTUATION = "，。、！？：；「」『』（）《》・～％"


def main(folder: Path) -> None:
    here = Path(__file__).parent
    alphabet = " " + (here / "alphabet.txt").read_text(encoding="utf-8")
    options = ["--layout-features=kern", "--no-hinting", "--name-IDs=*"]
    for name in FONTS:
        subset.main([str(next(folder.rglob(name))), f"--text={alphabet}", f"--output-file={here / name}", *options])
    sets = "".join(path.read_text(encoding="utf-8") for path in here.parent.glob("languages/*-characters.txt"))
    # Face 2 of the collection is the one for simplified Chinese.
    source = [str(next(folder.rglob("NotoSansCJK-Regular.ttc"))), "--font-number=2"]
    output = here / "NotoSansCJKsc-Regular.otf"
    subset.main([*source, f"--text={alphabet}{sets}{CJK_PUNCTUATION}", f"--output-file={output}", *options])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
