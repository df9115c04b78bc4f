"""Makes a stand-in for COCO, in its format: photographs of things pasted on photographs of places, with true captions.

It needs Pillow, and Debian's tuxpaint-stamps-default, mate-backgrounds and lomiri-wallpapers-16.04. Their pictures are
under the GPL and Creative Commons licences, and so is what this makes of them.
"""

import argparse
import json
import random
import re
import zlib
from pathlib import Path
from typing import Any

from PIL import Image

SIDE, THINGS = 256, 48
FOLDERS = ["animals", "food/fruit", "food/vegetables", "hobbies/music", "sports", "vehicles"]
GROUNDS = {
    "a green meadow": "mate/nature/GreenMeadow.jpg",
    "a sand dune": "mate/nature/Dune.jpg",
    "a wooden wall": "mate/nature/Wood.jpg",
    "blue water": "mate/nature/Aqua.jpg",
    "a stormy sky": "mate/nature/Storm.jpg",
    "yellow petals": "mate/nature/YellowFlower.jpg",
    "a sunset": "sunset_by_Aitzol_Berasategi.jpg",
    "the mountains": "picosdeeuropa_by_Aitzol_Berasategi.jpg",
}
PLACES = {"on the left": 0.22, "in the middle": 0.5, "on the right": 0.78}
WORDINGS = [
    "{things}, in front of {ground}.",
    "A photo of {ground} with {things}.",
    "There is {things}, against {ground}.",
]
# How many pictures each set has, and how many things may be in one.
SETS = {"train": (3000, [1, 1, 2, 3]), "simple": (300, [1]), "crowded": (300, [3])}


def open_things(share: Path) -> dict[str, Any]:
    named = {}
    for path in sorted(path for folder in FOLDERS for path in (share / "tuxpaint/stamps" / folder).rglob("*.txt")):
        name = re.fullmatch(r"(an? [a-z]+(?: [a-z]+)?)\.", path.read_text(encoding="utf-8").splitlines()[0].lower())
        if name and "cartoon" not in path.parts and path.with_suffix(".png").exists():
            named[name[1]] = path.with_suffix(".png")
    return {name: Image.open(named[name]).convert("RGBA") for name in random.Random(0).sample(sorted(named), THINGS)}


def compose(ground: Any, things: list[tuple[Any, float]], chance: random.Random) -> Any:
    side = chance.uniform(0.6, 1) * ground.height
    left, top = chance.uniform(0, ground.width - side), chance.uniform(0, ground.height - side)
    picture = ground.resize((SIDE, SIDE), box=(left, top, left + side, top + side))
    for thing, across in things:
        scale = SIDE * chance.uniform(0.9, 1.1) * (0.55 if len(things) == 1 else 0.4) / max(thing.size)
        thing = thing.resize([max(1, round(length * scale)) for length in thing.size])
        x, y = SIDE * (across + chance.uniform(-0.04, 0.04)), SIDE * chance.uniform(0.42, 0.58)
        picture.paste(thing, (round(x - thing.width / 2), round(y - thing.height / 2)), thing)
    return picture


def write_set(out: Path, name: str, things: dict[str, Any], grounds: dict[str, Any]) -> None:
    (count, crowds), chance = SETS[name], random.Random(name)
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    (out / name).mkdir(parents=True)
    while len(images) < count:
        places = sorted(chance.sample(list(PLACES), chance.choice(crowds)), key=PLACES.__getitem__)
        chosen, ground = (
            list(zip(chance.sample(list(things), len(places)), places, strict=True)),
            chance.choice(list(grounds)),
        )
        described = " and ".join(f"{thing} {place}" for thing, place in chosen)
        # A fifth of all the scenes are kept for testing, so that no wording of theirs is ever learned.
        if (zlib.crc32(f"{described} {ground}".encode()) % 5 == 0) == (name == "train"):
            continue
        number, placed = len(images), [(things[thing], PLACES[place]) for thing, place in chosen]
        compose(grounds[ground], placed, chance).save(out / name / f"{number:012}.jpg", quality=92)
        images.append({"id": number, "file_name": f"{number:012}.jpg", "width": SIDE, "height": SIDE})
        for wording in chance.sample(WORDINGS, len(WORDINGS)):
            caption = wording.format(things=described, ground=ground).capitalize()
            annotations.append({"id": len(annotations), "image_id": number, "caption": caption})
    (out / f"annotations/captions_{name}.json").write_text(json.dumps({"images": images, "annotations": annotations}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--share", type=Path, default="/usr/share", help="where the packages' files are")
    arguments = parser.parse_args()
    grounds = {
        name: Image.open(arguments.share / "backgrounds" / file).convert("RGB") for name, file in GROUNDS.items()
    }
    grounds = {name: it.resize((it.width * 400 // it.height, 400)) for name, it in grounds.items()}
    things = open_things(arguments.share)
    (arguments.out / "annotations").mkdir(parents=True)
    for name in SETS:
        write_set(arguments.out, name, things, grounds)


if __name__ == "__main__":
    main()
