"""Writes the Chinese, Japanese and Korean character sets, at the paper's sizes and in the order of their code points.

Usage: character_sets.py Unihan_OtherMappings.txt.bz2. Needs wordfreq, by Robyn Speer, whose counts choose them.
"""

import bz2
import re
import sys
import textwrap
import tomllib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import wordfreq

HERE = Path(__file__).parent
# The paper's own posters have these, so its sets did.
IN_THE_PAPER = "夕季挽豆캔캠톤톱"


def write_set(code: str, size: int, word_list: str, is_candidate: Callable[[str], object]) -> None:
    use: dict[str, float] = defaultdict(float)
    for word, frequency in wordfreq.get_frequency_dict(code, word_list).items():
        for character in word:
            use[character] += frequency
    for character in tomllib.loads((HERE / f"{code}.toml").read_text(encoding="utf-8"))["words"] + IN_THE_PAPER:
        use[character] += 1
    chosen = sorted(filter(is_candidate, use), key=lambda character: (-use[character], character))[:size]
    (HERE / f"{code}-characters.txt").write_text(textwrap.fill("".join(sorted(chosen)), 50) + "\n", encoding="utf-8")


def main(unihan: Path) -> None:
    with bz2.open(unihan, "rt", encoding="utf-8") as lines:
        standard = {chr(int(line.split()[0][2:], 16)) for line in lines if line.startswith("U+") and "\tkTGH\t" in line}
    write_set("zh", 5000, "large", lambda character: character in standard and character <= "\uffff")
    write_set("ja", 1148, "small", re.compile("[ぁ-ゖァ-ヺー々一-鿿]").match)
    write_set("ko", 617, "small", re.compile("[가-힣]").match)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
