"""Runs one contestant of compare.py in a process of its own, and times the lines that it prints."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from ctypes.util import find_library
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

BENCHES = Path(__file__).parent
PEERS = {"authors": "pytorch", "plain": "pytorch", "compiled": "pytorch", "openvino": "openvino", "sdcpp": "sdcpp"}
# What holds PyTorch, oneDNN (which OpenVINO has too) and MKL to each of our instruction sets.
INSTRUCTIONS = {
    "avx2": ("avx2", "AVX2", "AVX2"),
    "avx-vnni": ("avx2", "AVX2_VNNI", "AVX2_E1"),
    "avx512": ("avx512", "AVX512_CORE", "AVX512"),
    "avx512-vnni": ("avx512", "AVX512_CORE_VNNI", "AVX512_E1"),
}


def allocator() -> dict[str, str]:
    """With glibc's, PyTorch spends much of its time on page faults. The other peers plan their memory beforehand."""
    library = find_library("tcmalloc_minimal")
    if not library:
        sys.exit("On the CPU PyTorch needs tcmalloc to be at its best. In Debian it is libtcmalloc-minimal4.")
    return {"LD_PRELOAD": library, "THP_MEM_ALLOC_ENABLE": "1"}


@dataclass
class Result:
    start: float
    step: float
    decode: float
    gigabytes: float
    # The processor's operations a second in the contestant's type, just before and after. None on a GPU.
    peak: float | None
    outputs: dict[str, Any]


@dataclass
class Contest:
    program: Path
    model: Path
    work: Path
    size: str
    device: str
    isa: str | None
    steps: int

    def environment(self, way: str) -> dict[str, str]:
        environment = dict(os.environ)
        if self.isa:
            names = ["GLYPH_ISA", "ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS"]
            environment.update(zip(names, [self.isa, *INSTRUCTIONS[self.isa]], strict=True))
        if way != "ours":
            environment["PYTHONPATH"] = os.pathsep.join([str(BENCHES.parent / "tests/reference"), *sys.path[1:]])
            environment |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_OFFLINE": "1"}
            environment |= allocator() if self.device == "cpu" and PEERS[way] == "pytorch" else {}
        return environment

    def command(self, way: str, dtype: str, steps: int) -> list[str]:
        if way == "ours":
            return [str(part) for part in (self.program, self.model, self.work, self.device, dtype, steps)]
        script, device = BENCHES / f"peers/with_{PEERS[way]}.py", self.device.replace("wgpu", "cuda")
        return [str(part) for part in (sys.executable, script, self.model, self.work, device, dtype, steps, way)]

    def peak(self, dtype: str) -> float:
        return float(subprocess.check_output([self.program, "peak", dtype], env=self.environment("ours")))

    def warm_file_cache(self, way: str) -> None:
        folders = (
            [f"openvino/{self.size}", "sdxl/text_encoder", "sdxl/text_encoder_2"]
            if way == "openvino"
            else ["sdxl", "glyph"]
        )
        paths = [path for folder in folders for path in (self.model / folder).rglob("*") if path.is_file()]
        # Linux is quick to drop pages that have been read only once.
        for path in paths * 2:
            with path.open("rb", buffering=0) as file:
                while file.read(1 << 24):
                    pass

    def run(self, way: str, dtype: str) -> Result:
        """Raises CalledProcessError, with the end of the contestant's log as its output."""
        environment, log, result = self.environment(way), self.work / "log.txt", self.work / "result.safetensors"
        if way in ("openvino", "sdcpp"):
            subprocess.run(self.command(way, dtype, 0), env=environment, stdout=sys.stderr, check=True)
        self.warm_file_cache(way)
        result.unlink(missing_ok=True)
        command, before, times = self.command(way, dtype, self.steps), self.peak(dtype), defaultdict(list)
        with log.open("w") as errors:
            last = time.perf_counter()
            child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, env=environment)
            for line in map(str.strip, child.stdout or []):
                if line in ("ready", "step", "decoded"):
                    times[line].append(time.perf_counter() - last)
                    last = time.perf_counter()
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command, log.read_text()[-2000:])
        if way == "ours":
            print(log.read_text(), end="", file=sys.stderr)
        return Result(
            start=min(times["ready"]),
            step=min(times["step"]),
            decode=min(times["decoded"]),
            gigabytes=usage.ru_maxrss * 1024 / 1e9,
            peak=(before + self.peak(dtype)) / 2 if self.device == "cpu" else None,
            outputs=load_file(result) if result.exists() else {},
        )
