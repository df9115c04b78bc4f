"""What every peer shares: its arguments, and the lines that compare.py times."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

TIMESTEP = 999
GUIDANCE = 5.0
Stage = Callable[[Any], Any]


class Job:
    """From the arguments MODEL WORK_FOLDER DEVICE DTYPE STEPS WAY. No steps means: only convert the model."""

    def __init__(self) -> None:
        model, work, self.device, self.dtype, steps, self.way = sys.argv[1:]
        self.model, self.work, self.steps = Path(model), Path(work), int(steps)
        self.design: dict[str, Any] = json.loads((self.work / "design.json").read_text(encoding="utf-8"))
        self.width, self.height = self.design["size"]

    def run(self, predict: Stage, decode: Stage) -> None:
        """Both stages map NumPy arrays. `predict` gives the noise without and with the design."""
        noise = load_file(self.work / "noise.safetensors")["noise"]
        print("ready", flush=True)
        for _ in range(self.steps):
            unwanted, wanted = predict(noise)
            predicted = unwanted + GUIDANCE * (wanted - unwanted)
            print("step", flush=True)
        for _ in range(1 if self.device == "cpu" else 2):
            pixels = decode(noise)
            print("decoded", flush=True)
        save_file({"noise": np.ravel(predicted), "pixels": np.ravel(pixels)}, self.work / "result.safetensors")
