"""Checks our datasets against the Python packages datasets and webdataset, both ways: check_datasets.py PROGRAM."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import datasets
import webdataset


def make(program: str, out: Path, *flags: object) -> None:
    subprocess.run([program, "data", "designs", "--size", "96x64", "-o", out, *map(str, flags)], check=True)


def load(folder: Path) -> Any:
    return datasets.load_dataset("imagefolder", data_dir=str(folder), cache_dir=str(folder) + "-cache")["train"]


def main(program: str, work: Path) -> None:
    make(program, work / "whole", "--count", 9)
    for shard in ("1/2", "2/2"):
        make(program, work / "sharded", "--count", 9, "--shard", shard)
    whole, sharded = load(work / "whole"), load(work / "sharded")
    assert whole["index"] == list(range(9)) and whole[0]["image"].size == (96, 64)
    assert whole.remove_columns("image")[:] == sharded.remove_columns("image")[:]

    shard = str(work / "00000.tar")
    with webdataset.TarWriter(shard) as writer:
        for row in whole:
            writer.write({"__key__": f"{row['index']:03}", "jpg": row["image"], "txt": row["text"]})
    assert len(datasets.load_dataset("webdataset", data_files=shard, cache_dir=str(work / "cache"))["train"]) == 9
    make(program, work / "again", "--count", 40, "--backgrounds", shard)
    assert set(load(work / "again")["text"]) == set(whole["text"])
    print("The libraries and glyph-sdxl read each other's datasets.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
