"""Makes the test fonts from Noto (Copyright Google LLC; see ../../fonts/LICENSE.txt).

Usage: make.py FOLDER, where FOLDER holds the whole fonts at any depth. Needs fonttools.
"""

import sys
from pathlib import Path

from fontTools import subset
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables._g_l_y_f import Glyph

HERE = Path(__file__).parent
CUTS = [
    ("NotoSansArabic-Regular.ttf", "arabic.ttf", "20,627-64A,660-669,FECA-FECC,FEFB"),
    ("NotoSansThai-Regular.ttf", "thai.ttf", "20,E01-E4E"),
    ("NotoSans-Regular.ttf", "blank-e-no-z.ttf", "20-79"),
]

for source, name, codes in CUTS:
    whole = next(Path(sys.argv[1]).rglob(source))
    subset.main([str(whole), f"--unicodes={codes}", f"--output-file={HERE / name}", "--no-hinting"])
font = TTFont(HERE / "blank-e-no-z.ttf")
font["glyf"]["e"] = Glyph()
font.save(HERE / "blank-e-no-z.ttf")
